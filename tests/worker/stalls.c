/* Jobs that stand still, for `collshim status`. Once they do, rank 0 runs $WHILE_STALLED in a
 * shell, and the job then ends in good order. */
#include "tests/worker/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct observer {
    pthread_t thread;
    collshim_group *groups[2]; /* to abort afterwards */
    int stopped;               /* a process to wake, or 0 */
} observer;

static void *observe(void *argument) {
    const observer *self = argument;
    sleep_for(1.5);
    // NOLINTNEXTLINE(cert-env33-c): the test's own command
    CHECK(system(getenv("WHILE_STALLED")) == 0);
    CHECK(!self->stopped || kill(self->stopped, SIGCONT) == 0);
    for (int i = 0; i < 2 && self->groups[i]; i++) {
        CHECK_OK(collshim_group_abort(self->groups[i], NULL));
    }
    return NULL;
}

static void begin(const member *self, observer *its) {
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK(self->rank || pthread_create(&its->thread, NULL, observe, its) == 0);
}

static void end(const member *self, const observer *its) {
    CHECK(self->rank || pthread_join(its->thread, NULL) == 0);
    check_usable(self->world);
}

/* Rank 1 waits for the last rank, which sleeps, and all others wait for those two. */
static void one_sleeps(member *self) {
    observer its = {.groups = {copy_of(self->world)}};
    int last = self->size - 1;
    begin(self, &its);
    if (self->rank == last) {
        while (collshim_group_status(its.groups[0]) == COLLSHIM_OK) {
            sleep_for(0.01);
        }
    } else {
        CHECK_ERROR(self->rank == 1
                        ? collshim_recv(its.groups[0], NULL, 0, COLLSHIM_INT8, last, 7, NULL, NULL)
                        : collshim_barrier(its.groups[0], NULL),
                    COLLSHIM_ERROR_ABORTED, NULL);
    }
    end(self, &its);
    collshim_group_destroy(its.groups[0]);
}

/* one-is-stopped:RANK. The call that it held up then completes. */
static void one_is_stopped(member *self) {
    int victim = (int)scenario_argument(self, 0, 1);
    observer its = {.stopped = getpid()};
    CHECK_OK(collshim_broadcast(self->world, &its.stopped, 1, COLLSHIM_INT32, victim, NULL));
    begin(self, &its);
    if (self->rank == victim) {
        sleep_for(0.2); /* lets its last messages leave */
        raise(SIGSTOP);
    }
    check_usable(self->world);
    end(self, &its);
}

/* Ranks 0 and 1 take two groups in opposite orders. The others wait for them in the world. */
static void groups_wait_for_each_other(member *self) {
    observer its = {0};
    for (int i = 0; self->rank < 2 && i < 2; i++) {
        CHECK_OK(collshim_group_create(self->world, (int[]){0, 1}, 2, 0, &its.groups[i]));
    }
    begin(self, &its);
    if (self->rank < 2) {
        CHECK_ERROR(collshim_barrier(its.groups[self->rank], NULL), COLLSHIM_ERROR_ABORTED, NULL);
    }
    end(self, &its);
    collshim_group_destroy(its.groups[0]);
    collshim_group_destroy(its.groups[1]);
}

/* Ranks 0 and 1 wait for any rank, and the others for rank 0, but for the last, which is computing.
 */
static void manager_waits(member *self) {
    observer its = {.groups = {copy_of(self->world)}};
    begin(self, &its);
    if (self->rank < self->size - 1) {
        CHECK_ERROR(collshim_recv(its.groups[0], NULL, 0, COLLSHIM_INT8,
                                  self->rank > 1 ? 0 : COLLSHIM_ANY_SOURCE, 0, NULL, NULL),
                    COLLSHIM_ERROR_ABORTED, NULL);
    }
    while (collshim_group_status(its.groups[0]) == COLLSHIM_OK) {
        sleep_for(0.01);
    }
    end(self, &its);
    collshim_group_destroy(its.groups[0]);
}

static void keeps_working(member *self) {
    observer its = {.groups = {copy_of(self->world)}};
    begin(self, &its);
    while (trial_try(its.groups[0], &(trial){.dtype = COLLSHIM_INT32, .count = 1000}) ==
           COLLSHIM_OK) {
    }
    CHECK_ERROR(collshim_group_status(its.groups[0]), COLLSHIM_ERROR_ABORTED, "rank 0 aborted");
    end(self, &its);
    collshim_group_destroy(its.groups[0]);
}

const scenario stall_scenarios[] = {{"one-sleeps", one_sleeps},
                                    {"one-is-stopped", one_is_stopped},
                                    {"groups-wait-for-each-other", groups_wait_for_each_other},
                                    {"manager-waits", manager_waits},
                                    {"keeps-working", keeps_working},
                                    {NULL, NULL}};
