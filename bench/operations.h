#ifndef BENCH_OPERATIONS_H
#define BENCH_OPERATIONS_H

#include "bench/bench.h"

/* Operations are numbered from zero; past the last one this returns NULL. */
const bench_operation *operation_at(int index);

/* The largest call within `bytes`, with at least one element for each part unless they are 0.
 * Sets no buffer. */
bench_call call_of_size(bench_call call, size_t bytes);

double bus_factor(const bench_call *call);

#endif
