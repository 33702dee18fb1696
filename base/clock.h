#ifndef CS_BASE_CLOCK_H
#define CS_BASE_CLOCK_H

#include <time.h>

/* Seconds on a clock that never steps. */
static inline double cs_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The longest that a wait may sleep between two readings of its stopwatch. */
#define CS_LONGEST_SLEEP 0.25

/* Times a wait, and leaves out what its peers are not to blame for: the time in which this process
 * was suspended. That shows as a gap between two readings. It is zero until the first. */
typedef struct cs_stopwatch {
    double read_at;
    double seconds;
} cs_stopwatch;

static inline double cs_stopwatch_read(cs_stopwatch *watch) {
    double now = cs_now();
    double gap = watch->read_at > 0 ? now - watch->read_at : 0;
    watch->read_at = now;
    return watch->seconds += gap < CS_LONGEST_SLEEP + 0.05 ? gap : CS_LONGEST_SLEEP;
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
