/* Eager groups, whose senders do not wait in small rooted calls. All need ranks on one node, and
 * two or more. */
#include "tests/scenarios/scenario.h"
#include "tests/trial/random.h"

#include <stdio.h>

enum { CALLS_AHEAD = 64, LARGEST = 4 * KIB };

static collshim_group *eager_copy(const member *self) {
    collshim_group *group = copy_of(self->world);
    CHECK(!info_of(group).eager);
    CHECK_OK(collshim_group_make_eager(group));
    CHECK(info_of(group).eager);
    CHECK_OK(collshim_barrier(self->world, NULL));
    return group;
}

/* The receivers only start once the senders have finished, which a wait would prevent. */
static void senders_go_ahead(member *self) {
    static const collshim_operation rooted[] = {COLLSHIM_OP_BROADCAST, COLLSHIM_OP_SCATTER,
                                                COLLSHIM_OP_GATHER, COLLSHIM_OP_REDUCE};
    for (size_t i = 0; i < LENGTH(rooted); i++) {
        collshim_group *group = eager_copy(self);
        trial call = {.operation = rooted[i], .dtype = COLLSHIM_INT8, .root = 1};
        bool sends = (self->rank == call.root) == (i < 2);
        size_t largest = LARGEST / (rooted[i] == COLLSHIM_OP_SCATTER ? (size_t)self->size - 1 : 1);
        if (!sends) {
            CHECK_OK(collshim_barrier(self->world, NULL));
        }
        for (call.seed = 0; call.seed < CALLS_AHEAD - 1; call.seed++) {
            call.count = largest >> call.seed % 14;
            trial_check(group, &call);
        }
        if (sends) {
            CHECK_OK(collshim_barrier(self->world, NULL));
        }
        CHECK_OK(collshim_group_destroy(group));
    }
}

/* Every kind of call, for many rounds of the mailboxes. */
static void eager_calls(member *self) {
    collshim_group *group = eager_copy(self);
    for (uint64_t seed = 0; seed < 600; seed++) {
        uint64_t state = seed;
        trial call = {.seed = seed,
                      .operation = random_below(&state, COLLSHIM_OP_BARRIER + 1),
                      .dtype = random_below(&state, COLLSHIM_FLOAT8_E5M2 + 1),
                      .redop = random_below(&state, COLLSHIM_PREMUL_SUM + 1),
                      .count = random_below(&state, (size_t)1 << random_below(&state, 13)),
                      .uneven = random_below(&state, 2),
                      .root = (int)random_below(&state, (size_t)self->size)};
        trial_make_meaningful(&call);
        trial_vary_locally(&call, self->rank);
        trial_check(group, &call);
        if (seed == 300) {
            CHECK_OK(collshim_group_make_eager(group));
        }
    }
    CHECK_OK(collshim_group_destroy(group));
}

typedef struct difference {
    trial odd; /* the last rank's call, which is then the root's unless it names another */
    trial usual;
} difference;

#define CALL(name, n, from)                                                                        \
    { .operation = COLLSHIM_OP_##name, .dtype = COLLSHIM_INT32, .count = (n), .root = (from) }

/* A call may succeed where a rank only sends, but its result is checked wherever it receives. */
static void check_difference(const member *self, const difference *calls, int before) {
    collshim_group *group = eager_copy(self);
    const trial harmless = CALL(BROADCAST, 1, self->size - 1);
    collshim_status status = COLLSHIM_OK;
    for (int made = 0; status == COLLSHIM_OK; made++) {
        CHECK_THAT(made <= before + CALLS_AHEAD, "the mismatch has not shown");
        status = trial_try(group, made != before                 ? &harmless
                                  : self->rank == self->size - 1 ? &calls->odd
                                                                 : &calls->usual);
    }
    char pattern[100];
    snprintf(pattern, sizeof pattern, "#%d differs between ranks: .*rank %d called %s\\(",
             before + 2, self->size - 1, collshim_operation_name(calls->odd.operation));
    CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, pattern);
    check_stays_failed(group, COLLSHIM_ERROR_MISMATCH);
    collshim_group_destroy(group);
}

static void eager_mismatches(member *self) {
    int last = self->size - 1;
    const difference differences[] = {
        {CALL(BROADCAST, 4, last), CALL(BROADCAST, 5, last)},
        {CALL(BROADCAST, 4, last), CALL(BROADCAST, 4, 0)}, /* the roots only send */
        {CALL(BROADCAST, 4, 0), CALL(BROADCAST, 4, last)}, /* nobody sends */
        {CALL(BROADCAST, 4, last), CALL(REDUCE, 4, last)},
        {CALL(GATHER, 4, last), CALL(SCATTER, 4, last)},
        {CALL(BROADCAST, 4, last), CALL(BROADCAST, 90000, last)},
        {CALL(BROADCAST, 90000, last), CALL(BROADCAST, 4, last)},
        {CALL(REDUCE, 4, 0), CALL(ALL_REDUCE, 4, 0)},
        {CALL(ALL_REDUCE, 4, 0), CALL(REDUCE, 4, last)},
        {CALL(ALL_TO_ALL_SINGLE, 4, 0), CALL(GATHER, 4, last)},
        {CALL(ALL_TO_ALL_SINGLE, 4, 0), CALL(ALL_TO_ALL_SINGLE, 5, 0)},
        {CALL(ALL_REDUCE, 4, 0), CALL(ALL_REDUCE, 5, 0)},
    };
    static const int befores[] = {0, 30, 31, 32, 63, 64, 95};
    for (size_t i = 0; i < LENGTH(differences); i++) {
        for (size_t j = i % 2; j < LENGTH(befores); j += 2) {
            check_difference(self, &differences[i], befores[j]);
        }
    }
}

/* Each rank takes itself for the root of the group's last call. */
static void eager_mismatch_at_the_end(member *self) {
    collshim_group *group = eager_copy(self);
    int32_t value = 0;
    CHECK_OK(collshim_broadcast(group, &value, 1, COLLSHIM_INT32, self->rank, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH,
                "#2 differs between ranks: .*broadcast");
}

/* The same, but rank 0 has found the mismatch and told the others before they destroy the group. */
static void eager_mismatch_found_by_a_peer(member *self) {
    for (int asks = 0; asks < 2; asks++) {
        collshim_group *group = eager_copy(self);
        int32_t value = 0;
        CHECK_OK(collshim_broadcast(group, &value, 1, COLLSHIM_INT32, self->rank, NULL));
        CHECK_OK(collshim_barrier(self->world, NULL));
        if (self->rank == 0) {
            CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH, "#2 differs");
        }
        catch_up_with(self, 0);
        if (self->rank != 0 && asks) { /* a program hears of it once */
            CHECK_ERROR(collshim_group_status(group), COLLSHIM_ERROR_MISMATCH, "#2 differs");
            CHECK_OK(collshim_group_destroy(group));
        } else if (self->rank != 0) {
            CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH, "#2 differs");
        }
    }
}

/* Two ranks. One sends once more than the other receives. Whichever leaves second finds that. */
static void eager_call_too_many(member *self) {
    int last = self->size - 1;
    for (int turn = 0; turn < 2; turn++) {
        collshim_group *group = eager_copy(self);
        int32_t value = 0;
        if (self->rank == last) {
            CHECK_OK(collshim_broadcast(group, &value, 1, COLLSHIM_INT32, last, NULL));
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
        bool leaves_first = (self->rank == last) == turn;
        if (leaves_first) {
            CHECK_OK(collshim_group_destroy(group));
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
        if (!leaves_first) {
            CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH,
                        turn ? "after collective #2, but rank . after #1"
                             : "after collective #1, but rank . after #2");
        }
    }
}

const scenario eager_scenarios[] = {
    {"senders-go-ahead", senders_go_ahead},
    {"eager-calls", eager_calls},
    {"eager-mismatches", eager_mismatches},
    {"eager-mismatch-at-the-end", eager_mismatch_at_the_end},
    {"eager-mismatch-found-by-a-peer", eager_mismatch_found_by_a_peer},
    {"eager-call-too-many", eager_call_too_many},
    {NULL, NULL}};
