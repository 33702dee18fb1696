/* Ranks that are late or absent. All need two ranks or more. */
#include "tests/scenarios/waits.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The first rank to time out fails the group for all, so only rank 0 has the short timeout. */
static void check_timeout(const member *self, waiting_call *wait, double timeout) {
    collshim_group *group = doomed_copy(self);
    if (self->rank != 1) {
        double start = seconds_now();
        CHECK_ERROR(wait(group, self->rank == 0 ? timeout : 60), COLLSHIM_ERROR_TIMEOUT, RANK_1);
        check_duration(start, self->rank == 0 ? 0.95 * timeout : 0, timeout + 1);
        dprintf(STDOUT_FILENO, "rank %d after %.2f s: %s\n", self->rank, seconds_now() - start,
                collshim_last_error());
        check_stays_failed(group, COLLSHIM_ERROR_TIMEOUT);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        /* The news may still be on its way, in which case the next call has it. */
        collshim_status status = trial_try(group, &small_call);
        status = status == COLLSHIM_OK ? trial_try(group, &small_call) : status;
        CHECK_ERROR(status, COLLSHIM_ERROR_TIMEOUT, "timed out");
    }
    collshim_group_destroy(group);
}

static void timeouts(member *self) {
    check_timeout(self, in_collective, 2);
    check_timeout(self, in_polled_collective, 0.3);
    check_timeout(self, in_request, 0.3);
    check_timeout(self, in_recv, 0.3);
    check_timeout(self, in_send, 0.3);
    check_usable(self->world);
}

/* Every rank but 0 is absent. */
static void monitored_barrier(member *self) {
    CHECK_OK(collshim_monitored_barrier(self->world, 60));
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        char absent[40];
        snprintf(absent, sizeof absent, "ranks 1(-|, ?| and )%d", self->size - 1);
        double start = seconds_now();
        CHECK_ERROR(collshim_monitored_barrier(group, 0.3), COLLSHIM_ERROR_TIMEOUT,
                    self->size > 2 ? absent : RANK_1);
        check_duration(start, 0.28, 1.3);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_group_destroy(group);
}

/* Each absent rank has an answer of its own, and with 12 ranks a message has no room for all. */
static void absent_in_many_ways(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        CHECK_ERROR(collshim_monitored_barrier(group, 1), COLLSHIM_ERROR_TIMEOUT,
                    "ranks [0-9].*11 did not come either, rank 0 came");
    } else {
        CHECK_ERROR(collshim_recv(group, NULL, 0, COLLSHIM_INT8, 0, self->rank, NULL, NULL),
                    COLLSHIM_ERROR_TIMEOUT, ".");
    }
    collshim_group_destroy(group);

    group = doomed_copy(self);
    CHECK_ERROR(trial_try(group, &(trial){.count = (size_t)self->rank}), COLLSHIM_ERROR_MISMATCH,
                "11 (made other calls|did not)");
    collshim_group_destroy(group);
}

static void outlast_the_parents_timeout(member *self) {
    collshim_group *parent = doomed_copy(self);
    if (self->rank < 2) {
        collshim_group *pair = NULL;
        CHECK_OK(collshim_group_set_timeout(parent, 0.05));
        sleep_for(0.3 * self->rank);
        CHECK_OK(collshim_group_create(parent, (int[]){0, 1}, 2, 77, &pair));
        CHECK(info_of(pair).timeout == 77);
        CHECK_OK(collshim_group_destroy(pair));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_destroy(parent));
}

static void absent_from_subgroup(member *self) {
    outlast_the_parents_timeout(self);
    collshim_group *parent = doomed_copy(self);
    if (self->rank == 0) {
        collshim_group *pair = NULL;
        double start = seconds_now();
        CHECK_ERROR(collshim_group_create(parent, (int[]){0, 1}, 2, 0.3, &pair),
                    COLLSHIM_ERROR_TIMEOUT, RANK_1);
        check_duration(start, 0.28, 1.3);
        CHECK(!pair);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_group_destroy(parent);
}

/* Rank 0's greeting is there when rank 1 comes, and so is the news that it gave up. Needs two
 * ranks, on a transport that keeps all messages in order. */
static void too_late_for_subgroup(member *self) {
    collshim_group *parent = doomed_copy(self);
    for (int turn = 0; turn < 2; turn++) {
        collshim_group *pair = NULL;
        if (self->rank == turn) {
            CHECK_ERROR(collshim_group_create(parent, (int[]){0, 1}, 2, 0.3, &pair),
                        COLLSHIM_ERROR_TIMEOUT, "rank 1 did not join");
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    collshim_group_destroy(parent);
}

/* Ranks then differ in the number of worlds that they began, so this must be a job's last. */
static void absent_from_start(member *self) {
    if (self->rank != 1) {
        collshim_group *second = NULL;
        collshim_config config = {.struct_size = sizeof config, .timeout = 1};
        double start = seconds_now();
        collshim_status status = self->init(self, config, &second);
        /* A rank may see another give up before its own time is over. */
        CHECK_ERROR(status,
                    self->size > 2 && status != COLLSHIM_OK ? status : COLLSHIM_ERROR_TIMEOUT, ".");
        check_duration(start, self->size > 2 ? 0 : 0.95, 2);
        CHECK(!second);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
}

/* Neither an idle group nor a receive that nobody waits on runs out of time. */
static void no_early_timeout(member *self) {
    collshim_group *group = copy_of(self->world);
    int32_t value = self->rank == 1 ? 7 : 0;
    collshim_request *request = NULL;
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 0) {
        CHECK_OK(collshim_group_set_timeout(group, 0.1));
        CHECK_OK(collshim_recv(group, &value, 1, COLLSHIM_INT32, 1, 0, NULL, &request));
        sleep_for(0.4);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        sleep_for(0.3);
        CHECK_OK(collshim_send(group, &value, 1, COLLSHIM_INT32, 0, 0, NULL));
    } else if (self->rank == 0) {
        CHECK_OK(collshim_request_wait(request, 60));
        CHECK(value == 7);
        collshim_request_destroy(request);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_destroy(group));
}

static void long_timeouts(member *self) {
    CHECK_OK(collshim_barrier(self->world, NULL));
    sleep_for(self->rank == 1 ? 1.5 : 0);
    /* A wait's own timeout replaces the group's. */
    CHECK_OK(collshim_group_set_timeout(self->world, 1));
    CHECK_OK(in_request(self->world, 60));

    CHECK_OK(collshim_group_set_timeout(self->world, INFINITY));
    collshim_group *group = copy_of(self->world);
    sleep_for(self->rank == 1 ? 0.05 : 0);
    CHECK_OK(in_request(group, INFINITY));
    sleep_for(self->rank == 1 ? 0.05 : 0);
    CHECK_OK(collshim_monitored_barrier(group, 1e300));
    CHECK_OK(collshim_group_destroy(group));
}

/* late:MILLISECONDS */
static void late(member *self) {
    sleep_for(self->rank == 1 ? 1e-3 * (double)scenario_argument(self, 0, 0) : 0);
    trial_check(self->world, &large_call);
}

/* Rank 0's peers come only after its waits have run out. */
static void check_left_pending(const member *self, collshim_operation operation, size_t count) {
    collshim_group *group = doomed_copy(self);
    int32_t *x = allocate(count, sizeof *x);
    collshim_request *request = NULL;
    bool reduces = operation == COLLSHIM_OP_ALL_REDUCE;
    bool sends = (operation == COLLSHIM_OP_SEND) == (self->rank == 0);
    bool done = true;
    x[count - 1] = reduces || sends ? 7 : 0;
    if (self->rank != 0) {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    if (reduces) {
        CHECK_OK(collshim_all_reduce(group, x, x, count, COLLSHIM_INT32, COLLSHIM_SUM, &request));
    } else if (self->rank < 2) {
        CHECK_OK(
            sends ? collshim_send(group, x, count, COLLSHIM_INT32, !self->rank, 0, &request)
                  : collshim_recv(group, x, count, COLLSHIM_INT32, !self->rank, 0, NULL, &request));
    }
    if (self->rank == 0) {
        CHECK_ERROR(collshim_request_wait_for(request, 0, &done), COLLSHIM_ERROR_ARGUMENT, "zero");
        CHECK_ERROR(collshim_request_wait_for(request, NAN, &done), COLLSHIM_ERROR_ARGUMENT, "nan");
        CHECK_ERROR(collshim_request_wait_for(request, 1, NULL), COLLSHIM_ERROR_ARGUMENT, "NULL");
        for (int i = 0; i < 2; i++) {
            double start = seconds_now();
            CHECK_OK(collshim_request_wait_for(request, 0.02, &done));
            check_duration(start, 0.02, 1);
            CHECK(!done);
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    if (request) {
        CHECK_OK(collshim_request_wait_for(request, INFINITY, &done));
        CHECK(done && x[count - 1] == (reduces ? 7 * self->size : 7));
    }
    collshim_request_destroy(request);
    check_usable(group);
    CHECK_OK(collshim_group_destroy(group));
    free(x);
}

/* A wait that is longer than the group's timeout runs out first. The call's deadline follows. */
static void check_deadline_is_put_off(const member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        collshim_request *request = NULL;
        bool done = true;
        CHECK_OK(collshim_group_set_timeout(group, 1));
        CHECK_OK(collshim_barrier(group, &request));
        CHECK_OK(collshim_request_wait_for(request, 1.2, &done));
        CHECK(!done);
        collshim_status status = COLLSHIM_OK;
        while (!done) {
            status = collshim_request_wait_for(request, 0.1, &done);
        }
        CHECK_ERROR(status, COLLSHIM_ERROR_TIMEOUT, "timed out");
        collshim_request_destroy(request);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_group_destroy(group);
}

/* A call keeps the deadline that it was given, below or above what the group's becomes. */
static void check_own_deadline(const member *self, double own, double groups, bool long_wait) {
    collshim_group *group = doomed_copy(self);
    collshim_request *request = NULL;
    if (self->rank == 0) {
        CHECK_OK(collshim_barrier(group, &request));
        CHECK_ERROR(collshim_request_set_timeout(request, -1), COLLSHIM_ERROR_ARGUMENT, "-1");
        CHECK_OK(collshim_request_set_timeout(request, own));
        CHECK_OK(collshim_group_set_timeout(group, groups));
    }
    if (own > 0 && own < groups) {
        if (request) {
            bool done = false;
            CHECK_ERROR(long_wait ? collshim_request_wait_for(request, 2 * groups, &done)
                                  : collshim_request_wait(request, 0),
                        COLLSHIM_ERROR_TIMEOUT, "100ms");
        }
    } else if (request) {
        CHECK_OK(collshim_request_wait(request, 0));
    } else {
        sleep_for(0.4);
        CHECK_OK(collshim_barrier(group, NULL));
    }
    collshim_request_destroy(request);
    CHECK_OK(collshim_barrier(self->world, NULL));
    collshim_group_destroy(group);
}

static void waits_that_run_out(member *self) {
    check_left_pending(self, COLLSHIM_OP_ALL_REDUCE, 4);
    check_left_pending(self, COLLSHIM_OP_ALL_REDUCE, 300000);
    check_left_pending(self, COLLSHIM_OP_RECV, 4);
    check_left_pending(self, COLLSHIM_OP_SEND, MIB);
    check_deadline_is_put_off(self);
    check_own_deadline(self, 0.1, 60, false);
    check_own_deadline(self, 0.1, 60, true);
    check_own_deadline(self, 60, 0.1, false);
    check_own_deadline(self, 0, 0.1, false);
}

const scenario deadline_scenarios[] = {
    {"waits-that-run-out", waits_that_run_out},
    {"timeouts", timeouts},
    {"monitored-barrier", monitored_barrier},
    {"absent-in-many-ways", absent_in_many_ways},
    {"absent-from-subgroup", absent_from_subgroup},
    {"too-late-for-subgroup", too_late_for_subgroup},
    {"absent-from-start", absent_from_start},
    {"no-early-timeout", no_early_timeout},
    {"long-timeouts", long_timeouts},
    {"late", late},
    {NULL, NULL},
};
