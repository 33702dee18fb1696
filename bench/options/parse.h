#ifndef BENCH_PARSE_H
#define BENCH_PARSE_H

#include "bench/options.h"

/* Ends the process after --help or a mistake, which rank 0 alone reports. */
options parse_options(int argc, char **argv, const bench_job *job);

#endif
