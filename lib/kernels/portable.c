/* For any CPU. The compiler maps these vectors to NEON on Arm and to SSE2 on x86-64. */
#define VECTOR_BYTES 16
#define SET cs_kernels_portable
#define SET_NAME "portable"
#include "lib/kernels/template.h"

static inline accumulator with_canonical_nans(accumulator total) {
    const vector nans = (vector)(IS_NAN(f32v, total.low) | IS_NAN(f32v, total.high));
    return replace_nans_if((nans[0] | nans[1]) != 0, total);
}

static inline vector round_to_bfloat16(accumulator total) {
    return round_to_bfloat16_by_shifts(total);
}

#if defined(__aarch64__)
#include <arm_neon.h>

static inline accumulator widen_float16(vector elements) {
    return (accumulator){(vector)vcvt_f32_f16(vget_low_f16((float16x8_t)elements)),
                         (vector)vcvt_high_f32_f16((float16x8_t)elements)};
}

static inline vector round_to_float16(accumulator total) {
    return (vector)vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)total.low), (float32x4_t)total.high);
}
#else
enum {
    EXTRA_BITS = 13,           /* in a float32's fraction */
    REBIAS = (127 - 15) << 23, /* from a float16's exponent to a float32's */
    SMALLEST_NORMAL = 0x38800000,
    FIRST_INFINITE = 0x47800000,
};

/* `bits` has a float16 in the low half of each lane. */
static inline vector decode_float16(u32v bits) {
    const i32v magnitude = (i32v)(bits & 0x7fff);
    const i32v normal = (magnitude << EXTRA_BITS) + REBIAS;
    const f32v subnormal = __builtin_convertvector(magnitude, f32v) * 0x1p-24F;
    const vector finite = SELECT(magnitude < 0x400, subnormal, normal);
    return SELECT(magnitude >= 0x7c00, normal + REBIAS, finite) | (vector)((bits & 0x8000) << 16);
}

static inline u32v encode_float16(u32v bits) {
    const u32v magnitude = bits & 0x7fffffff;
    const u32v normal = (magnitude - REBIAS + 0xfff + (magnitude >> EXTRA_BITS & 1)) >> EXTRA_BITS;
    /* Next to 0.5, float32 is spaced as subnormal float16 is, so the addition does the rounding. */
    const u32v subnormal = (u32v)((f32v)magnitude + 0.5F) & 0x7ff;
    const i32v infinite = 0x7c00 | (((i32v)magnitude > 0x7f800000) & 0x200); /* or else NaN */
    const vector finite = SELECT((i32v)magnitude < SMALLEST_NORMAL, subnormal, normal);
    return (u32v)SELECT((i32v)magnitude >= FIRST_INFINITE, infinite, finite) | (bits >> 31 << 15);
}

static inline accumulator widen_float16(vector elements) {
    return (accumulator){decode_float16((u32v)elements), decode_float16((u32v)elements >> 16)};
}

static inline vector round_to_float16(accumulator total) {
    return (vector)(encode_float16((u32v)total.low) | encode_float16((u32v)total.high) << 16);
}
#endif
