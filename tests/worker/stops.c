/* Ranks that are stopped for a while, and go on. */
#include "tests/worker/worker.h"

#include <signal.h>
#include <unistd.h>

enum { MESSAGES = 40, MESSAGE_BYTES = 16 * KIB };

static void stop_for(double seconds) {
    signal_after(SIGCONT, seconds);
    raise(SIGSTOP);
}

/* Rank 0 sends to the last rank, which is stopped, and leaves the job. */
static collshim_status send_to_stopped_rank(member *self, double seconds) {
    static char data[MESSAGE_BYTES];
    CHECK_OK(collshim_barrier(self->world, NULL));
    sleep_for(self->rank == 0 ? 0.4 : 0.1);
    if (self->rank == self->size - 1) {
        stop_for(seconds);
    }
    for (int i = 0; i < scenario_argument(self, 0, MESSAGES) && self->rank == 0; i++) {
        data[0] = (char)i;
        CHECK_OK(
            collshim_send(self->world, data, sizeof data, COLLSHIM_INT8, self->size - 1, 0, NULL));
    }
    collshim_status status = COLLSHIM_OK;
    if (self->rank == 0) {
        status = collshim_group_destroy(self->world);
        self->world = NULL;
    }
    return status;
}

static void sends_outlast_a_stop(member *self) {
    char data[MESSAGE_BYTES];
    CHECK_OK(send_to_stopped_rank(self, 6.5));
    for (int i = 0; i < MESSAGES && self->rank == self->size - 1; i++) {
        CHECK_OK(collshim_recv(self->world, data, sizeof data, COLLSHIM_INT8, 0, 0, NULL, NULL));
        CHECK(data[0] == (char)i);
    }
}

/* Two ranks, and a job's last. The stopped rank is killed before it has taken them. */
static void sends_are_lost(member *self) {
    if (self->rank == 1) {
        signal_after(SIGKILL, 1.5);
    }
    double start = seconds_now();
    report_and_exit(self, send_to_stopped_rank(self, 60), start);
}

/* The same, but it is stopped for longer than the timeout. */
static void sends_time_out(member *self) {
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_set_timeout(self->world, self->rank == 0 ? 1 : 60));
    double start = seconds_now();
    collshim_status status = send_to_stopped_rank(self, 3.5);
    if (self->rank == 0) {
        report_and_exit(self, status, start);
    }
    _exit(0);
}

/* All ranks are stopped for longer than the timeout, while rank 0 waits for them in some way. */
static void whole_job_is_suspended(member *self) {
    for (int way = 0; way < 3; way++) {
        collshim_group *group = doomed_copy(self);
        CHECK_OK(collshim_group_set_timeout(group, 1.5));
        signal_after(SIGSTOP, 0.1);
        signal_after(SIGCONT, 1.7);
        sleep_for(self->rank == 0 ? 0 : 1.9);
        if (way < 2) {
            trial_check(
                group,
                &(trial){.operation = way ? COLLSHIM_OP_SEND : COLLSHIM_OP_ALL_REDUCE, .count = 4});
        } else {
            CHECK_OK(collshim_group_destroy(copy_of(group)));
        }
        CHECK_OK(collshim_group_destroy(group));
    }
}

/* Three ranks, and a job's last. Rank 0 waits for rank 1, which waits for a rank that is stopped.
 */
static void stopped_outside_the_group(member *self) {
    collshim_group *pair = NULL;
    CHECK(self->rank == 2 ||
          collshim_group_create(self->world, (int[]){0, 1}, 2, 0, &pair) == COLLSHIM_OK);
    CHECK_OK(collshim_barrier(self->world, NULL));
    double start = seconds_now();
    if (self->rank == 0) {
        CHECK_OK(collshim_group_set_timeout(pair, 0.5));
        report_and_exit(self, collshim_barrier(pair, NULL), start);
    }
    if (self->rank == 1) {
        report_and_exit(self, collshim_barrier(self->world, NULL), start);
    }
    stop_for(3);
    _exit(0);
}

const scenario stop_scenarios[] = {
    {"sends-outlast-a-stop", sends_outlast_a_stop},
    {"sends-are-lost", sends_are_lost},
    {"sends-time-out", sends_time_out},
    {"whole-job-is-suspended", whole_job_is_suspended},
    {"stopped-outside-the-group", stopped_outside_the_group},
    {NULL, NULL},
};
