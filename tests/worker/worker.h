/* Scenarios that need each rank to be a process. */
#ifndef TESTS_WORKER_H
#define TESTS_WORKER_H

#include "tests/scenarios/scenario.h"

extern const scenario fault_scenarios[], mpi_scenarios[], process_scenarios[], size_scenarios[],
    stack_scenarios[];

/* Sends this process the signal, even if it is stopped by then. */
void signal_after(int number, double seconds);

/* A figure from /proc/self/status, such as "VmRSS". Sizes there are in KiB. */
long process_status(const char *name);

#endif
