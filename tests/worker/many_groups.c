/* What thousands of live groups take from a process. */
#include "tests/worker/worker.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPARE_WORKERS = 8, COMMUNICATORS = 128 };

static long count_mappings(void) {
    FILE *file = fopen("/proc/self/maps", "re");
    CHECK(file);
    long count = 0;
    for (int letter; (letter = getc_unlocked(file)) != EOF;) {
        count += letter == '\n';
    }
    fclose(file);
    return count;
}

static void await_threads(long most) {
    for (double start = seconds_now(); process_status("Threads") > most; sleep_for(0.001)) {
        CHECK_THAT(seconds_now() - start < 10, "%ld threads stay, not %ld",
                   process_status("Threads"), most);
    }
}

static void count_call(void *counter) {
    atomic_fetch_add((atomic_int *)counter, 1);
}

/* With no call of the library, which would do the threads' work for them. */
static void await_calls(const atomic_int *counter, int count) {
    for (double start = seconds_now(); atomic_load(counter) < count; sleep_for(0.001)) {
        CHECK_THAT(seconds_now() - start < 30, "%d of %d calls have completed",
                   atomic_load(counter), count);
    }
}

/* A blocking collective, an asynchronous one and a message, with values that name the group. */
static void use(const member *self, collshim_group *group, int number) {
    int32_t sum = number + self->rank;
    CHECK_OK(collshim_all_reduce(group, &sum, &sum, 1, COLLSHIM_INT32, COLLSHIM_SUM, NULL));
    CHECK(sum == self->size * number + self->size * (self->size - 1) / 2);

    collshim_request *requests[2];
    int root = number % self->size;
    int32_t word = self->rank == root ? number : -1;
    int32_t mine = number + self->rank;
    int32_t theirs = -1;
    int previous = (self->rank + self->size - 1) % self->size;
    CHECK_OK(collshim_broadcast(group, &word, 1, COLLSHIM_INT32, root, &requests[0]));
    CHECK_OK(collshim_recv(group, &theirs, 1, COLLSHIM_INT32, previous, 0, NULL, &requests[1]));
    CHECK_OK(
        collshim_send(group, &mine, 1, COLLSHIM_INT32, (self->rank + 1) % self->size, 0, NULL));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(collshim_request_wait(requests[i], 0));
        collshim_request_destroy(requests[i]);
    }
    CHECK(word == number && theirs == number + previous);
}

static void check_fork(void) {
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    CHECK_THAT(child > 0 && waitpid(child, NULL, 0) == child, "the process cannot fork");
}

static void check_refusal(const member *self) {
    collshim_group *extra = NULL;
    int *ranks = allocate((size_t)self->size, sizeof *ranks);
    for (int rank = 0; rank < self->size; rank++) {
        ranks[rank] = rank;
    }
    double start = seconds_now();
    CHECK_ERROR(collshim_group_create(self->world, ranks, self->size, 0, &extra),
                COLLSHIM_ERROR_LIMIT, "4096 groups");
    check_duration(start, 0, 1);
    free(ranks);
}

/* live-groups[:COUNT]: up to the limit, unless there is a count. */
static void live_groups(member *self) {
    int count = (int)scenario_argument(self, 0, COLLSHIM_MAX_GROUPS);
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, usual.rlim_max}) == 0);
    collshim_group *groups[COLLSHIM_MAX_GROUPS] = {self->world};
    use(self, self->world, 0);
    long threads = process_status("Threads");
    long descriptors = count_descriptors();
    long mappings = count_mappings();
    long resident = process_status("VmRSS");
    long tables = process_status("VmPTE");
    long space = process_status("VmSize");
    for (int i = 1; i < count; i++) {
        groups[i] = copy_of(self->world);
        use(self, groups[i], i);
        CHECK(i % 64 || process_status("Threads") < threads + 64); /* before there are thousands */
    }
    await_threads(threads + SPARE_WORKERS);
    /* MPI connects to a peer when it first needs to. */
    CHECK(count_descriptors() <= descriptors + 2L * self->size);
    mappings = count_mappings() - mappings;
    CHECK_THAT(mappings <= 6L * count, "%ld more mappings", mappings);
    resident = (process_status("VmRSS") - resident) / count;
    dprintf(STDOUT_FILENO,
            "rank %d: a group has %ld KiB resident, %ld KiB of page tables, %ld KiB of address "
            "space and %.1f mappings\n",
            self->rank, resident, (process_status("VmPTE") - tables) / count,
            (process_status("VmSize") - space) / count, (double)mappings / count);
    CHECK_THAT(resident <= 128, "a group takes %ld KiB", resident);
    check_fork();

    if (count == COLLSHIM_MAX_GROUPS) {
        check_refusal(self);
    }
    for (int i = 0; i < count; i += count / 3) {
        check_usable(groups[i]);
    }
    for (int i = 1; i < count; i++) {
        CHECK_OK(collshim_group_destroy(groups[i]));
    }
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
}

/* Neighbours start their calls in opposite orders, so most need a thread of their own. */
static void workers_come_and_go(member *self) {
    enum { GROUPS = 5 * SPARE_WORKERS };
    collshim_group *groups[GROUPS];
    for (int i = 0; i < GROUPS; i++) {
        groups[i] = copy_of(self->world);
    }
    long threads = process_status("Threads");
    for (int turn = 0; turn < 2; turn++) {
        atomic_int completed = 0;
        int32_t sums[GROUPS];
        for (int i = 0; i < GROUPS; i++) {
            int g = self->rank % 2 ? i : GROUPS - 1 - i;
            collshim_request *request = NULL;
            sums[g] = g;
            CHECK_OK(collshim_all_reduce(groups[g], &sums[g], &sums[g], 1, COLLSHIM_INT32,
                                         COLLSHIM_SUM, &request));
            CHECK_OK(collshim_request_on_completion(request, count_call, &completed));
            collshim_request_destroy(request);
        }
        await_calls(&completed, GROUPS);
        for (int g = 0; g < GROUPS; g++) {
            CHECK(sums[g] == g * self->size);
        }
        await_threads(threads + SPARE_WORKERS);
    }
    for (int i = 0; i < GROUPS; i++) {
        CHECK_OK(collshim_group_destroy(groups[i]));
    }
    renew_world(self, 0);
    await_threads(threads);
}

static bool runs_natively(const collshim_group *group) {
    collshim_plan_query query = {sizeof query, .group = group, .operation = COLLSHIM_OP_ALL_REDUCE,
                                 .dtype = COLLSHIM_INT32, .bytes = 4};
    collshim_plan_phase phase = {.struct_size = sizeof phase};
    CHECK_OK(collshim_query_plan(&query, 0, &phase));
    return phase.routine;
}

/* On the mpi backend, with three ranks or more. Only ranks 0 and 1 run out. */
static void communicators_run_out(member *self) {
    collshim_group *pairs[COMMUNICATORS] = {0};
    for (int i = 1; i < COMMUNICATORS && self->rank < 2; i++) {
        CHECK_OK(collshim_group_create(self->world, (int[]){0, 1}, 2, 0, &pairs[i]));
        CHECK(runs_natively(pairs[i]));
    }
    for (int freed = 0; freed < 2; freed++) {
        collshim_group *group = copy_of(self->world);
        if (freed || !getenv("COLLSHIM_ALGORITHM")) {
            CHECK(runs_natively(group) == freed);
            check_usable(group);
        } else {
            CHECK_ERROR(trial_try(group, &(trial){.dtype = COLLSHIM_INT32, .count = 1}),
                        COLLSHIM_ERROR_UNSUPPORTED, "forces native, but .* no MPI communicator");
        }
        CHECK_OK(collshim_group_destroy(group));
        CHECK_OK(collshim_group_destroy(pairs[1 + freed]));
    }
    for (int i = 3; i < COMMUNICATORS; i++) {
        CHECK_OK(collshim_group_destroy(pairs[i]));
    }
}

/* Two ranks. Nothing waits for rank 0's receives, so the service thread has to end them. */
static void death_in_many_groups(member *self) {
    enum { GROUPS = 600 };
    atomic_int completed = 0;
    collshim_request *requests[GROUPS];
    for (int i = 0; i < GROUPS; i++) {
        collshim_group *group = copy_of(self->world);
        CHECK_OK(collshim_recv(group, NULL, 0, COLLSHIM_INT8, !self->rank, 0, NULL, &requests[i]));
        CHECK_OK(collshim_request_on_completion(requests[i], count_call, &completed));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        sleep_for(0.2);
        _exit(0);
    }
    await_calls(&completed, GROUPS);
    for (int i = 0; i < GROUPS; i++) {
        CHECK_ERROR(collshim_request_wait(requests[i], 0), COLLSHIM_ERROR_PEER_LOST,
                    "rank 1 was lost");
    }
    dprintf(STDOUT_FILENO, "every receive has failed\n");
    _exit(0);
}

const scenario many_group_scenarios[] = {
    {"live-groups", live_groups},
    {"workers-come-and-go", workers_come_and_go},
    {"communicators-run-out", communicators_run_out},
    {"death-in-many-groups", death_in_many_groups},
    {NULL, NULL},
};
