/* What the library keeps for the whole process: its jobs, and what happens at fork and exit. */
#ifndef CS_PROCESS_H
#define CS_PROCESS_H

#include "lib/kernels/kernels.h"

#include <pthread.h>
#include <signal.h>

struct cs_job;

/* Goes up in the child of each fork, which thereby knows its parent's handles from its own. */
extern unsigned cs_process_generation;

/* Above zero while this thread holds a lock that exit needs, or may be inside a transport. A signal
 * handler that calls exit() then must not enter either again. */
extern _Thread_local volatile sig_atomic_t cs_process_depth;

static inline void cs_lock(pthread_mutex_t *lock) {
    cs_process_depth++;
    pthread_mutex_lock(lock);
}

static inline void cs_unlock(pthread_mutex_t *lock) {
    pthread_mutex_unlock(lock);
    cs_process_depth--;
}

void cs_process_remember(struct cs_job *job);
void cs_process_forget(struct cs_job *job);

/* Closes the jobs that use MPI, which the program is about to finalize. */
void cs_process_leave_mpi(void);

/* Keeps, for good, memory that a transport would not give back. */
void cs_process_park(void *memory);

/* The kernel set of that name, or an error if this CPU lacks it. */
collshim_status cs_process_kernels(const char *name, const cs_kernel_set **kernels);

#endif
