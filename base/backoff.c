#include "base/backoff.h"

#include "base/interruption.h"
#include "base/process.h"

#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static const double CALLER_YIELDS_FOR = 1e-3;
static const double BACKGROUND_YIELDS_FOR = 50e-6;
static const double SHORTEST_NAP = 20e-6;
static const double LONGEST_NAP = 2e-3;

static _Thread_local bool in_background;
static bool (*_Atomic progress_hook)(double waited);

void cs_bell_wake(cs_bell *bell) {
    atomic_store(&bell->armed, 0);
    syscall(SYS_futex, &bell->armed, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void cs_bell_sleep(cs_bell *bell, double seconds) {
    struct timespec span = cs_timespec(seconds);
    sig_atomic_t depth = cs_process_depth;
    cs_process_depth = 0;
    syscall(SYS_futex, &bell->armed, FUTEX_WAIT, 1, &span, NULL, 0);
    cs_process_depth = depth;
}

cs_pause cs_back_off(cs_wait *wait, unsigned spins) {
    if (wait->polls < spins) {
        wait->polls++;
        cs_relax();
        return (cs_pause){0};
    }
    double waited = cs_stopwatch_read(&wait->watch);
    bool drives = !wait->passive && cs_drive_progress(waited);
    /* An MPI program's peers count on quick answers, as to one-sided calls, while it waits. */
    bool is_mpi = progress_hook && !wait->passive && cs_thread_routine;
    if (is_mpi || waited < (in_background ? BACKGROUND_YIELDS_FOR : CALLER_YIELDS_FOR)) {
        sched_yield();
        return (cs_pause){waited, 0, drives};
    }
    wait->interrupted = cs_interrupted(waited);
    return (cs_pause){waited, fmin(fmax(waited * CS_NAP_SHARE, SHORTEST_NAP), LONGEST_NAP), drives};
}

double cs_idle(cs_wait *wait) {
    cs_pause pause = cs_back_off(wait, 0);
    if (pause.nap > 0) {
        cs_sleep(pause.nap);
    }
    return pause.waited;
}

void cs_back_off_early(void) {
    in_background = true;
}

bool cs_in_background(void) {
    return in_background;
}

void cs_set_progress_hook(bool (*hook)(double waited)) {
    progress_hook = hook;
}

bool cs_drive_progress(double waited) {
    bool (*hook)(double) = progress_hook;
    return hook && hook(waited);
}
