/* What the command line asks for. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "bench/bench.h"

enum { MAX_CONTENDERS = 8, MAX_TURNS = 1000 };

/* A root that moves on with each call, and a sweep for each root. */
enum { ROTATING_ROOT = -1, EVERY_ROOT = -2 };

/* Whose time a turn has. The numbers are those of -a. */
typedef enum average { OF_RANK_0, OF_ALL_RANKS, OF_FASTEST_RANK, OF_SLOWEST_RANK } average;

typedef struct options {
    unsigned operations, dtypes, redops; /* sets: bit i stands for number i */
    size_t min_bytes, max_bytes;
    size_t step_bytes, step_factor; /* the factor counts if the bytes are 0 */
    size_t calls;                   /* in one turn; 0 for as many as fill a few milliseconds */
    size_t warmup_calls, checked_calls, turns;
    size_t threads;         /* 0 leaves them to the library */
    size_t timeout;         /* seconds for a run of calls; 0 for no limit */
    size_t offset_elements; /* from the start of each buffer */
    int root;
    average average;
    bool out_of_place, shared, eager;
    bool timed_barrier; /* after each call */
    bool shows_timestamps, shows_memory;
    const char *json_path;
    const bench_contender *contenders[MAX_CONTENDERS]; /* collshim first, then its rivals */
    size_t contender_count;
} options;

#endif
