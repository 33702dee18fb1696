#ifndef BENCH_RIVALS_H
#define BENCH_RIVALS_H

#include "bench/options.h"

/* Replaces the rivals with those of a list with commas, which it cuts up. */
void parse_rivals(options *o, char *list, const bench_job *job);

#endif
