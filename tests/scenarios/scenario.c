#include "tests/scenarios/scenario.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SLACK_SECONDS = 10 };

static const scenario *const common_lists[] = {argument_scenarios,
                                               backlog_scenarios,
                                               blocking_scenarios,
                                               cause_scenarios,
                                               concurrency_scenarios,
                                               conformance_scenarios,
                                               deadline_scenarios,
                                               departure_scenarios,
                                               abort_scenarios,
                                               eager_scenarios,
                                               forming_scenarios,
                                               lane_scenarios,
                                               group_scenarios,
                                               message_scenarios,
                                               mismatch_scenarios,
                                               program_scenarios,
                                               request_scenarios,
                                               result_scenarios,
                                               staging_scenarios,
                                               overlap_scenarios,
                                               outside_scenarios,
                                               shrink_scenarios,
                                               NULL};

static const scenario *find(const scenario *const *lists, const char *name, size_t length) {
    for (; *lists; lists++) {
        for (const scenario *entry = *lists; entry->name; entry++) {
            if (strlen(entry->name) == length && strncmp(entry->name, name, length) == 0) {
                return entry;
            }
        }
    }
    return NULL;
}

void renew_world(member *self, double timeout) {
    collshim_group_destroy(self->world);
    CHECK_OK(
        self->init(self, (collshim_config){.struct_size = sizeof(collshim_config)}, &self->world));
    if (timeout > 0) {
        CHECK_OK(collshim_group_set_timeout(self->world, timeout));
    }
    self->rank = check_rank = collshim_group_rank(self->world);
    self->size = collshim_group_size(self->world);
}

void scenarios_run(member *self, char **names, const scenario *const *own_lists) {
    for (; *names; names++) {
        check_scenario = *names;
        size_t length = strcspn(*names, ":");
        const scenario *chosen = find(common_lists, *names, length);
        chosen = chosen ? chosen : find(own_lists, *names, length);
        CHECK_THAT(chosen, "there is no such scenario");
        self->arguments = *names + length;

        renew_world(self, 0);
        collshim_group_info info = info_of(self->world);
        double start = seconds_now();
        chosen->run(self);
        CHECK_OK(collshim_group_destroy(self->world));
        self->world = NULL;
        dprintf(STDOUT_FILENO, "rank %d passed %s on %s in %.2f s\n", self->rank, *names, info.name,
                seconds_now() - start);
    }
}

long scenario_argument(const member *self, int index, long otherwise) {
    const char *separator = self->arguments;
    for (int i = 0; i < index && *separator; i++) {
        separator = strchrnul(separator + 1, ',');
    }
    return *separator ? strtol(separator + 1, NULL, 10) : otherwise;
}

collshim_group *copy_of(collshim_group *group) {
    int size = collshim_group_size(group);
    int *ranks = allocate((size_t)size, sizeof *ranks);
    for (int i = 0; i < size; i++) {
        ranks[i] = i;
    }
    collshim_group *copy = NULL;
    CHECK_OK(collshim_group_create(group, ranks, size, 0, &copy));
    free(ranks);
    return copy;
}

collshim_group *doomed_copy(const member *self) {
    collshim_group *group = copy_of(self->world);
    CHECK_OK(collshim_barrier(group, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    return group;
}

/* The token cannot arrive before a failure that `teller` sent earlier. */
void catch_up_with(const member *self, int teller) {
    int32_t token = 0;
    if (self->rank != teller) {
        CHECK_OK(collshim_recv(self->world, &token, 1, COLLSHIM_INT32, teller, 0, NULL, NULL));
        return;
    }
    for (int peer = 0; peer < self->size; peer++) {
        if (peer != teller) {
            CHECK_OK(collshim_send(self->world, &token, 1, COLLSHIM_INT32, peer, 0, NULL));
        }
    }
}

collshim_group_info info_of(const collshim_group *group) {
    collshim_group_info info = {.struct_size = sizeof info};
    CHECK_OK(collshim_query_group(group, &info));
    return info;
}

collshim_status plan_of(const collshim_group *group, const trial *call, int index,
                        collshim_plan_phase *phase) {
    collshim_plan_query query = {sizeof query,
                                 .ranks = collshim_group_size(group),
                                 .nodes = info_of(group).nodes,
                                 .operation = call->operation,
                                 .dtype = call->dtype,
                                 .redop = call->redop,
                                 .bytes = call->count * collshim_dtype_size(call->dtype)};
    phase->struct_size = sizeof *phase;
    return collshim_query_plan(&query, index, phase);
}

void check_usable(collshim_group *group) {
    trial_check(group, &(trial){.dtype = COLLSHIM_INT32, .count = 3});
    trial_check(group, &(trial){.operation = COLLSHIM_OP_ALL_GATHER_INTO_TENSOR,
                                .dtype = COLLSHIM_INT64,
                                .count = 27000 / (size_t)collshim_group_size(group)});
}

void check_stays_failed(collshim_group *group, collshim_status status) {
    char *first = strdup(collshim_last_error());
    CHECK(first);
    double start = seconds_now();
    CHECK_ERROR(collshim_group_status(group), status, NULL);
    for (collshim_operation operation = 0; collshim_operation_name(operation); operation++) {
        trial call = {.operation = operation,
                      .dtype = COLLSHIM_INT32,
                      .count = 2,
                      .completion = operation % COMPLETIONS};
        CHECK_ERROR(trial_try(group, &call), status, NULL);
        CHECK_THAT(strstr(collshim_last_error(), first), "`%s` became `%s`", first,
                   collshim_last_error());
    }
    check_duration(start, 0, 0);
    free(first);
}

void check_same_on_all_ranks(collshim_group *group, uint64_t value) {
    uint64_t first = value;
    CHECK_OK(collshim_broadcast(group, &first, 1, COLLSHIM_UINT64, 0, NULL));
    CHECK_THAT(value == first, "this rank's bits differ from rank 0's");
}

double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void sleep_for(double seconds) {
    struct timespec rest = {.tv_sec = (time_t)seconds};
    rest.tv_nsec = (long)(1e9 * (seconds - (double)rest.tv_sec));
    while (nanosleep(&rest, &rest) != 0 && errno == EINTR) {
    }
}

void check_duration(double start, double least, double most) {
    double lasted = seconds_now() - start;
    CHECK_THAT(lasted >= least && lasted <= most + SLACK_SECONDS, "took %.2f s, not %g to %g",
               lasted, least, most);
}
