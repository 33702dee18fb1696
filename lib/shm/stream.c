#include "lib/shm/stream.h"

#include "lib/strands.h"

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

/* Gives `copy_line` whole lines of the output. */
static inline __attribute__((always_inline)) void
copy_in_strands(char *to, const char *from, size_t bytes, void copy_line(char *, const char *)) {
    size_t head = cs_min(-(uintptr_t)to % CS_LINE, bytes);
    size_t strand = cs_strand_bytes(bytes - head);
    size_t done = head + CS_STRANDS * strand;
    memcpy(to, from, head);
    for (size_t start = head; start < head + strand; start += CS_LINE) {
#pragma GCC unroll 3
        for (size_t i = 0; i < CS_STRANDS; i++) {
            copy_line(to + start + i * strand, from + start + i * strand);
        }
    }
    memcpy(to + done, from + done, bytes - done);
}

static inline void stream_line(char *to, const char *from) {
#pragma GCC unroll 4
    for (size_t i = 0; i < CS_LINE; i += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    }
}

void cs_stream(char *to, const char *from, size_t bytes) {
    copy_in_strands(to, from, bytes, stream_line);
    _mm_sfence(); /* a release store does not order these stores by itself */
}

__attribute__((target("avx"))) static inline void fetch_line(char *to, const char *from) {
    __m256i low = _mm256_loadu_si256((const __m256i *)from);
    __m256i high = _mm256_loadu_si256((const __m256i *)from + 1);
    _mm256_store_si256((__m256i *)to, low);
    _mm256_store_si256((__m256i *)to + 1, high);
}

__attribute__((target("avx"))) static void fetch_lines(char *to, const char *from, size_t bytes) {
    copy_in_strands(to, from, bytes, fetch_line);
}

/* Intel's memcpy claims its output without reading it, which these stores do not. */
void cs_fetch(char *to, const char *from, size_t bytes) {
    if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx")) {
        fetch_lines(to, from, bytes);
    } else {
        memcpy(to, from, bytes);
    }
}
#else
void cs_stream(char *to, const char *from, size_t bytes) {
    memcpy(to, from, bytes);
}

void cs_fetch(char *to, const char *from, size_t bytes) {
    memcpy(to, from, bytes);
}
#endif
