/* Times the contenders in turns. docs/performance.md gives the reasons for the method. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/options.h"

typedef struct result {
    bool ran;                        /* false if the contender lacks the call */
    double median, fastest, slowest; /* seconds for one call, over the turns */
    uint64_t wrong;                  /* elements, over all ranks */
} result;

/* A collective. `call` has two buffers; results[i] is for contender i, and equal on all ranks. */
void measure(const options *o, const bench_call *call, result *results);

#endif
