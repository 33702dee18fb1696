#include "lib/shm/stream.h"

#include "base/strands.h"

#include <stdint.h>
#include <string.h>

static inline void fetch_plainly(char *to, char *shared, const char *next, size_t start,
                                 size_t end) {
    memcpy(to + start, shared + start, end - start);
    if (next) {
        memcpy(shared + start, next + start, end - start);
    }
}

#ifdef __x86_64__
#include <immintrin.h>

static inline size_t before_first_line(const char *data, size_t bytes) {
    return cs_min(-(uintptr_t)data % CS_LINE, bytes);
}

static inline void stream_line(char *to, const char *from) {
#pragma GCC unroll 4
    for (size_t i = 0; i < CS_LINE; i += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    }
}

void cs_stream(char *to, const char *from, size_t bytes) {
    size_t head = before_first_line(to, bytes);
    size_t strand = cs_strand_bytes(bytes - head);
    size_t end = head + CS_STRANDS * strand;
    memcpy(to, from, head);
    for (size_t start = head; start < head + strand; start += CS_LINE) {
        for (size_t line = start; line < end; line += strand) {
            stream_line(to + line, from + line);
        }
    }
    memcpy(to + end, from + end, bytes - end);
    _mm_sfence(); /* a release store does not order these stores by itself */
}

__attribute__((target("avx"))) static inline void copy_line(char *to, const char *from) {
    __m256i low = _mm256_loadu_si256((const __m256i *)from);
    __m256i high = _mm256_loadu_si256((const __m256i *)from + 1);
    _mm256_storeu_si256((__m256i *)to, low);
    _mm256_storeu_si256((__m256i *)to + 1, high);
}

__attribute__((target("avx"))) static void fetch_in_strands(char *to, char *shared,
                                                            const char *next, size_t bytes) {
    size_t head = before_first_line(next ? shared : to, bytes);
    size_t strand = cs_strand_bytes(bytes - head);
    size_t end = head + CS_STRANDS * strand;
    fetch_plainly(to, shared, next, 0, head);
    for (size_t start = head; start < head + strand; start += CS_LINE) {
        for (size_t line = start; line < end; line += strand) {
            copy_line(to + line, shared + line);
            if (next) {
                copy_line(shared + line, next + line);
            }
        }
    }
    fetch_plainly(to, shared, next, end, bytes);
}
#else
void cs_stream(char *to, const char *from, size_t bytes) {
    memcpy(to, from, bytes);
}
#endif

void cs_fetch(char *to, char *shared, const char *next, size_t bytes) {
#ifdef __x86_64__ /* Intel's memcpy claims its output without reading it, which stores do not */
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx")) {
        fetch_in_strands(to, shared, next, bytes);
        return;
    }
#endif
    fetch_plainly(to, shared, next, 0, bytes);
}
