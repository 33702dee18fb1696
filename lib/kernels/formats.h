/* How elements enter an accumulator and leave it. Every NaN leaves as the positive quiet one,
 * since processors differ in which operand's payload they keep. */
#ifndef CS_KERNELS_FORMATS_H
#define CS_KERNELS_FORMATS_H

#include "lib/kernels/operators.h"

#include <math.h>

typedef struct format {
    accumulator (*widen)(vector elements);
    vector (*narrow)(accumulator total);
    /* Floats alone have these, which work in the accumulator's type. */
    vector (*splat)(double value);
    binary_operator *multiply, *divide;
} format;

/* Each set supplies these. Its two float16 conversions may put the lanes in any order. */
static inline accumulator with_canonical_nans(accumulator total);
static inline accumulator widen_float16(vector elements);
static inline vector round_to_float16(accumulator total);
static inline vector round_to_bfloat16(accumulator total);

static inline accumulator widen_plain(vector elements) {
    return (accumulator){elements, elements};
}

static inline vector narrow_plain(accumulator total) {
    return total.low;
}

static inline accumulator widen_bool(vector elements) {
    return widen_plain((vector)(((u8v)elements != 0) & 1));
}

static inline vector splat_f32(double value) {
    return (vector)((float)value - (f32v){0});
}

static inline vector splat_f64(double value) {
    return (vector)(value - (f64v){0});
}

#define IS_NAN(lanes, value) ((lanes)(value) != (lanes)(value))

static inline vector narrow_float32(accumulator total) {
    return SELECT(IS_NAN(f32v, total.low), splat_f32(NAN), total.low);
}

static inline vector narrow_float64(accumulator total) {
    return SELECT(IS_NAN(f64v, total.low), splat_f64(NAN), total.low);
}

/* with_canonical_nans for a set that finds a NaN in fewer instructions than it replaces one. */
static inline accumulator replace_nans_if(long found, accumulator total) {
    if (__builtin_expect(found, 0)) {
        return (accumulator){narrow_float32(total), narrow_float32(widen_plain(total.high))};
    }
    return total;
}

static inline vector narrow_float16(accumulator total) {
    return round_to_float16(with_canonical_nans(total));
}

/* Even elements go to one half and odd ones to the other, which takes no shuffle. */
static inline accumulator widen_bfloat16(vector elements) {
    return (accumulator){(vector)((u32v)elements << 16), (vector)((u32v)elements & 0xffff0000)};
}

/* round_to_bfloat16 for a set with nothing better. Packing first leaves one vector to round. */
static inline vector round_to_bfloat16_by_shifts(accumulator total) {
    const u32v even = (u32v)total.low, odd = (u32v)total.high;
    const u16v kept = (u16v)((even >> 16) | (odd & 0xffff0000));
    const u16v dropped = (u16v)((even & 0xffff) | (odd << 16));
    const u16v minus_carry = (u16v)((dropped | (kept & 1)) > 0x8000);
    return (vector)(kept - minus_carry);
}

static inline vector narrow_bfloat16(accumulator total) {
    return round_to_bfloat16(with_canonical_nans(total));
}

static const format as_bits = {.widen = widen_plain, .narrow = narrow_plain};
static const format as_bool = {.widen = widen_bool, .narrow = narrow_plain};
static const format as_float16 = {widen_float16, narrow_float16, splat_f32, multiply_f32,
                                  divide_f32};
static const format as_bfloat16 = {widen_bfloat16, narrow_bfloat16, splat_f32, multiply_f32,
                                   divide_f32};
static const format as_float32 = {widen_plain, narrow_float32, splat_f32, multiply_f32, divide_f32};
static const format as_float64 = {widen_plain, narrow_float64, splat_f64, multiply_f64, divide_f64};

#endif
