#include "bench/options/inert.h"

#include "bench/options/values.h"

#include <limits.h>

static const char no_kernels[] = "no GPU kernel runs on a CPU. Leave it out.";
static const char no_single_calls[] =
    "calls are timed by the turn. Use -n 1 with -N and -J, for the fastest, median and slowest.";

const inert_flag inert_flags[] = {
    {'g', "ngpus", 1, 1, "each process is one rank, with no GPU."},
    {'t', "nthreads", 1, 1, "each process is one rank; --threads shares its large calls out."},
    {'m', "agg_iters", 1, 1, "collshim does not fuse calls into one. Raise -n or the size."},
    {'p', "parallel_init", 0, 1, NULL},  /* a process has one rank to start */
    {'y', "stream_null", 0, 1, NULL},    /* calls run in order, as on any one stream */
    {'C', "report_cputime", 0, 1, NULL}, /* the CPU's time is the call's */
    {'G', "cudagraph", 0, 0, "a CPU has no graphs to replay. Use -n for more calls."},
    {'R', "local_register", 0, 0,
     "buffers need no registration. Use --shared for buffers that a node's ranks all map."},
    {'x', "cta_policy", 0, 0, no_kernels},
    {'D', "device_implementation", 0, 0, no_kernels},
    {'V', "device_cta_count", 1, 128, NULL}, /* it counts only with -D */
    {'H', "host_rma_implementation", 0, 0, "collshim has no one-sided calls. Leave it out."},
    {'I', "per_iter_timing", 0, 0, no_single_calls},
    {'K', "per_iter_skip", 0, 0, no_single_calls},
    {'U', "tuning", 0, 0, "the table names no algorithm. `collshim plan` shows a call's."},
};

static void check(const inert_flag *inert, const char *flag, const char *value) {
    const size_t number = inert->advice ? parse_number(flag, value, 0, INT_MAX)
                                        : parse_number(flag, value, inert->least, inert->most);
    if (number > 1 && (inert->letter == 'g' || inert->letter == 't')) {
        refuse("%s %s: %s Start %zu ranks on each host, as with mpirun -n %zu, and pass %s 1.",
               flag, value, inert->advice, number, number, flag);
    }
    if (number < inert->least || number > inert->most) {
        refuse("%s can only be %zu, not %s: %s", flag, inert->least, value, inert->advice);
    }
}

void check_inert_flag(int letter, const char *flag, const char *value) {
    for (size_t i = 0; i < INERT_FLAGS; i++) {
        if (inert_flags[i].letter == letter) {
            check(&inert_flags[i], flag, value);
        }
    }
}
