#include "lib/waiting.h"

#include "lib/clock.h"
#include "lib/diagnostics/error.h"

#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static const double CALLER_YIELDS_FOR = 1e-3;
static const double BACKGROUND_YIELDS_FOR = 50e-6;
static const double SHORTEST_NAP = 20e-6;
static const double LONGEST_NAP = 2e-3;
/* A nap is this much of the time waited so far, which bounds how late a poller can be. */
static const double NAP_SHARE = 1.0 / 16;

static _Thread_local bool in_background;

void cs_bell_wake(cs_bell *bell) {
    atomic_store(&bell->armed, 0);
    syscall(SYS_futex, &bell->armed, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void cs_bell_sleep(cs_bell *bell, double seconds) {
    struct timespec span = cs_timespec(seconds);
    syscall(SYS_futex, &bell->armed, FUTEX_WAIT, 1, &span, NULL, 0);
}

cs_pause cs_back_off(cs_wait *wait, unsigned spins) {
    if (wait->polls < spins) {
        wait->polls++;
        cs_relax();
        return (cs_pause){0, 0};
    }
    double now = cs_now();
    if (wait->started == 0) {
        wait->started = now;
    }
    double waited = now - wait->started;
    if (waited < (in_background ? BACKGROUND_YIELDS_FOR : CALLER_YIELDS_FOR)) {
        sched_yield();
        return (cs_pause){waited, 0};
    }
    return (cs_pause){waited, fmin(fmax(waited * NAP_SHARE, SHORTEST_NAP), LONGEST_NAP)};
}

double cs_idle(cs_wait *wait) {
    cs_pause pause = cs_back_off(wait, 0);
    if (pause.nap > 0) {
        cs_sleep(pause.nap);
    }
    return pause.waited;
}

typedef struct errand {
    const char *name;
    void (*body)(void *);
    void *argument;
} errand;

static void *run_errand(void *argument) {
    errand mine = *(errand *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), mine.name);
    in_background = true;
    mine.body(mine.argument);
    return NULL;
}

collshim_status cs_thread_start(pthread_t *thread, const char *name, void (*body)(void *),
                                void *argument) {
    errand *theirs = malloc(sizeof *theirs);
    if (!theirs) {
        return cs_no_memory();
    }
    *theirs = (errand){name, body, argument};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* a fault should still reach the program's own handler */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run_errand, theirs);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(theirs);
        return cs_error(COLLSHIM_ERROR_SYSTEM, "cannot start a thread: %s", strerror(failure));
    }
    return COLLSHIM_OK;
}
