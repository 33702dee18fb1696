/* What the library needs in order to share a process that may fork or exit at any moment. */
#ifndef CS_BASE_PROCESS_H
#define CS_BASE_PROCESS_H

#include <signal.h>

/* Goes up in the child of each fork, which thereby knows its parent's handles from its own. */
extern unsigned cs_process_generation;

/* Above zero while the thread is inside the library, where it may hold a lock that exit needs or
 * be in a transport. An exit() from a signal handler or a callback must then keep out. */
extern _Thread_local volatile sig_atomic_t cs_process_depth;

/* See collshim_stand_in_for(). */
extern _Thread_local const char *cs_thread_routine;

/* Returns the count, since finding a thread's own variable takes a call. */
volatile sig_atomic_t *cs_process_enter(void);

static inline void cs_process_leave(volatile sig_atomic_t *const *depth) {
    --**depth;
}

/* Marks the thread as inside the library until the end of the scope. It opens every entry point
 * that locks, allocates or waits, and the library's own threads. */
#define CS_ENTER_LIBRARY()                                                                         \
    __attribute__((cleanup(cs_process_leave), unused)) volatile sig_atomic_t *const entered =      \
        cs_process_enter()

/* Keeps, for good, memory that a transport would not give back. */
void cs_process_park(void *memory);

#endif
