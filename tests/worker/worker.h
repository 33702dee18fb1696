/* Scenarios that need each rank to be a process. */
#ifndef TESTS_WORKER_H
#define TESTS_WORKER_H

#include "tests/scenarios/scenario.h"

extern const scenario fault_scenarios[], mpi_scenarios[], process_scenarios[], size_scenarios[],
    stack_scenarios[];
extern const scenario beside_mpi_scenarios[], limit_scenarios[], random_fault_scenarios[],
    stop_scenarios[], many_group_scenarios[], stall_scenarios[], survival_scenarios[];

enum { SAW_AN_ERROR = 3, VICTIM_FAILED = 7 };

/* As a program would: says what went wrong and exits, with its groups still open. */
_Noreturn void report_and_exit(const member *self, collshim_status status, double start);

/* `level` is "", "=single" or "=serialized". Any later call that it forbids ends the process. */
void start_mpi(const char *level);

/* Sends this process the signal, even if it is stopped by then. */
void signal_after(int number, double seconds);

/* A figure from /proc/self/status, such as "VmRSS". Sizes there are in KiB. */
long process_status(const char *name);
long count_descriptors(void);

#endif
