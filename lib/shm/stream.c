#include "lib/shm/stream.h"

#include "fallback/sizes.h"

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>

void cs_stream(char *to, const char *from, size_t bytes) {
    size_t done = cs_min(-(uintptr_t)to % CS_LINE, bytes);
    memcpy(to, from, done);
    for (; bytes - done >= CS_LINE; done += CS_LINE) {
#pragma GCC unroll 4
        for (size_t i = done; i < done + CS_LINE; i += sizeof(__m128i)) {
            _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
        }
    }
    memcpy(to + done, from + done, bytes - done);
    _mm_sfence(); /* a release store does not order these stores by itself */
}
#else
void cs_stream(char *to, const char *from, size_t bytes) {
    memcpy(to, from, bytes);
}
#endif
