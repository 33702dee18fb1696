/* How every wait spends its time: spin briefly, yield, then sleep. */
#ifndef CS_BASE_BACKOFF_H
#define CS_BASE_BACKOFF_H

#include "base/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A nap is this much of the time waited so far, which bounds how late a poller can be. */
static const double CS_NAP_SHARE = 1.0 / 16;

/* The progress of one wait; zero at its start. */
typedef struct cs_wait {
    unsigned polls;
    bool passive;       /* it calls no progress hook: its thread may not be one that can */
    bool interrupted;   /* see cs_interrupted() */
    cs_stopwatch watch; /* starts when the spinning ends */
    uint64_t progress;  /* of other work, where that restarts the watch */
} cs_wait;

/* Cuts a sleep short, also across processes. Ringing takes no fence, so it can miss a thread that
 * is just falling asleep: every sleep has a timeout, and no result depends on a bell. */
typedef struct cs_bell {
    atomic_uint armed;
} cs_bell;

void cs_bell_wake(cs_bell *bell);

static inline void cs_bell_ring(cs_bell *bell) {
    if (atomic_load_explicit(&bell->armed, memory_order_relaxed)) {
        cs_bell_wake(bell);
    }
}

/* Arm the bell, look once more for what is awaited, and then sleep. */
static inline void cs_bell_arm(cs_bell *bell) {
    atomic_store(&bell->armed, 1);
}

/* Call it with no lock held: a sleeping thread counts as outside the library, so that a signal
 * handler can end a long wait with an orderly exit(). */
void cs_bell_sleep(cs_bell *bell, double seconds);

static inline void cs_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Starts to take a cache line from other cores, so that a later store need not wait for it. */
static inline void cs_claim_line(const void *line) {
#ifdef __x86_64__ /* where the builtin only reads the line, unless the build names a processor */
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
}

typedef struct cs_pause {
    double waited; /* 0 while the wait still spins */
    double nap;    /* how long the caller should now sleep, if at all */
    bool drives;   /* something moves only while this thread polls, so it must not sleep longer */
} cs_pause;

/* Call between two polls, with no lock held. The first `spins` calls of a wait keep the core. */
cs_pause cs_back_off(cs_wait *wait, unsigned spins);

/* The same with no spinning, and with the sleep. Returns the seconds waited so far. */
double cs_idle(cs_wait *wait);

/* Has the calling thread's waits give up the core early, since it shares that with the program. */
void cs_back_off_early(void);

/* Whether the calling thread has asked for that, as all the library's own do. */
bool cs_in_background(void);

/* What every wait of the process does between two polls, once it has stopped spinning. The hook
 * gets the seconds waited, and returns cs_pause's `drives`. */
void cs_set_progress_hook(bool (*hook)(double waited));
bool cs_drive_progress(double waited);

#endif
