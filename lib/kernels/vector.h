/* Vectors of VECTOR_BYTES, which the including set defines. Kernels are written on the compiler's
 * vector types, so that their speed does not hang on its automatic vectoriser. */
#ifndef CS_KERNELS_VECTOR_H
#define CS_KERNELS_VECTOR_H

#include <stdint.h>
#include <string.h>

#define VECTOR_OF(type) __typeof__(type) __attribute__((vector_size(VECTOR_BYTES)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef VECTOR_OF(uint8_t) u8v;
typedef VECTOR_OF(uint16_t) u16v;
typedef VECTOR_OF(uint32_t) u32v;
typedef VECTOR_OF(uint64_t) u64v;
typedef VECTOR_OF(int8_t) i8v;
typedef VECTOR_OF(int16_t) i16v;
typedef VECTOR_OF(int32_t) i32v;
typedef VECTOR_OF(int64_t) i64v;
typedef VECTOR_OF(float) f32v;
typedef VECTOR_OF(double) f64v;

/* Bits of any type. A cast between vector types keeps the bits. */
typedef u64v vector;

/* One vector of elements while it is combined. Only 16-bit floats, as float32, need both halves. */
typedef struct accumulator {
    vector low, high;
} accumulator;

/* Lanes of `yes` where `condition`, a comparison, holds, and of `no` elsewhere. */
#define SELECT(condition, yes, no)                                                                 \
    (((vector)(condition) & (vector)(yes)) | (~(vector)(condition) & (vector)(no)))

/* The end of a buffer is taken in pieces of at most this size, padded with zeros. A masked access
 * would reach into the next cache line, which may be another rank's. */
enum { PIECE_BYTES = 16 };

/* A copy of constant size is one move; the sizes of single elements are worth their own. */
static inline void copy_piece(void *to, const void *from, size_t bytes) {
    if (bytes == PIECE_BYTES) {
        memcpy(to, from, PIECE_BYTES);
    } else if (bytes == 8) {
        memcpy(to, from, 8);
    } else if (bytes == 4) {
        memcpy(to, from, 4);
    } else {
        memcpy(to, from, bytes);
    }
}

ALWAYS_INLINE vector load(const void *base, size_t offset, size_t bytes) {
    const char *from = (const char *)base + offset;
    if (bytes == VECTOR_BYTES) {
        vector whole;
        memcpy(&whole, from, sizeof whole);
        return whole;
    }
    uint64_t piece[2] = {0, 0};
    copy_piece(piece, from, bytes);
    return (vector){piece[0], piece[1]};
}

ALWAYS_INLINE void store(void *base, size_t offset, size_t bytes, vector value) {
    char *to = (char *)base + offset;
    if (bytes == VECTOR_BYTES) {
        memcpy(to, &value, sizeof value);
        return;
    }
    const uint64_t piece[2] = {value[0], value[1]};
    copy_piece(to, piece, bytes);
}

#endif
