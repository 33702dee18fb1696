#include "lib/shm/distance.h"

#include "base/clock.h"

/* A miss takes about 20 ns inside a core complex, and 100 ns between two. */
static const double FAR_FROM_SECONDS = 60e-9;

bool cs_distance_matters(void) {
#ifdef __x86_64__
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

void cs_distance_probe(cs_distance *distance, const atomic_size_t *line, atomic_bool *verdict) {
    bool was_far = cs_distance_is_far(distance);
    cs_now(); /* brings the clock's own data into the cache */
    double before = cs_now();
    (void)atomic_load_explicit(line, memory_order_acquire);
    double after = cs_now();
    double clock_cost = cs_now() - after;
    bool slow = after - before - clock_cost > FAR_FROM_SECONDS;
    distance->slow_probes = slow ? 1 + (distance->slow_probes > 0) : 0;
    distance->unprobed = 0;
    if (verdict && cs_distance_is_far(distance) != was_far) {
        atomic_store_explicit(verdict, !was_far, memory_order_relaxed);
    }
}
