/* Inputs that depend on rank and position, and the check of a result against them. */
#ifndef BENCH_DATA_H
#define BENCH_DATA_H

#include "bench/bench.h"

/* Inputs repeat after this many elements. A prime shows a misplaced chunk, and a short period
 * lets the input be rewritten without a second copy of it in the cache. */
enum { PERIOD = 1021, LARGEST_ELEMENT = 16 };

typedef struct pattern {
    _Alignas(64) char elements[PERIOD * LARGEST_ELEMENT];
} pattern;

void make_input_pattern(const bench_call *call, pattern *input);
void write_input(const bench_call *call, const pattern *input);

/* Spoils the output, so that the result of an earlier call cannot pass for the next one's. */
void spoil_output(const bench_call *call);

/* The elements of this rank's output that are wrong. */
size_t count_wrong(const bench_call *call);

#endif
