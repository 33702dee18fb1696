/* The contenders that are built in. */
#ifndef BENCH_CONTENDERS_H
#define BENCH_CONTENDERS_H

#include "bench/bench.h"

extern const bench_contender collshim_contender;
extern const bench_contender float32_contender; /* collshim, on the same bytes as float32 */
extern const bench_contender single_contender;  /* collshim, on one thread */
extern const bench_contender floor_contender;   /* a local a += b, or memcpy */

#endif
