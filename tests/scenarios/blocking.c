/* Transports that cannot be polled, whose transfers share a few threads. */
#include "tests/scenarios/scenario.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The scenario's argument is the most that the process may have. There is no limit without it. */
static void check_wait_threads(const member *self) {
    glob_t names = {0};
    CHECK(glob("/proc/self/task/*/comm", GLOB_NOSORT, NULL, &names) == 0);
    long count = 0;
    for (size_t i = 0; i < names.gl_pathc; i++) {
        char name[32] = "";
        FILE *file = fopen(names.gl_pathv[i], "re");
        count += file && fgets(name, sizeof name, file) && strcmp(name, "collshim-wait\n") == 0;
        CHECK(!file || fclose(file) == 0);
    }
    globfree(&names);
    CHECK_THAT(count > 0 && count <= scenario_argument(self, 0, count), "%ld threads wait", count);
}

/* all-at-once[:THREADS]: every rank has several transfers in flight with every other. */
static void all_at_once(member *self) {
    trial call = {.operation = COLLSHIM_OP_ALL_TO_ALL, .dtype = COLLSHIM_INT8, .count = 300000};
    trial_check(self->world, &call);
    check_wait_threads(self);
    CHECK_OK(collshim_barrier(self->world, NULL));
}

/* stuck-groups[:THREADS]: rank 0 waits in many groups that the others come to last. */
static void stuck_groups(member *self) {
    enum { GROUPS = 16 };
    collshim_group *groups[GROUPS];
    collshim_request *requests[GROUPS] = {0};
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = copy_of(self->world);
    }
    for (int i = 0; i < GROUPS && self->rank == 0; i++) {
        CHECK_OK(collshim_barrier(groups[i], &requests[i]));
    }
    sleep_for(0.1);
    double start = seconds_now();
    for (int i = 0; i < 20; i++) {
        check_usable(self->world);
        trial_check(self->world, &(trial){.operation = COLLSHIM_OP_SEND, .count = 20000});
    }
    check_wait_threads(self);
    for (int i = GROUPS - 1; i >= 0; i--) {
        CHECK_OK(requests[i] ? collshim_request_wait(requests[i], 0)
                             : collshim_barrier(groups[i], NULL));
        collshim_request_destroy(requests[i]);
        CHECK_OK(collshim_group_destroy(groups[i]));
    }
    check_duration(start, 0, 10);
}

const scenario blocking_scenarios[] = {
    {"all-at-once", all_at_once}, {"stuck-groups", stuck_groups}, {NULL, NULL}};
