#include "tests/support/reference.h"

#include <math.h>
#include <string.h>

static const struct {
    reference_kind kind;
    unsigned size;
    int fraction_bits; /* of the 16-bit floats */
} types[DTYPES] = {
    [COLLSHIM_BOOL] = {KIND_BOOL, 1, 0},           [COLLSHIM_INT8] = {KIND_SIGNED, 1, 0},
    [COLLSHIM_UINT8] = {KIND_UNSIGNED, 1, 0},      [COLLSHIM_INT16] = {KIND_SIGNED, 2, 0},
    [COLLSHIM_UINT16] = {KIND_UNSIGNED, 2, 0},     [COLLSHIM_INT32] = {KIND_SIGNED, 4, 0},
    [COLLSHIM_UINT32] = {KIND_UNSIGNED, 4, 0},     [COLLSHIM_INT64] = {KIND_SIGNED, 8, 0},
    [COLLSHIM_UINT64] = {KIND_UNSIGNED, 8, 0},     [COLLSHIM_FLOAT16] = {KIND_REAL, 2, 10},
    [COLLSHIM_BFLOAT16] = {KIND_REAL, 2, 7},       [COLLSHIM_FLOAT32] = {KIND_REAL, 4, 0},
    [COLLSHIM_FLOAT64] = {KIND_REAL, 8, 0},        [COLLSHIM_COMPLEX64] = {KIND_COMPLEX, 8, 0},
    [COLLSHIM_COMPLEX128] = {KIND_COMPLEX, 16, 0}, [COLLSHIM_FLOAT8_E4M3] = {KIND_OPAQUE, 1, 0},
    [COLLSHIM_FLOAT8_E5M2] = {KIND_OPAQUE, 1, 0},
};

reference_kind reference_kind_of(collshim_dtype dtype) {
    return types[dtype].kind;
}

size_t reference_size(collshim_dtype dtype) {
    return types[dtype].size;
}

bool reference_reduces(collshim_dtype dtype, collshim_redop redop) {
    bool bitwise = redop == COLLSHIM_BAND || redop == COLLSHIM_BOR || redop == COLLSHIM_BXOR;
    switch (types[dtype].kind) {
    case KIND_BOOL:
        return redop != COLLSHIM_AVG && redop != COLLSHIM_PREMUL_SUM;
    case KIND_REAL:
        return !bitwise;
    case KIND_COMPLEX:
        return !bitwise && redop != COLLSHIM_MIN && redop != COLLSHIM_MAX;
    case KIND_OPAQUE:
        return false;
    default:
        return true;
    }
}

/* ---- Floating-point formats ------------------------------------------------------------------ */

static size_t numbers_per_element(collshim_dtype dtype) {
    return types[dtype].kind == KIND_COMPLEX ? 2 : 1;
}

static size_t number_size(collshim_dtype dtype) {
    return types[dtype].size / numbers_per_element(dtype);
}

static double decode_half(uint16_t bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1;
    int exponent = (bits >> fraction_bits) & top;
    int fraction = bits & ((1 << fraction_bits) - 1);
    double magnitude;
    if (exponent == top) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (exponent == 0) {
        magnitude = ldexp(fraction, 1 - top / 2 - fraction_bits);
    } else {
        magnitude = ldexp(fraction + (1 << fraction_bits), exponent - top / 2 - fraction_bits);
    }
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t encode_half(double value, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1;
    int bias = top / 2;
    int bits = top << fraction_bits;
    if (isnan(value)) {
        bits |= 1 << (fraction_bits - 1);
    } else if (fabs(value) < ldexp(1, bias + 1)) {
        int exponent = fabs(value) < ldexp(1, 1 - bias) ? 1 - bias : ilogb(value);
        /* The leading one, and any carry from rounding, add themselves to the exponent field. */
        int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
        bits = ((exponent + bias - 1) << fraction_bits) + significand;
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

typedef union number {
    uint16_t half;
    float single;
    double full;
} number;

double reference_load(collshim_dtype dtype, const void *buffer, size_t index) {
    size_t size = number_size(dtype);
    number value = {.full = 0};
    memcpy(&value, (const char *)buffer + index * size, size);
    if (size == 2) {
        return decode_half(value.half, types[dtype].fraction_bits);
    }
    return size == 4 ? value.single : value.full;
}

void reference_store(collshim_dtype dtype, void *buffer, size_t index, double value) {
    size_t size = number_size(dtype);
    number stored = {.full = value};
    if (size == 2) {
        stored.half = encode_half(value, types[dtype].fraction_bits);
    } else if (size == 4) {
        stored.single = (float)value;
    }
    memcpy((char *)buffer + index * size, &stored, size);
}

/* ---- Reductions ------------------------------------------------------------------------------ */

typedef struct problem {
    collshim_dtype dtype;
    collshim_redop redop;
    double factor; /* 1 unless the reduction takes one */
    const void *const *sources;
    int n;
} problem;

/* One operation in double, then this, equals that operation in the accumulator's own format. */
static double rounded(const problem *p, double value) {
    return number_size(p->dtype) == 8 ? value : (float)value;
}

static double combine_reals(const problem *p, double a, double b) {
    if (isnan(a) || isnan(b)) {
        return NAN;
    }
    switch (p->redop) {
    case COLLSHIM_PRODUCT:
        return rounded(p, a * b);
    case COLLSHIM_MIN:
        return b < a || (b == a && signbit(b)) ? b : a;
    case COLLSHIM_MAX:
        return b > a || (b == a && !signbit(b)) ? b : a;
    default:
        return rounded(p, a + b);
    }
}

static double reduce_reals(const problem *p, size_t index) {
    double total = 0;
    double unrounded_sum = 0;
    for (int i = 0; i < p->n; i++) {
        double term = reference_load(p->dtype, p->sources[i], index);
        term = rounded(p, rounded(p, p->factor) * term);
        total = i == 0 ? term : combine_reals(p, total, term);
        unrounded_sum += term;
    }
    if (p->redop != COLLSHIM_AVG) {
        return total;
    }
    /* bfloat16 has float32's range, yet its average must not overflow on the way. */
    bool overflowed = p->dtype == COLLSHIM_BFLOAT16 && !isfinite(total);
    return rounded(p, (overflowed ? unrounded_sum : total) / p->n);
}

static void multiply_complex(const problem *p, void *out, size_t index) {
    double re = reference_load(p->dtype, p->sources[0], 2 * index);
    double im = reference_load(p->dtype, p->sources[0], 2 * index + 1);
    for (int i = 1; i < p->n; i++) {
        double c = reference_load(p->dtype, p->sources[i], 2 * index);
        double d = reference_load(p->dtype, p->sources[i], 2 * index + 1);
        double next_re = rounded(p, rounded(p, re * c) - rounded(p, im * d));
        im = rounded(p, rounded(p, re * d) + rounded(p, im * c));
        re = next_re;
    }
    reference_store(p->dtype, out, 2 * index, re);
    reference_store(p->dtype, out, 2 * index + 1, im);
}

/* Wraps `value` to the type's width, and extends it again by its sign. */
static uint64_t wrapped(collshim_dtype dtype, uint64_t value) {
    if (types[dtype].kind == KIND_BOOL) {
        return value != 0;
    }
    uint64_t sign = UINT64_C(1) << (8 * types[dtype].size - 1);
    value &= sign | (sign - 1);
    return types[dtype].kind == KIND_SIGNED ? (value ^ sign) - sign : value;
}

static uint64_t combine_integers(const problem *p, uint64_t a, uint64_t b) {
    bool less = types[p->dtype].kind == KIND_SIGNED ? (int64_t)a < (int64_t)b : a < b;
    switch (p->redop) {
    case COLLSHIM_PRODUCT:
        return a * b;
    case COLLSHIM_MIN:
        return less ? a : b;
    case COLLSHIM_MAX:
        return less ? b : a;
    case COLLSHIM_BAND:
        return a & b;
    case COLLSHIM_BOR:
        return a | b;
    case COLLSHIM_BXOR:
        return a ^ b;
    default:
        return a + b;
    }
}

/* Integers are little-endian, as on every platform that the library supports. */
static void reduce_integers(const problem *p, void *out, size_t index) {
    size_t size = types[p->dtype].size;
    uint64_t total = 0;
    for (int i = 0; i < p->n; i++) {
        uint64_t term = 0;
        memcpy(&term, (const char *)p->sources[i] + index * size, size);
        term = wrapped(p->dtype, term * (uint64_t)(int64_t)p->factor);
        total = i == 0 ? term : wrapped(p->dtype, combine_integers(p, total, term));
    }
    if (p->redop == COLLSHIM_AVG && p->n > 1) {
        bool is_signed = types[p->dtype].kind == KIND_SIGNED;
        total = is_signed ? (uint64_t)((int64_t)total / p->n) : total / (uint64_t)p->n;
    }
    memcpy((char *)out + index * size, &total, size);
}

static bool is_floating(collshim_dtype dtype) {
    return types[dtype].kind == KIND_REAL || types[dtype].kind == KIND_COMPLEX;
}

void reference_reduce(collshim_dtype dtype, collshim_redop redop, double factor, void *out,
                      const void *const *sources, int n, size_t count) {
    problem p = {dtype, redop, redop == COLLSHIM_PREMUL_SUM ? factor : 1, sources, n};
    size_t numbers = numbers_per_element(dtype);
    for (size_t i = 0; i < count; i++) {
        if (!is_floating(dtype)) {
            reduce_integers(&p, out, i);
        } else if (types[dtype].kind == KIND_COMPLEX && redop == COLLSHIM_PRODUCT) {
            multiply_complex(&p, out, i);
        } else {
            for (size_t j = i * numbers; j < (i + 1) * numbers; j++) {
                reference_store(dtype, out, j, reduce_reals(&p, j));
            }
        }
    }
}

size_t reference_first_difference(collshim_dtype dtype, const void *a, const void *b,
                                  size_t count) {
    size_t size = number_size(dtype);
    size_t numbers = numbers_per_element(dtype);
    for (size_t i = 0; i < count * numbers; i++) {
        if (memcmp((const char *)a + i * size, (const char *)b + i * size, size) == 0) {
            continue;
        }
        if (!is_floating(dtype) || !isnan(reference_load(dtype, a, i)) ||
            !isnan(reference_load(dtype, b, i))) {
            return i / numbers;
        }
    }
    return count;
}
