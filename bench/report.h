/* Results as a table and as JSON. Rank 0 alone writes them, in the order declared here. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "bench/measure.h"

#include <stdio.h>

typedef struct setup {
    const options *options;
    const bench_job *job;
    collshim_group_info group;
    collshim_library_info library;
    const char *versions[MAX_CONTENDERS]; /* NULL where a contender has none */
} setup;

/* collshim's speed over one rival, across the sizes of a sweep. */
typedef struct summary {
    size_t sizes, worst_bytes;
    double log_sum, worst;
} summary;

void table_begin(const setup *s);
void table_begin_sweep(const setup *s, const bench_call *call);
void table_row(const setup *s, const bench_call *call, const result *results);
void table_end_sweep(const setup *s, const summary *summaries);
void table_end(const setup *s, int64_t peak_bytes_beyond_buffers);

void json_begin(FILE *file, const setup *s);
void json_row(FILE *file, const setup *s, const bench_call *call, const result *results,
              bool first);
void json_end(FILE *file, int64_t peak_bytes_beyond_buffers);

#endif
