#include "tests/scenarios/program.h"

#include "tests/scenarios/scenario.h"
#include "tests/support/reference.h"
#include "tests/trial/random.h"

#include <collshim/backend.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUPS = 4, WINDOW = 6 };

typedef struct program {
    collshim_group *groups[GROUPS]; /* the world first; NULL where this rank is no member */
    int sizes[GROUPS];
    trial_run *in_flight[WINDOW];
    uint64_t common; /* random states: all ranks draw alike from the first */
    uint64_t own;
    collshim_status status;
    char error[1000];
} program;

static void note(program *p, collshim_status status) {
    if (p->status == COLLSHIM_OK && status != COLLSHIM_OK) {
        p->status = status;
        snprintf(p->error, sizeof p->error, "%s", collshim_last_error());
    }
}

static void finish(program *p, size_t slot) {
    if (p->in_flight[slot]) {
        note(p, trial_finish(p->in_flight[slot], NULL));
        p->in_flight[slot] = NULL;
    }
}

static void drain(program *p) {
    for (size_t slot = 0; slot < WINDOW; slot++) {
        finish(p, slot);
    }
}

static void replace_subgroup(program *p) {
    size_t g = 1 + random_below(&p->common, GROUPS - 1);
    int *ranks = allocate((size_t)p->sizes[0], sizeof *ranks);
    random_permutation(&p->common, ranks, p->sizes[0]);
    p->sizes[g] = 1 + (int)random_below(&p->common, (size_t)p->sizes[0]);
    drain(p); /* destroying would cancel a receive that is in flight */
    note(p, collshim_group_destroy(p->groups[g]));
    p->groups[g] = NULL;
    for (int i = 0; i < p->sizes[g] && p->status == COLLSHIM_OK; i++) {
        if (ranks[i] == collshim_group_rank(p->groups[0])) {
            note(p, collshim_group_create(p->groups[0], ranks, p->sizes[g], 0, &p->groups[g]));
        }
    }
    free(ranks);
}

static trial draw_trial(uint64_t *state, int size) {
    trial call = {.seed = random_next(state)};
    call.operation = random_below(state, COLLSHIM_OP_SEND + 1);
    call.dtype = random_below(state, DTYPES);
    call.redop = random_below(state, REDOPS);
    trial_make_meaningful(&call);
    size_t scale = random_below(state, random_below(state, 30) ? 11 : 21);
    call.count = random_below(state, (size_t)2 << scale) / reference_size(call.dtype);
    call.count /= size > 8 ? (size_t)size / 8 : 1;
    call.extra_tensors = random_below(state, 4) ? 0 : random_below(state, 4);
    call.uneven = random_below(state, 2);
    call.inexact = random_below(state, 4) == 0;
    call.root = (int)random_below(state, (size_t)size);
    return call;
}

static void make_call(program *p) {
    size_t g = random_below(&p->common, GROUPS);
    g = p->sizes[g] ? g : 0;
    trial call = draw_trial(&p->common, p->sizes[g]);
    if (random_below(&p->own, 200) == 0) {
        sleep_for(1e-6 * (double)random_below(&p->own, 3000));
    }
    if (p->groups[g]) {
        size_t slot = random_below(&p->own, WINDOW);
        finish(p, slot);
        trial_vary_locally(&call, collshim_group_rank(p->groups[g]));
        p->in_flight[slot] = trial_start(p->groups[g], &call);
        /* Going on in other groups could cost a timeout in each. */
        note(p, collshim_group_status(p->groups[g]));
    }
}

collshim_status program_run(collshim_group *world, uint64_t seed, long calls) {
    program p = {.groups = {world}, .sizes = {collshim_group_size(world)}, .common = seed};
    p.own = random_mix(seed, (uint64_t)collshim_group_rank(world) + 1);
    for (long i = 0; i < calls && p.status == COLLSHIM_OK; i++) {
        if (random_below(&p.common, 40) == 0) {
            replace_subgroup(&p);
        }
        make_call(&p);
    }
    if (p.status != COLLSHIM_OK) {
        /* Peers may be waiting for calls that this rank will now never make. */
        for (size_t g = 0; g < GROUPS; g++) {
            CHECK_OK(p.groups[g] ? collshim_group_abort(p.groups[g], p.error) : COLLSHIM_OK);
        }
    }
    drain(&p);
    for (size_t g = 1; g < GROUPS; g++) {
        note(&p, collshim_group_destroy(p.groups[g]));
    }
    return p.status == COLLSHIM_OK ? COLLSHIM_OK : collshim_set_error(p.status, p.error);
}

/* random[:CALLS,SEED] */
static void random_program(member *self) {
    uint64_t seed = (uint64_t)scenario_argument(self, 1, self->size);
    CHECK_OK(program_run(self->world, seed, scenario_argument(self, 0, 1000)));
}

const scenario program_scenarios[] = {{"random", random_program}, {NULL, NULL}};
