/* The reductions of two vectors, lane by lane. */
#ifndef CS_KERNELS_OPERATORS_H
#define CS_KERNELS_OPERATORS_H

#include "lib/kernels/vector.h"

typedef vector binary_operator(vector a, vector b);

/* NOLINTBEGIN(bugprone-macro-parentheses): `lanes` is a type */

#define OPERATOR(name, lanes, expression)                                                          \
    static inline vector name(vector first, vector second) {                                       \
        const lanes a = (lanes)first, b = (lanes)second;                                           \
        return (vector)(expression);                                                               \
    }

/* Unsigned lanes wrap, and give the bits of the signed sum and product too. */
#define INTEGER_OPERATORS(bits)                                                                    \
    OPERATOR(add_u##bits, u##bits##v, a + b)                                                       \
    OPERATOR(multiply_u##bits, u##bits##v, (a * b))                                                \
    OPERATOR(min_u##bits, u##bits##v, SELECT(a < b, a, b))                                         \
    OPERATOR(max_u##bits, u##bits##v, SELECT(a < b, b, a))                                         \
    OPERATOR(min_i##bits, i##bits##v, SELECT(a < b, a, b))                                         \
    OPERATOR(max_i##bits, i##bits##v, SELECT(a < b, b, a))

/* Where neither is smaller, the minimum is the OR of both: a NaN stays one, and -0 beats +0.
 * A complex product is (ar * br - ai * bi, ar * bi + ai * br), with each product rounded. */
#define FLOAT_OPERATORS(name, lanes)                                                               \
    OPERATOR(add_##name, lanes, a + b)                                                             \
    OPERATOR(multiply_##name, lanes, (a * b))                                                      \
    OPERATOR(divide_##name, lanes, a / b)                                                          \
    OPERATOR(min_##name, lanes, (first & ~(vector)(b < a)) | (second & ~(vector)(a < b)))          \
    OPERATOR(max_##name, lanes, -(lanes)min_##name((vector)-a, (vector)-b))                        \
    static inline vector multiply_complex_##name(vector first, vector second) {                    \
        const lanes a = (lanes)first, b = (lanes)second;                                           \
        lanes real = a, imaginary = a, swapped = b, sign = a;                                      \
        _Pragma("GCC unroll 16") for (size_t i = 0; i < sizeof a / sizeof a[0]; i++) {             \
            real[i] = a[i & ~(size_t)1];                                                           \
            imaginary[i] = a[i | 1];                                                               \
            swapped[i] = b[i ^ 1];                                                                 \
            sign[i] = i % 2 ? 1 : -1;                                                              \
        }                                                                                          \
        return (vector)(real * b + sign * imaginary * swapped);                                    \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

OPERATOR(and_bits, vector, (a & b))
OPERATOR(or_bits, vector, a | b)
OPERATOR(xor_bits, vector, a ^ b)
INTEGER_OPERATORS(8)
INTEGER_OPERATORS(16)
INTEGER_OPERATORS(32)
INTEGER_OPERATORS(64)
FLOAT_OPERATORS(f32, f32v)
FLOAT_OPERATORS(f64, f64v)

#endif
