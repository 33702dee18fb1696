/* One member fails a new group while others are still making it. */
#include "tests/scenarios/scenario.h"

#include <pthread.h>
#include <stdatomic.h>

static void abort_at_once(member *self) {
    for (int round = 0; round < scenario_argument(self, 0, 20); round++) {
        collshim_group *group = copy_of(self->world);
        if (self->rank == round % self->size) {
            CHECK_OK(collshim_group_abort(group, "enough"));
        }
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_ABORTED, "enough");
        collshim_group_destroy(group);
    }
    check_usable(self->world);
}

/* ---- With a slow member ---------------------------------------------------------------------- */

/* Three processes on a node. The leader waits to give its memory to the slow one. */
enum { LEADER, FAST, SLOW };

static atomic_bool is_stalled;
static atomic_bool is_released;

static bool stall(void) {
    for (is_stalled = true; !is_released;) {
        sleep_for(0.01);
    }
    return false;
}

static void *await_release(void *world) {
    while (!is_stalled) {
        sleep_for(0.01);
    }
    CHECK_OK(collshim_barrier(world, NULL));
    CHECK_OK(collshim_recv(world, NULL, 0, COLLSHIM_INT32, COLLSHIM_ANY_SOURCE, 0, NULL, NULL));
    is_released = true;
    return NULL;
}

static void release_slow_member(const member *self) {
    CHECK_OK(collshim_send(self->world, NULL, 0, COLLSHIM_INT32, SLOW, 0, NULL));
}

/* The slow member stalls after it has greeted the others. */
static collshim_status create_slowly(const member *self, collshim_group *parent,
                                     collshim_group **group) {
    pthread_t thread = {0};
    if (self->rank == SLOW) {
        is_stalled = is_released = false;
        collshim_set_interrupt_check(stall);
        CHECK(pthread_create(&thread, NULL, await_release, self->world) == 0);
    } else {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    collshim_status status =
        collshim_group_create(parent, (int[]){LEADER, FAST, SLOW}, 3, 60, group);
    collshim_set_interrupt_check(NULL);
    CHECK(self->rank != SLOW || pthread_join(thread, NULL) == 0);
    return status;
}

/* Returns the group, which has failed with `status` on all members. */
static collshim_group *fail_early(const member *self, collshim_status status, bool leaves) {
    collshim_group *group = NULL;
    CHECK_OK(create_slowly(self, self->world, &group));
    if (self->rank == FAST) {
        CHECK_OK(status == COLLSHIM_ERROR_ABORTED ? collshim_group_abort(group, NULL)
                                                  : collshim_group_set_timeout(group, 0.1));
    }
    CHECK_ERROR(collshim_barrier(group, NULL), status, "rank 1");
    if (self->rank == FAST) {
        if (leaves) {
            collshim_group_destroy(group);
            group = NULL;
        }
        sleep_for(0.1); /* for the leader to hear of it */
        release_slow_member(self);
    }
    return group;
}

static void slow_member(member *self) {
    collshim_group_destroy(fail_early(self, COLLSHIM_ERROR_ABORTED, true));
    collshim_group_destroy(fail_early(self, COLLSHIM_ERROR_TIMEOUT, true));

    collshim_group *group = fail_early(self, COLLSHIM_ERROR_ABORTED, false);
    collshim_group *survivors = NULL;
    CHECK_OK(collshim_group_shrink(group, 0, false, NULL, &survivors));
    CHECK(collshim_group_size(survivors) == 3);
    check_usable(survivors);
    CHECK_OK(collshim_group_destroy(survivors));
    collshim_group_destroy(group);
    check_usable(self->world);
}

/* The abort must still end the leader's wait, long before its timeout. */
static void check_stuck_member(const member *self, bool parent_fails_next) {
    collshim_group *parent = doomed_copy(self);
    collshim_group *group = NULL;
    double start = seconds_now();
    collshim_status status = create_slowly(self, parent, &group);
    if (self->rank == FAST) {
        CHECK_OK(status);
        CHECK_OK(collshim_group_abort(group, "enough"));
        CHECK_OK(parent_fails_next ? collshim_group_abort(parent, "later") : COLLSHIM_OK);
    } else {
        CHECK_ERROR(status, COLLSHIM_ERROR_ABORTED, "rank 1 aborted the group: enough");
    }
    check_duration(start, 0, 5);
    if (self->rank == LEADER) {
        release_slow_member(self);
    }
    collshim_group_destroy(group);
    check_usable(parent_fails_next ? self->world : parent);
    collshim_group_destroy(parent);
}

static void stuck_member(member *self) {
    check_stuck_member(self, false);
    check_stuck_member(self, true);
}

const scenario forming_scenarios[] = {
    {"abort-at-once", abort_at_once},
    {"slow-member", slow_member},
    {"stuck-member", stuck_member},
    {NULL, NULL},
};
