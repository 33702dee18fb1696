/* Faults at random moments, for tests/inject-faults, which has the same lists of names. */
#include "tests/scenarios/program.h"
#include "tests/trial/random.h"
#include "tests/worker/worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum phase { RUNNING, GROUPING, STARTING, LEAVING } phase;
typedef enum kind { KILL, STOP, MISMATCH, EARLY_EXIT, ABORT, LINK_CUT } kind;

typedef struct fault {
    member *self;
    kind kind;
    bool is_victim;
    double timeout;
    uint64_t state; /* random, and the same on all ranks */
} fault;

/* Sets off a kill or a stop within that many seconds. */
static void arm(fault *f, double seconds) {
    double share = 1e-6 * (double)(1 + random_below(&f->state, 1000000));
    if (f->is_victim && f->kind <= STOP) {
        signal_after(f->kind == KILL ? SIGKILL : SIGSTOP, 1e-6 + share * seconds);
    }
}

/* How many steps a program makes before the victim brings the fault about itself. */
static long steps_for(fault *f, size_t most) {
    bool by_victim = f->kind == MISMATCH || f->kind == EARLY_EXIT || f->kind == ABORT;
    return by_victim ? (long)random_below(&f->state, most) : 1L << 60;
}

static collshim_status finish(fault *f, collshim_status status) {
    collshim_group *world = f->self->world;
    uint64_t seed = random_next(&f->state);
    if (status == COLLSHIM_OK && f->is_victim && f->kind == EARLY_EXIT) {
        if (seed % 2) {
            trial_start(world, &(trial){.count = 100000, .completion = COMPLETION_WAIT});
        }
        exit(seed % 4 < 2 ? 0 : VICTIM_FAILED);
    }
    if (status == COLLSHIM_OK && f->is_victim && f->kind == ABORT) {
        CHECK_OK(collshim_group_abort(world, NULL));
    }
    bool differs = f->is_victim && f->kind == MISMATCH;
    while (status == COLLSHIM_OK) {
        status = trial_try(world, &(trial){.count = differs ? 1 + seed % 99999 * 2 : 100000});
    }
    return status;
}

static collshim_status run(fault *f) {
    arm(f, 0.3);
    long calls = steps_for(f, 300);
    return finish(f, program_run(f->self->world, random_next(&f->state), calls));
}

static collshim_status make_and_destroy_group(fault *f) {
    int ranks[64] = {0};
    random_permutation(&f->state, ranks, f->self->size);
    int count = 2 + (int)random_below(&f->state, (size_t)f->self->size - 1);
    bool is_used = random_below(&f->state, 2);
    collshim_group *group = NULL;
    collshim_status status = COLLSHIM_OK;
    for (int i = 0; i < count; i++) {
        if (ranks[i] == f->self->rank) {
            status = collshim_group_create(f->self->world, ranks, count, 0, &group);
        }
    }
    if (group && is_used) {
        status = trial_try(group, &(trial){.dtype = COLLSHIM_INT32, .count = 5});
    }
    return status == COLLSHIM_OK ? collshim_group_destroy(group) : status;
}

static collshim_status regroup(fault *f) {
    arm(f, 0.1);
    long steps = steps_for(f, 30);
    uint64_t afterwards = random_next(&f->state);
    collshim_status status = COLLSHIM_OK;
    /* The others do not stop where the victim does. */
    for (long i = 0; status == COLLSHIM_OK && (i < steps || !f->is_victim); i++) {
        status = make_and_destroy_group(f);
    }
    f->state = afterwards;
    return finish(f, status);
}

static collshim_status start_world(const fault *f, collshim_group **world) {
    return f->self->init(f->self, (collshim_config){sizeof(collshim_config), .timeout = f->timeout},
                         world);
}

/* A first try shows how long the step takes, so that the fault can fall inside it. */
static collshim_status start_or_leave(fault *f, phase when) {
    collshim_group *other = NULL;
    double times[3] = {seconds_now()};
    CHECK_OK(
        f->self->init(f->self, (collshim_config){.struct_size = sizeof(collshim_config)}, &other));
    times[1] = seconds_now();
    CHECK_OK(collshim_group_destroy(other));
    times[2] = seconds_now();
    if (when == LEAVING) {
        CHECK_OK(f->self->init(f->self, (collshim_config){.struct_size = sizeof(collshim_config)},
                               &other));
    }
    collshim_status status = collshim_barrier(f->self->world, NULL);
    CHECK_OK(collshim_group_set_timeout(f->self->world, f->timeout));
    arm(f, when == STARTING ? times[1] - times[0] : times[2] - times[1]);
    /* A slow rank may meet the fault in the barrier. If it then stayed away from the start, the
     * others would rightly name it, and not the victim. */
    bool goes_on = status == COLLSHIM_OK || when == STARTING;
    if (goes_on && !(f->is_victim && f->kind == EARLY_EXIT)) {
        status = when == STARTING ? start_world(f, &other) : collshim_group_destroy(other);
    }
    return finish(f, status);
}

/* fault:PHASE,KIND,SEED goes on until the fault ends it. */
static void random_fault(member *self) {
    phase when = (phase)scenario_argument(self, 0, RUNNING);
    fault f = {self, (kind)scenario_argument(self, 1, KILL),
               .state = (uint64_t)scenario_argument(self, 2, 1)};
    f.is_victim = random_below(&f.state, (size_t)self->size) == (size_t)self->rank;
    /* Only a rank that is silent, or that never comes to meet the others, may cost the timeout. */
    f.timeout = f.kind == STOP || f.kind == LINK_CUT || when == STARTING ? 3 : 100;
    check_usable(self->world);
    dprintf(STDOUT_FILENO, "rank %d is running%s, in process %d\n", self->rank,
            f.is_victim ? " as the victim" : "", (int)getpid());
    /* The fault comes only after all have said so, but a slow rank may meet it in this call. */
    CHECK_OK(collshim_group_set_timeout(self->world, when < STARTING ? f.timeout : 100));
    double start = seconds_now();
    collshim_status status = collshim_barrier(self->world, NULL);
    if (status == COLLSHIM_OK) {
        status = when == RUNNING    ? run(&f)
                 : when == GROUPING ? regroup(&f)
                                    : start_or_leave(&f, when);
    }
    report_and_exit(self, status, start);
}

const scenario random_fault_scenarios[] = {{"fault", random_fault}, {NULL, NULL}};
