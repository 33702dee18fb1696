/* Puts each fault, and each pair of faults, at exact steps of a shrink. */
#include "tests/simulator/ballots.h"
#include "tests/simulator/simulator.h"
#include "tests/trial/random.h"

#include <stdio.h>

typedef struct search {
    size_t one_in; /* of the pairs */
    uint64_t state;
    long runs;
} search;

static bool splits_a_node(const setup *given, unsigned side) {
    for (int rank = 1; rank < given->size; rank++) {
        if (rank % given->per_node && (side >> rank ^ side >> (rank - 1)) & 1) {
            return true;
        }
    }
    return false;
}

/* A fault that spares the ranks of the step before could as well have come a step sooner. */
static bool is_new(const setup *given, fault chosen, unsigned actors) {
    int count = __builtin_popcount(chosen.ranks);
    if (chosen.kind < LASTING_CUT) {
        return count == 1 && chosen.ranks & actors;
    }
    if (chosen.kind == CUT_OF_A_PAIR) {
        int first = __builtin_ctz(chosen.ranks);
        int second = 31 - __builtin_clz(chosen.ranks);
        return count == 2 && first / given->per_node != second / given->per_node &&
               ((chosen.ranks & actors) == actors || (chosen.ranks & actors) == chosen.ranks);
    }
    bool crosses = __builtin_popcount(actors) == 1 ||
                   (chosen.ranks & actors && (chosen.ranks & actors) != actors);
    return !(chosen.ranks & 1) && !splits_a_node(given, chosen.ranks) && crosses;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each fault
static void explore(search *self, setup given) {
    history seen;
    run_ballots(&given, &seen);
    self->runs++;
    if (given.fault_count == LENGTH(given.faults)) {
        return;
    }
    unsigned all = (1U << given.size) - 1;
    int first = given.fault_count ? given.faults[0].before_step : 0;
    fault *next = &given.faults[given.fault_count++];
    for (next->before_step = first; next->before_step < seen.steps; next->before_step++) {
        unsigned actors = next->before_step == first ? all : seen.actors[next->before_step - 1];
        for (next->kind = 0; next->kind < FAULT_KINDS; next->kind++) {
            for (next->ranks = 1; next->ranks <= all; next->ranks++) {
                if (is_new(&given, *next, actors) &&
                    (given.fault_count == 1 || !random_below(&self->state, self->one_in))) {
                    explore(self, given);
                }
            }
        }
    }
}

/* shrink-faults:RANKS[,ONE_IN] tries that share of the pairs. The ranks are on one node, on two,
 * and on one each. All call shrink, or all but the first. */
static void shrink_faults(member *self) {
    int size = (int)scenario_argument(self, 0, MOST_VOTERS);
    CHECK(self->size == 1 && size >= 2 && size <= MOST_VOTERS);
    search state = {.one_in = (size_t)scenario_argument(self, 1, 1)};
    for (int per_node = size;; per_node = per_node == size ? (size + 1) / 2 : 1) {
        explore(&state, (setup){size, per_node, .late = 0});
        explore(&state, (setup){size, per_node, .late = 1});
        if (per_node == 1) {
            break;
        }
    }
    printf("%ld runs on %d ranks\n", state.runs, size);
}

/* Rank 2 is held up inside group_create while the others shrink that group, and say goodbye. */
static void shrink_while_one_forms(member *self) {
    pthread_barrier_t *all_threads = ((simulated_rank *)self)->all_threads;
    before_sharing = self->rank == 2 ? all_threads : NULL;
    collshim_group *group = copy_of(self->world);
    if (self->rank != 2) {
        pthread_barrier_wait(all_threads); /* a shrink any sooner would fail a rank's create */
    }
    collshim_group *survivors;
    collshim_status status = collshim_group_shrink(group, 1, false, NULL, &survivors);
    collshim_group_destroy(group);
    if (self->rank == 2) {
        CHECK_ERROR(status, COLLSHIM_ERROR_LEFT_OUT, "went on with ranks 0-1");
        return;
    }
    CHECK_OK(status);
    CHECK(collshim_group_size(survivors) == 2);
    check_usable(survivors);
    CHECK_OK(collshim_group_destroy(survivors));
    sleep_for(0.1); /* lets the goodbye arrive */
    pthread_barrier_wait(all_threads);
}

const scenario shrink_fault_scenarios[] = {{"shrink-while-one-forms", shrink_while_one_forms},
                                           {"shrink-faults", shrink_faults},
                                           {NULL, NULL}};
