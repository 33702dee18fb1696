/* Every rank learns the first cause of a failure, also while groups are made and left. Most of
 * these are races, so they take a number of rounds as their argument. They need three ranks or
 * more. */
#include "tests/scenarios/scenario.h"

#include <collshim/backend.h>
#include <stdlib.h>
#include <string.h>

static collshim_status regroup_until_error(collshim_group *parent) {
    collshim_status status = COLLSHIM_OK;
    for (int round = 0; status == COLLSHIM_OK; round++) {
        collshim_group *pair = NULL;
        status = collshim_group_create(parent, (int[]){0, 1}, 2, 0, &pair);
        if (status == COLLSHIM_OK && round % 2) {
            status = collshim_barrier(pair, NULL);
        }
        char *error = strdup(collshim_last_error());
        collshim_group_destroy(pair);
        collshim_set_error(status, error);
        free(error);
    }
    return status;
}

static void abort_while_regrouping(member *self) {
    for (long round = 0; round < scenario_argument(self, 0, 50); round++) {
        collshim_group *parent = doomed_copy(self);
        double start = seconds_now();
        if (self->rank < 2) {
            CHECK_ERROR(regroup_until_error(parent), COLLSHIM_ERROR_ABORTED,
                        "rank 2 aborted.*enough");
        } else if (self->rank == 2) {
            sleep_for(1e-4 * (double)(round % 30));
            CHECK_OK(collshim_group_abort(parent, "enough"));
        }
        check_duration(start, 0, 1);
        CHECK_OK(collshim_barrier(self->world, NULL));
        collshim_group_destroy(parent);
    }
}

static collshim_status pass_round(const member *self, collshim_group *ring) {
    char token = 0;
    collshim_status status =
        collshim_send(ring, &token, 1, COLLSHIM_INT8, (self->rank + 1) % self->size, 0, NULL);
    int previous = (self->rank + self->size - 1) % self->size;
    return status ? status : collshim_recv(ring, &token, 1, COLLSHIM_INT8, previous, 0, NULL, NULL);
}

static void abort_in_a_ring(member *self) {
    for (long round = 0; round < scenario_argument(self, 0, 200); round++) {
        collshim_group *ring = doomed_copy(self);
        collshim_status status = COLLSHIM_OK;
        for (long turn = 0; status == COLLSHIM_OK; turn++) {
            if (self->rank == 0 && turn == round % 7) {
                CHECK_OK(collshim_group_abort(ring, "enough"));
            }
            status = pass_round(self, ring);
        }
        CHECK_ERROR(status, COLLSHIM_ERROR_ABORTED, "rank 0 aborted.*enough");
        collshim_group_destroy(ring);
    }
}

/* Each rank shares a group with the next alone, and leaves it because the one before has left. */
static void cause_passes_from_group_to_group(member *self) {
    collshim_group *before = NULL;
    collshim_group *after = NULL;
    if (self->rank > 0) {
        CHECK_OK(
            collshim_group_create(self->world, (int[]){self->rank - 1, self->rank}, 2, 0, &before));
    }
    if (self->rank < self->size - 1) {
        CHECK_OK(
            collshim_group_create(self->world, (int[]){self->rank, self->rank + 1}, 2, 0, &after));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 0) {
        CHECK_OK(collshim_group_abort(after, "the disk is full"));
    } else {
        CHECK_ERROR(collshim_barrier(before, NULL),
                    self->rank == 1 ? COLLSHIM_ERROR_ABORTED : COLLSHIM_ERROR_PEER_LOST,
                    self->rank == 1 ? "disk is full"
                                    : "\\(world rank [1-9]\\) has left.*The first error was: rank "
                                      "0 aborted the group: the disk is full");
    }
    collshim_group_destroy(before);
    collshim_group_destroy(after);

    /* An error that the job has since got over is no cause. */
    collshim_group *later = doomed_copy(self);
    if (self->rank == 0) {
        CHECK_ERROR(collshim_barrier(later, NULL), COLLSHIM_ERROR_PEER_LOST, "left");
        CHECK(!strstr(collshim_last_error(), "disk"));
    }
    collshim_group_destroy(later);
}

/* The others come before rank 1, and then after it. */
static void one_rank_at_the_limit_of_groups(member *self) {
    collshim_group *groups[COLLSHIM_MAX_GROUPS] = {0};
    for (int i = 1; i < COLLSHIM_MAX_GROUPS && self->rank == 1; i++) {
        CHECK_OK(collshim_group_create(self->world, &self->rank, 1, 0, &groups[i]));
    }
    for (int turn = 0; turn < 4 && self->rank < 3; turn++) {
        sleep_for(turn % 3 == self->rank ? 0.05 : 0);
        double start = seconds_now();
        CHECK_ERROR(collshim_group_create(self->world, (int[]){2, 1, 0}, 3, 0, &groups[0]),
                    COLLSHIM_ERROR_LIMIT, "rank 1.*4096 groups");
        check_duration(start, 0, 1);
    }
    CHECK_OK(collshim_group_destroy(groups[1]));
    if (self->rank < 3) {
        CHECK_OK(collshim_group_create(self->world, (int[]){2, 1, 0}, 3, 0, &groups[0]));
        check_usable(groups[0]);
        CHECK_OK(collshim_group_destroy(groups[0]));
    }
    check_usable(self->world);
    for (int i = 2; i < COLLSHIM_MAX_GROUPS; i++) {
        CHECK_OK(collshim_group_destroy(groups[i]));
    }
}

static void long_reason(member *self) {
    static const char euro[] = "\xe2\x82\xac";
    char reason[2 + 3000] = "xx";
    for (size_t at = 2; at + sizeof euro <= sizeof reason; at += strlen(euro)) {
        memcpy(reason + at, euro, sizeof euro);
    }
    for (int shift = 0; shift < 3; shift++) {
        collshim_group *group = doomed_copy(self);
        CHECK(self->rank != 0 || collshim_group_abort(group, reason + shift) == COLLSHIM_OK);
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_ABORTED, "\\.\\.\\.$");
        const char *rest = strstr(collshim_last_error(), euro);
        while (rest && strncmp(rest, euro, strlen(euro)) == 0) {
            rest += strlen(euro);
        }
        CHECK_THAT(rest && !rest[strspn(rest, ".")], "a character was cut");
        collshim_group_destroy(group);
    }
}

const scenario cause_scenarios[] = {
    {"abort-while-regrouping", abort_while_regrouping},
    {"abort-in-a-ring", abort_in_a_ring},
    {"cause-passes-on", cause_passes_from_group_to_group},
    {"one-at-the-limit", one_rank_at_the_limit_of_groups},
    {"long-reason", long_reason},
    {NULL, NULL},
};
