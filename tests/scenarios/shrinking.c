/* Going on after a failure in which no process ends. */
#include "tests/scenarios/program.h"
#include "tests/scenarios/scenario.h"

static collshim_group *shrink(collshim_group *group, double timeout, collshim_shrink_info *info) {
    collshim_group *survivors = NULL;
    *info = (collshim_shrink_info){.struct_size = sizeof *info};
    CHECK_OK(collshim_group_shrink(group, timeout, false, info, &survivors));
    return survivors;
}

static void use_and_destroy(collshim_group *group) {
    CHECK_OK(program_run(group, 7, 40));
    CHECK_OK(collshim_group_destroy(group));
}

static void after_a_mismatch(member *self) {
    collshim_group *group = doomed_copy(self);
    for (int round = 0; round < 3; round++) {
        CHECK_ERROR(trial_try(group, &(trial){.count = self->rank == 1 ? 5 : 4}),
                    COLLSHIM_ERROR_MISMATCH, "differs");
        collshim_shrink_info info;
        collshim_group *survivors = shrink(group, 0, &info);
        CHECK(info.lost_count == 0 && info.completed_on_all == 1 && info.completed_here == 1);
        CHECK(collshim_group_rank(survivors) == self->rank);
        CHECK(collshim_group_size(survivors) == self->size);
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_MISMATCH, "differs");
        collshim_group *again;
        CHECK_ERROR(collshim_group_shrink(group, 0, false, NULL, &again), COLLSHIM_ERROR_ARGUMENT,
                    "already shrunk");
        collshim_group_destroy(group);
        group = survivors;
        CHECK_OK(collshim_barrier(group, NULL));
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    use_and_destroy(group);
}

static void after_numbering_restarts(member *self) {
    collshim_group *group = doomed_copy(self);
    collshim_request *pending;
    if (self->rank == 0) {
        CHECK_OK(collshim_barrier(group, &pending));
        CHECK_ERROR(collshim_group_restart_numbering(group), COLLSHIM_ERROR_ARGUMENT, "is pending");
        CHECK_ERROR(collshim_group_signature(group, &(uint64_t){0}), COLLSHIM_ERROR_ARGUMENT,
                    "is pending");
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank != 0) {
        CHECK_OK(collshim_barrier(group, &pending));
    }
    CHECK_OK(collshim_request_wait(pending, 0));
    collshim_request_destroy(pending);
    CHECK_OK(collshim_group_restart_numbering(group));
    CHECK_OK(collshim_barrier(group, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_ERROR(trial_try(group, &(trial){.count = self->rank == 1 ? 5 : 4}),
                COLLSHIM_ERROR_MISMATCH, "^collective #2 differs");
    collshim_shrink_info info;
    collshim_group *survivors = shrink(group, 0, &info);
    CHECK(info.completed_on_all == 1 && info.completed_here == 1);
    collshim_group_destroy(group);
    CHECK_OK(collshim_group_destroy(survivors));
}

/* The rank that the others timed out on comes to the shrink, and is waited for. */
static void after_a_timeout(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        while (collshim_group_status(group) == COLLSHIM_OK) {
            sleep_for(0.01);
        }
        sleep_for(0.3);
    } else {
        CHECK_ERROR(collshim_monitored_barrier(group, 0.1), COLLSHIM_ERROR_TIMEOUT, "rank 0");
    }
    collshim_shrink_info info;
    collshim_group *survivors = shrink(group, 0, &info);
    CHECK(info.lost_count == 0 && info.completed_on_all == 1);
    use_and_destroy(survivors);
    collshim_group_destroy(group);
}

/* Rank 0 is alive, so it votes, and one rank of two can go on. */
static void without_a_late_rank(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank > 0) {
        collshim_shrink_info info;
        collshim_group *survivors = shrink(group, 2, &info);
        CHECK(info.lost_count == 1 && info.lost[0] == 0);
        CHECK(collshim_group_rank(survivors) == self->rank - 1);
        use_and_destroy(survivors);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 0) {
        collshim_group *none = group;
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_ABORTED, "is shrinking");
        CHECK_ERROR(collshim_group_shrink(group, 0, true, NULL, &none), COLLSHIM_ERROR_LEFT_OUT,
                    "rank 0 was left out.*did not call in time.*went on with ranks? 1");
        CHECK(!none);
    }
    collshim_group_destroy(group);
}

/* A rank that has said goodbye cannot go on, so a single one that is left may. */
static void after_all_others_left(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == self->size - 1) {
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_PEER_LOST, "left");
        collshim_shrink_info info;
        collshim_group *survivors = shrink(group, 0, &info);
        CHECK(info.lost_count == self->size - 1 && collshim_group_size(survivors) == 1);
        use_and_destroy(survivors);
    }
    collshim_group_destroy(group);
    CHECK_OK(collshim_barrier(self->world, NULL));
}

/* Rank 2 says nothing for the whole shrink, but only because it has left that group. */
static void messages_after_a_slow_shrink(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank < 2) {
        collshim_shrink_info info;
        sleep_for(self->rank * 1.2);
        use_and_destroy(shrink(group, 2, &info));
    }
    collshim_group_destroy(group);
    for (int i = 0, got; i < 50; i++) {
        CHECK_OK(self->rank ? COLLSHIM_OK
                            : collshim_send(self->world, &i, 1, COLLSHIM_INT32, 2, 0, NULL));
        if (self->rank == 2) {
            CHECK_OK(collshim_recv(self->world, &got, 1, COLLSHIM_INT32, 0, 0, NULL, NULL));
            CHECK(got == i);
        }
    }
    check_usable(self->world);
}

/* On one node, an eager root finishes calls that the others never begin. */
static void with_a_rank_ahead(member *self) {
    collshim_group *group = doomed_copy(self);
    CHECK_OK(collshim_group_make_eager(group));
    for (int i = 0; self->rank == 0 && i < 3; i++) {
        CHECK_OK(collshim_broadcast(group, &i, 1, COLLSHIM_INT32, 0, NULL));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_shrink_info info;
    collshim_group *survivors = shrink(group, 0, &info);
    CHECK(info.completed_on_all == 2 && info.completed_here == (self->rank ? 2 : 5));
    use_and_destroy(survivors);
    collshim_group_destroy(group);
}

static void with_calls_pending(member *self) {
    collshim_group *group = doomed_copy(self);
    collshim_request *requests[2] = {NULL, NULL};
    if (self->rank == 0) {
        CHECK_OK(collshim_barrier(group, &requests[0]));
        CHECK_OK(collshim_recv(group, NULL, 0, COLLSHIM_INT8, 1, 0, NULL, &requests[1]));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_shrink_info info;
    collshim_group *survivors = shrink(group, 0, &info);
    CHECK(info.completed_here == 1);
    for (int i = 0; i < 2 && requests[i]; i++) {
        CHECK_ERROR(collshim_request_wait(requests[i], 0), COLLSHIM_ERROR_ABORTED, "is shrinking");
        collshim_request_destroy(requests[i]);
    }
    use_and_destroy(survivors);
    collshim_group_destroy(group);
}

static void with_bad_arguments(member *self) {
    collshim_group *world = self->world;
    collshim_group *made;
    collshim_status refused = COLLSHIM_ERROR_ARGUMENT;
    CHECK_ERROR(collshim_group_shrink(NULL, 0, false, NULL, &made), refused, "NULL");
    CHECK_ERROR(collshim_group_shrink(world, 0, false, NULL, NULL), refused, "`survivors`");
    CHECK_ERROR(collshim_group_shrink(world, -1, false, NULL, &made), refused, "timeout is -1");
    CHECK_ERROR(collshim_group_shrink(world, 0, false, &(collshim_shrink_info){0}, &made), refused,
                "struct_size");
    CHECK_ERROR(collshim_group_salvage(world, &self->size, 1, 0, &made), refused,
                "group_salvage: there is no rank");
    check_usable(world);
}

static void salvage(member *self) {
    collshim_group *group = doomed_copy(self);
    collshim_group *pair;
    int ranks[] = {self->size - 1, 0};
    CHECK_OK(collshim_group_abort(group, NULL));
    if (self->rank == ranks[0] || self->rank == ranks[1]) {
        CHECK_ERROR(collshim_group_create(group, ranks, 2, 0, &pair), COLLSHIM_ERROR_ABORTED, NULL);
        CHECK_OK(collshim_group_salvage(group, ranks, 2, 0, &pair));
        CHECK(collshim_group_rank(pair) == (self->rank == 0));
        use_and_destroy(pair);
    }
    if (self->rank == 0) {
        CHECK_ERROR(collshim_group_salvage(self->world, ranks, 2, 0.1, &pair),
                    COLLSHIM_ERROR_TIMEOUT, "group_salvage timed out.*did not join");
    }
    check_usable(self->world);
    collshim_group_destroy(group);
}

const scenario shrink_scenarios[] = {{"shrink-after-mismatch", after_a_mismatch},
                                     {"shrink-after-numbering-restarts", after_numbering_restarts},
                                     {"shrink-after-timeout", after_a_timeout},
                                     {"shrink-without-late-rank", without_a_late_rank},
                                     {"shrink-after-others-left", after_all_others_left},
                                     {"shrink-with-rank-ahead", with_a_rank_ahead},
                                     {"shrink-with-calls-pending", with_calls_pending},
                                     {"shrink-with-bad-arguments", with_bad_arguments},
                                     {"messages-after-a-slow-shrink", messages_after_a_slow_shrink},
                                     {"salvage", salvage},
                                     {NULL, NULL}};
