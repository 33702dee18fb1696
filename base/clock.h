#ifndef CS_BASE_CLOCK_H
#define CS_BASE_CLOCK_H

#include <time.h>

/* Seconds on a clock that never steps. */
static inline double cs_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline struct timespec cs_timespec(double seconds) {
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)(1e9 * (seconds - (double)whole))};
}

static inline void cs_sleep(double seconds) {
    struct timespec span = cs_timespec(seconds);
    nanosleep(&span, NULL);
}

#endif
