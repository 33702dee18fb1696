#include "bench/measure.h"

#include "bench/data.h"
#include "bench/mpi/loader.h"
#include "bench/operations.h"
#include "bench/support.h"

#include <math.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static const double turn_seconds = 2e-3;

/* From this size on, ranks differ more in their time to rewrite the input than in their exit from
 * a barrier, so each call has one before it. Smaller calls keep the ranks in step by themselves. */
enum { BARRIER_FROM_BYTES = 64 << 10 };

typedef struct entrant {
    const options *options;
    const bench_contender *contender;
    bench_call call;
    bool rotates;
    size_t calls; /* in one turn */
    pattern input;
    double seconds[MAX_TURNS];
} entrant;

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Seconds that two readings of the clock show with nothing between them, at best. */
static double clock_cost(void) {
    enum { BATCHES = 8, READINGS = 100 };
    double least = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t total = 0;
        for (int i = 0; i < READINGS; i++) {
            const int64_t start = nanoseconds();
            total += nanoseconds() - start;
        }
        least = fmin(least, (double)total * 1e-9 / READINGS);
    }
    return least;
}

/* MPI's barrier if there is one, so that collshim gets no warm-up from it. */
static void line_up(const bench_job *job) {
    if (job->has_mpi) {
        job_mpi()->barrier();
    } else {
        require(collshim_barrier(job->group, NULL));
    }
}

static void combine_over_ranks(const bench_job *job, average of, double *values, size_t count) {
    static const collshim_redop redops[] = {[OF_ALL_RANKS] = COLLSHIM_AVG,
                                            [OF_FASTEST_RANK] = COLLSHIM_MIN,
                                            [OF_SLOWEST_RANK] = COLLSHIM_MAX};
    const collshim_dtype dtype = COLLSHIM_FLOAT64;
    require(of == OF_RANK_0
                ? collshim_broadcast(job->group, values, count, dtype, 0, NULL)
                : collshim_all_reduce(job->group, values, values, count, dtype, redops[of], NULL));
}

static void time_out(int signal) {
    (void)signal;
    static const char message[] = "collshim-bench: a run of calls took longer than -T allows\n";
    const ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(EXIT_FAILURE);
}

/* An alarm, since a rival's call has no timeout of its own. */
static void limit_time(const options *o, size_t seconds) {
    if (o->timeout) {
        signal(SIGALRM, time_out);
        alarm((unsigned)seconds);
    }
}

static bool prepare(const entrant *e) {
    return !e->contender->prepare || e->contender->prepare(&e->call);
}

/* Returns the seconds spent inside the calls. */
static double run_calls(entrant *e, size_t calls) {
    bench_call *call = &e->call;
    int64_t total = 0;
    limit_time(e->options, e->options->timeout);
    for (size_t i = 0; i < calls; i++) {
        if (e->rotates) {
            call->root = call->root + 1 < call->job->size ? call->root + 1 : 0;
        }
        write_input(call, &e->input);
        if (call->bytes >= BARRIER_FROM_BYTES) {
            line_up(call->job);
        }
        const int64_t start = nanoseconds();
        e->contender->run(call);
        if (e->options->timed_barrier) {
            line_up(call->job);
        }
        total += nanoseconds() - start;
    }
    return (double)total * 1e-9;
}

/* Every rank is the root equally often in a turn. */
static size_t calls_that_fill_a_turn(entrant *e) {
    const size_t round = e->rotates ? (size_t)e->call.job->size : 1;
    for (size_t calls = round;; calls *= 4) {
        const int64_t start = nanoseconds();
        run_calls(e, calls);
        double seconds = (double)(nanoseconds() - start) * 1e-9;
        combine_over_ranks(e->call.job, OF_SLOWEST_RANK, &seconds, 1);
        if (seconds > turn_seconds / 8) {
            return round * (size_t)ceil(turn_seconds / seconds * (double)calls / (double)round);
        }
    }
}

static bool enter(entrant *e, const options *o, const bench_contender *contender, bench_call call) {
    if (contender->on_float32) {
        call.dtype = COLLSHIM_FLOAT32;
        call = call_of_size(call, call.bytes);
    }
    call.send += o->offset_elements * collshim_dtype_size(call.dtype);
    call.recv += o->offset_elements * collshim_dtype_size(call.dtype);
    const collshim_operation id = call.operation->id;
    if (!contender->is_yardstick &&
        (id == COLLSHIM_OP_BROADCAST || (id == COLLSHIM_OP_ALL_REDUCE && !o->out_of_place))) {
        call.recv = call.send;
    }
    e->options = o;
    e->contender = contender;
    e->call = call;
    e->rotates = call.operation->rooted && o->root == ROTATING_ROOT;
    if (!prepare(e)) {
        return false;
    }
    make_input_pattern(&call, &e->input);
    run_calls(e, o->warmup_calls);
    e->calls = o->calls ? o->calls : calls_that_fill_a_turn(e);
    return true;
}

/* The first calls of a turn refill the caches and absorb the barrier's skew, and are not timed. */
static double take_turn(entrant *e) {
    prepare(e);
    line_up(e->call.job);
    run_calls(e, e->calls / 4);
    return run_calls(e, e->calls) / (double)e->calls;
}

static uint64_t verify(entrant *e, size_t calls) {
    uint64_t wrong = 0;
    prepare(e);
    for (size_t i = 0; i < calls && !e->contender->is_yardstick; i++) {
        spoil_output(&e->call);
        run_calls(e, 1);
        wrong += count_wrong(&e->call);
    }
    require(collshim_all_reduce(e->call.job->group, &wrong, &wrong, 1, COLLSHIM_UINT64,
                                COLLSHIM_SUM, NULL));
    return wrong;
}

static int by_value(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* No call is taken to be under 1 ns. */
static result conclude(entrant *e, const options *o) {
    double *seconds = e->seconds;
    const size_t turns = o->turns;
    const double overhead = clock_cost();
    for (size_t turn = 0; turn < turns; turn++) {
        seconds[turn] = fmax(seconds[turn] - overhead, 1e-9);
    }
    combine_over_ranks(e->call.job, o->average, seconds, turns);
    qsort(seconds, turns, sizeof *seconds, by_value);
    return (result){
        .ran = true,
        .median = (seconds[(turns - 1) / 2] + seconds[turns / 2]) / 2,
        .fastest = seconds[0],
        .slowest = seconds[turns - 1],
        .wrong = verify(e, o->checked_calls),
    };
}

void measure(const options *o, const bench_call *call, result *results) {
    static entrant entrants[MAX_CONTENDERS];
    for (size_t i = 0; i < o->contender_count; i++) {
        results[i] = (result){.ran = enter(&entrants[i], o, o->contenders[i], *call)};
    }
    for (size_t turn = 0; turn < o->turns; turn++) {
        for (size_t i = 0; i < o->contender_count; i++) {
            if (results[i].ran) {
                entrants[i].seconds[turn] = take_turn(&entrants[i]);
            }
        }
    }
    for (size_t i = 0; i < o->contender_count; i++) {
        if (results[i].ran) {
            results[i] = conclude(&entrants[i], o);
        }
    }
    limit_time(o, 0);
}
