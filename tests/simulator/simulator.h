#ifndef TESTS_SIMULATOR_H
#define TESTS_SIMULATOR_H

#include "tests/scenarios/scenario.h"
#include "tests/simulator/fabric.h"

#include <pthread.h>

/* The `member` that a scenario gets in this program is the start of one of these. */
typedef struct simulated_rank {
    member member;
    fabric *net;
    pthread_barrier_t *all_threads; /* lets ranks meet without the library */
    char node[16];
    cpu_set_t cpus; /* that it pretends to be bound to, if any */
    char **scenarios;
    pthread_t thread;
} simulated_rank;

extern const scenario cost_scenarios[], plan_cost_scenarios[], scarcity_scenarios[];
extern const scenario coherence_scenarios[], repeat_scenarios[], stream_scenarios[];
extern const scenario shrink_fault_scenarios[];

/* The library's so far, on all threads. */
long count_allocations(void);

/* If set, the calling thread waits here twice when it next maps shared memory: to show that it has
 * come, and to be let go. */
extern _Thread_local pthread_barrier_t *before_sharing;

/* Whether the calling thread holds any mutex. */
bool holds_a_lock(void);

#endif
