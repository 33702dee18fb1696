#include "bench/data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ALL_RANKS = -1, CONTRIBUTORS = 3 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* At each position three ranks have a small whole number and the rest leave it unchanged, so that
 * every type holds every partial result exactly, in any order and at any job size. */
static int input_value(const bench_call *call, int rank, size_t position) {
    const unsigned hash = ((unsigned)position * 512 + (unsigned)rank + 1) * 2654435761U >> 12;
    const bool contributes = (position + (size_t)rank) % (size_t)call->job->size < CONTRIBUTORS;
    const collshim_redop redop = bench_reduces(call) ? call->redop : COLLSHIM_MAX;
    if (call->dtype == COLLSHIM_BOOL) {
        return (int)(hash % 2);
    }
    if (redop == COLLSHIM_PRODUCT) {
        return contributes ? 1 + (int)(hash % 5) : 1;
    }
    return contributes || (redop != COLLSHIM_SUM && redop != COLLSHIM_AVG) ? 1 + (int)(hash % 41)
                                                                           : 0;
}

static int combine(collshim_redop redop, int a, int b) {
    switch (redop) {
    case COLLSHIM_PRODUCT:
        return a * b;
    case COLLSHIM_MIN:
        return a < b ? a : b;
    case COLLSHIM_MAX:
        return a > b ? a : b;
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

static double reduced_value(const bench_call *call, size_t position) {
    int total = input_value(call, 0, position);
    for (int rank = 1; rank < call->job->size; rank++) {
        total = combine(call->redop, total, input_value(call, rank, position));
    }
    return call->redop == COLLSHIM_AVG ? (double)total / call->job->size : total;
}

/* For zero and positive normal numbers, which are all that occur. */
static uint16_t to_16_bit_float(double value, int fraction_bits) {
    if (value == 0) {
        return 0;
    }
    const int exponent = ilogb(value), bias = (1 << (14 - fraction_bits)) - 1;
    const long significand = lrint(ldexp(value, fraction_bits - exponent));
    return (uint16_t)(((exponent + bias - 1) << fraction_bits) + significand);
}

static void encode(const bench_call *call, double value, void *element) {
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32[2];
        double f64[2];
    } as = {.f64 = {0, 0}};
    const size_t size = collshim_dtype_size(call->dtype);
    const double imaginary = call->redop == COLLSHIM_PRODUCT ? 0 : 2 * value;
    if (call->dtype == COLLSHIM_FLOAT16 || call->dtype == COLLSHIM_BFLOAT16) {
        as.u16 = to_16_bit_float(value, call->dtype == COLLSHIM_FLOAT16 ? 10 : 7);
    } else if (call->dtype == COLLSHIM_FLOAT32 || call->dtype == COLLSHIM_COMPLEX64) {
        as.f32[0] = (float)value;
        as.f32[1] = (float)imaginary;
    } else if (call->dtype == COLLSHIM_FLOAT64 || call->dtype == COLLSHIM_COMPLEX128) {
        as.f64[0] = value;
        as.f64[1] = imaginary;
    } else if (size == 8) {
        as.u64 = (uint64_t)value;
    } else if (size == 4) {
        as.u32 = (uint32_t)value;
    } else if (size == 2) {
        as.u16 = (uint16_t)value;
    } else {
        as.u8 = call->dtype == COLLSHIM_BOOL ? value != 0 : (uint8_t)value;
    }
    memcpy(element, &as, size);
}

/* What `source`, or the reduction of ALL_RANKS, holds from element `start` on. */
static void make_pattern(const bench_call *call, int source, size_t start, pattern *out) {
    for (size_t i = 0; i < PERIOD; i++) {
        const size_t position = (start + i) % PERIOD;
        encode(call,
               source == ALL_RANKS ? reduced_value(call, position)
                                   : input_value(call, source, position),
               out->elements + i * collshim_dtype_size(call->dtype));
    }
}

void make_input_pattern(const bench_call *call, pattern *input) {
    make_pattern(call, call->job->rank, 0, input);
}

void write_input(const bench_call *call, const pattern *input) {
    const size_t bytes = call->operation->send_per_rank ? call->bytes : call->part_bytes;
    const size_t period = PERIOD * collshim_dtype_size(call->dtype);
    for (size_t at = 0; at < bytes; at += period) {
        memcpy(call->send + at, input->elements, smaller(period, bytes - at));
    }
}

void spoil_output(const bench_call *call) {
    memset(call->recv, 0xa5, call->operation->recv_per_rank ? call->bytes : call->part_bytes);
}

/* On two levels, an average of 16-bit floats may round twice and so differ in its last bit. */
static bool is_right(const bench_call *call, const char *found, const char *expected) {
    const bool is_16_bit_float =
        call->dtype == COLLSHIM_FLOAT16 || call->dtype == COLLSHIM_BFLOAT16;
    if (is_16_bit_float && call->redop == COLLSHIM_AVG) {
        uint16_t a, b;
        memcpy(&a, found, sizeof a);
        memcpy(&b, expected, sizeof b);
        return abs(a - b) <= 1;
    }
    return memcmp(found, expected, collshim_dtype_size(call->dtype)) == 0;
}

static size_t count_wrong_in_part(const bench_call *call, const char *part, int source) {
    const size_t size = collshim_dtype_size(call->dtype);
    const size_t start = call->operation->send_per_rank ? call->job->rank * call->count : 0;
    pattern expected;
    make_pattern(call, source, start, &expected);
    size_t wrong = 0;
    for (size_t at = 0; at < call->part_bytes; at += PERIOD * size) {
        const size_t bytes = smaller(PERIOD * size, call->part_bytes - at);
        if (memcmp(part + at, expected.elements, bytes) == 0) {
            continue;
        }
        for (size_t i = 0; i < bytes; i += size) {
            wrong += !is_right(call, part + at + i, expected.elements + i);
        }
    }
    return wrong;
}

size_t count_wrong(const bench_call *call) {
    const bench_operation *operation = call->operation;
    const int rank = call->job->rank, size = call->job->size, previous = (rank + size - 1) % size;
    if ((operation->receivers == TO_ROOT && rank != call->root) ||
        (operation->receivers == TO_NEXT_AFTER_ROOT && previous != call->root)) {
        return 0;
    }
    if (!operation->recv_per_rank) {
        const int sender = operation->rooted ? call->root : previous;
        return count_wrong_in_part(call, call->recv, bench_reduces(call) ? ALL_RANKS : sender);
    }
    size_t wrong = 0;
    for (int source = 0; source < size; source++) {
        wrong += count_wrong_in_part(call, call->recv + source * call->part_bytes, source);
    }
    return wrong;
}
