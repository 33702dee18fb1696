/* Waits for a rank that has left, or is leaving. All need two ranks or more. */
#include "tests/scenarios/waits.h"

#include <stdio.h>
#include <unistd.h>

static void check_left(const member *self, waiting_call *wait, bool before_the_call) {
    collshim_group *group = doomed_copy(self);
    if (self->rank != 0) {
        sleep_for(before_the_call ? 0 : 0.1);
        CHECK_OK(collshim_group_destroy(group));
    }
    if (before_the_call) {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    if (self->rank == 0) {
        double start = seconds_now();
        CHECK_ERROR(wait(group, 60), COLLSHIM_ERROR_PEER_LOST, "ranks? [1-9].* (has|have) left");
        check_duration(start, 0, 2);
        check_stays_failed(group, COLLSHIM_ERROR_PEER_LOST);
        collshim_group_destroy(group);
    }
}

static void ranks_have_left(member *self) {
    waiting_call *const waits[] = {in_collective, in_polled_collective, in_recv, in_send};
    for (size_t i = 0; i < 2 * LENGTH(waits); i++) {
        check_left(self, waits[i / 2], i % 2);
    }
    check_usable(self->world);
}

/* Rank 1 is destroying a group whose collective rank 0 never comes to. */
static void check_closing(const member *self, waiting_call *wait, bool in_another_group) {
    collshim_group *group = doomed_copy(self);
    collshim_group *other = doomed_copy(self);
    double start = seconds_now();
    if (self->rank == 1) {
        collshim_request *request = NULL;
        CHECK_OK(collshim_barrier(group, &request));
        CHECK(!in_another_group || collshim_group_begin_destroy(other) == COLLSHIM_OK);
        CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_PEER_LOST, "rank");
        collshim_request_destroy(request);
    } else {
        CHECK_ERROR(wait(in_another_group ? other : group, 60), COLLSHIM_ERROR_PEER_LOST, RANK_1);
        dprintf(STDOUT_FILENO, "%s\n", collshim_last_error());
        collshim_group_destroy(group);
    }
    check_duration(start, 0, 3);
    collshim_group_destroy(other);
}

/* What was started before the destruction still finishes, however late the peer is. */
static void check_closing_finishes(const member *self) {
    static int32_t out[MIB];
    static int32_t in[MIB];
    collshim_group *group = copy_of(self->world);
    collshim_request *requests[3] = {0};
    out[MIB - 1] = 5 + self->rank;
    if (self->rank == 1) {
        CHECK_OK(collshim_send(group, out, MIB, COLLSHIM_INT32, 0, 0, &requests[0]));
        CHECK_OK(collshim_recv(group, in, MIB, COLLSHIM_INT32, 0, 0, NULL, &requests[1]));
        CHECK_OK(collshim_barrier(group, &requests[2]));
    } else {
        sleep_for(1.5);
        CHECK_OK(collshim_recv(group, in, MIB, COLLSHIM_INT32, 1, 0, NULL, NULL));
        CHECK_OK(collshim_send(group, out, MIB, COLLSHIM_INT32, 1, 0, NULL));
        CHECK_OK(collshim_barrier(group, NULL));
    }
    CHECK_OK(collshim_group_destroy(group));
    CHECK(in[MIB - 1] == 6 - self->rank);
    for (int i = 0; i < 3; i++) {
        collshim_request_destroy(requests[i]);
    }
}

/* Rank 1 breaks its promise after rank 0 has heard of it. */
static void check_call_after_closing(const member *self) {
    collshim_group *group = copy_of(self->world);
    collshim_group *other = doomed_copy(self);
    collshim_request *request = NULL;
    CHECK(self->rank == 0 || collshim_group_begin_destroy(other) == COLLSHIM_OK);
    sleep_for(self->rank == 0 ? 2 : 0);
    CHECK_OK(collshim_barrier(group, &request));
    CHECK_OK(collshim_group_destroy(group));
    collshim_request_destroy(request);
    if (self->rank == 0) {
        CHECK_ERROR(collshim_barrier(other, NULL), COLLSHIM_ERROR_PEER_LOST,
                    "Rank 1 had already begun to destroy");
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_group_destroy(other);
}

/* Two processes. */
static void rank_is_closing(member *self) {
    check_call_after_closing(self);
    check_closing(self, in_recv, false);
    check_closing(self, in_recv_from_anyone, false);
    check_closing(self, in_send, false);
    check_closing(self, in_new_group, false);
    check_closing(self, in_recv, true);
    check_closing(self, in_collective, true);
    check_closing_finishes(self);
    check_usable(self->world);
}

const scenario departure_scenarios[] = {
    {"ranks-have-left", ranks_have_left},
    {"rank-is-closing", rank_is_closing},
    {NULL, NULL},
};
