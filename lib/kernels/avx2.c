#define VECTOR_BYTES 32
#define SET cs_kernels_avx2
#define SET_NAME "avx2"
#include "lib/kernels/template.h"

#include <immintrin.h>

static inline accumulator with_canonical_nans(accumulator total) {
    const __m256 nans = _mm256_cmp_ps((__m256)total.low, (__m256)total.high, _CMP_UNORD_Q);
    return replace_nans_if(_mm256_movemask_ps(nans), total);
}

/* round_to_bfloat16_by_shifts, with blends. An average keeps the carry of a sum as its top bit. */
static inline vector round_to_bfloat16(accumulator total) {
    const __m256i even = (__m256i)total.low, odd = (__m256i)total.high;
    const u16v kept = (u16v)_mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0xaa);
    const u16v dropped = (u16v)_mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xaa);
    const __m256i mean =
        _mm256_avg_epu16((__m256i)(dropped | (kept & 1)), _mm256_set1_epi16(0x7ffe));
    return (vector)(kept + ((u16v)mean >> 15));
}

static inline accumulator widen_float16(vector elements) {
    return (accumulator){(vector)_mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)elements)),
                         (vector)_mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)elements, 1))};
}

static inline vector round_to_float16(accumulator total) {
    return (vector)_mm256_set_m128i(_mm256_cvtps_ph((__m256)total.high, _MM_FROUND_TO_NEAREST_INT),
                                    _mm256_cvtps_ph((__m256)total.low, _MM_FROUND_TO_NEAREST_INT));
}
