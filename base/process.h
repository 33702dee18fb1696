/* What the library needs in order to share a process that may fork or exit at any moment. */
#ifndef CS_PROCESS_H
#define CS_PROCESS_H

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* Goes up in the child of each fork, which thereby knows its parent's handles from its own. */
extern unsigned cs_process_generation;

/* A thread is in a critical section while it holds a lock that exit needs, its own or libc's, or
 * may be inside a transport. A signal handler that calls exit() must not enter either again. */
extern _Thread_local volatile sig_atomic_t cs_critical_depth;

static inline void cs_critical_enter(void) {
    cs_critical_depth++;
}

static inline void cs_critical_leave(void) {
    cs_critical_depth--;
}

static inline bool cs_in_critical_section(void) {
    return cs_critical_depth;
}

static inline void cs_lock(pthread_mutex_t *lock) {
    cs_critical_enter();
    pthread_mutex_lock(lock);
}

static inline void cs_unlock(pthread_mutex_t *lock) {
    pthread_mutex_unlock(lock);
    cs_critical_leave();
}

/* Keeps, for good, memory that a transport would not give back. */
void cs_process_park(void *memory);

#endif
