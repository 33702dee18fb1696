#define VECTOR_BYTES 64
#define SET cs_kernels_avx512
#define SET_NAME "avx512"
#include "lib/kernels/template.h"

#include <immintrin.h>

static inline vector replace_nans(vector values) {
    /* One digit for each class of value: 0 takes the first operand, and 1 the second. */
    const __m512i first_for_nans = _mm512_set1_epi32(0x11111100);
    return (vector)_mm512_fixupimm_ps((__m512)splat_f32(NAN), (__m512)values, first_for_nans, 0);
}

static inline accumulator with_canonical_nans(accumulator total) {
    return (accumulator){replace_nans(total.low), replace_nans(total.high)};
}

/* round_to_bfloat16_by_shifts, with masks to save half of its instructions. */
static inline vector round_to_bfloat16(accumulator total) {
    const __m512i even = (__m512i)total.low, odd = (__m512i)total.high;
    const __m512i swap_halves = _mm512_set4_epi32(0x0d0c0f0e, 0x09080b0a, 0x05040706, 0x01000302);
    const __mmask64 low_halves = 0x3333333333333333;
    const __m512i kept = _mm512_mask_shuffle_epi8(odd, low_halves, even, swap_halves);
    const __m512i dropped = _mm512_mask_shuffle_epi8(even, ~low_halves, odd, swap_halves);
    const __m512i one = _mm512_set1_epi16(1), half = _mm512_set1_epi16(INT16_MIN);
    const __mmask32 carries = _mm512_cmpgt_epu16_mask(dropped | (kept & one), half);
    return (vector)_mm512_mask_add_epi16(kept, carries, kept, one);
}

static inline accumulator widen_float16(vector elements) {
    return (accumulator){(vector)_mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)elements)),
                         (vector)_mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)elements, 1))};
}

static inline vector round_to_float16(accumulator total) {
    const __m256i low = _mm512_cvtps_ph((__m512)total.low, _MM_FROUND_TO_NEAREST_INT);
    const __m256i high = _mm512_cvtps_ph((__m512)total.high, _MM_FROUND_TO_NEAREST_INT);
    return (vector)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}
