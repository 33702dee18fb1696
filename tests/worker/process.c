/* How the library shares its process: forks, idle time, signals, memory and descriptors. */
#include "tests/scenarios/program.h"
#include "tests/worker/worker.h"

#include <glob.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

long process_status(const char *name) {
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file);
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, name, strlen(name)) == 0) {
            value = strtol(line + strlen(name) + 1, NULL, 10);
        }
    }
    fclose(file);
    CHECK(value >= 0);
    return value;
}

long count_descriptors(void) {
    glob_t files = {0};
    CHECK(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &files) == 0);
    long count = (long)files.gl_pathc;
    globfree(&files);
    return count;
}

/* The child's exit must not say goodbye in the parent's name. */
static void forks(member *self) {
    trial call = {.dtype = COLLSHIM_FLOAT32, .count = 200000, .completion = COMPLETION_WAIT};
    collshim_request *request = NULL;
    CHECK_OK(collshim_barrier(self->world, &request));
    trial_run *run = trial_start(self->world, &call);
    pid_t child = fork();
    if (child == 0) {
        collshim_group *group = NULL;
        collshim_group *world = self->world;
        CHECK(collshim_barrier(world, NULL) == COLLSHIM_ERROR_FORKED);
        CHECK(strstr(collshim_last_error(), "fork"));
        CHECK(collshim_send(world, NULL, 0, COLLSHIM_INT8, 0, 0, NULL) == COLLSHIM_ERROR_FORKED);
        CHECK(collshim_request_wait(request, 0) == COLLSHIM_ERROR_FORKED);
        CHECK(collshim_group_create(world, &self->rank, 1, 0, &group) == COLLSHIM_ERROR_FORKED);
        CHECK(collshim_group_abort(world, NULL) == COLLSHIM_ERROR_FORKED);
        if (self->rank % 2) {
            collshim_request_destroy(request);
            collshim_group_destroy(world);
        }
        exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(collshim_request_wait(request, 0));
    collshim_request_destroy(request);
    CHECK_OK(trial_finish(run, NULL));
    check_usable(self->world);
}

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

/* idle[:MILLISECONDS,KIND]: rank 0 keeps the others waiting, in a blocking collective (0), on a
 * request (1) or in a receive (2). A loaded machine can only lower their share of a core. */
static void idle(member *self) {
    double wait = 1e-3 * (double)scenario_argument(self, 0, 5000);
    long kind = scenario_argument(self, 1, 0);
    trial call = {.operation = kind == 2 ? COLLSHIM_OP_RECV : COLLSHIM_OP_ALL_REDUCE, .count = 8};
    call.completion = kind == 1 ? COMPLETION_WAIT : COMPLETION_BLOCK;
    check_usable(self->world);
    double start = seconds_now();
    double used = cpu_seconds();
    sleep_for(self->rank == 0 ? wait : 0);
    trial_check(self->world, &call);
    CHECK_OK(collshim_barrier(self->world, NULL));
    double percent = 100 * (cpu_seconds() - used) / (seconds_now() - start);
    dprintf(STDOUT_FILENO, "rank %d used %.2f%% of a core\n", self->rank, percent);
    CHECK_THAT(percent < 5, "waiting burns a core");
}

static void ignore(int number) {
    (void)number;
}

/* A profiler's timer interrupts system calls all the time. Handlers and affinity stay as they are.
 */
static void signals(member *self) {
    struct sigaction before[NSIG] = {0};
    cpu_set_t masks[2];
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    for (int number = 1; number < NSIG; number++) {
        sigaction(number, NULL, &before[number]);
    }
    CHECK(sched_getaffinity(0, sizeof masks[0], &masks[0]) == 0);

    struct timeval often = {.tv_usec = 700};
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){often, often}, NULL) == 0);
    renew_world(self, 0);
    CHECK_OK(program_run(self->world, 1, 200));
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);

    CHECK(sched_getaffinity(0, sizeof masks[1], &masks[1]) == 0 && CPU_EQUAL(masks, masks + 1));
    for (int number = 1; number < NSIG; number++) {
        struct sigaction after = {0};
        sigaction(number, NULL, &after);
        CHECK_THAT(after.sa_handler == before[number].sa_handler, "signal %d changed", number);
    }
}

/* Any thread that took the signal would end the process. MPI's own threads may, so use no MPI. */
static void takes_no_signals(member *self) {
    sigset_t wanted;
    CHECK(sigemptyset(&wanted) == 0 && sigaddset(&wanted, SIGUSR1) == 0);
    trial_check(self->world, &(trial){.count = 4, .completion = COMPLETION_WAIT});
    CHECK(pthread_sigmask(SIG_BLOCK, &wanted, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    CHECK(sigtimedwait(&wanted, NULL, &(struct timespec){0}) == SIGUSR1);
}

typedef struct footprint {
    long heap_kib;
    long resident_kib;
    long descriptors;
    long threads;
} footprint;

/* Taken while every rank is at rest. */
static footprint measure_footprint(const member *self, long calls) {
    CHECK_OK(collshim_barrier(self->world, NULL));
    sleep_for(0.2);
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    footprint now = {(long)((heap.uordblks + heap.hblkhd) / KIB), process_status("VmRSS"),
                     count_descriptors(), process_status("Threads")};
    dprintf(
        STDOUT_FILENO,
        "rank %d after %ld calls: heap %ld KiB, resident %ld KiB, %ld descriptors, %ld threads\n",
        self->rank, calls, now.heap_kib, now.resident_kib, now.descriptors, now.threads);
    CHECK_OK(collshim_barrier(self->world, NULL));
    return now;
}

/* soak[:CALLS,SEED]: random programs, of which the first fifth may still grow the footprint. */
static void soak(member *self) {
    long calls = scenario_argument(self, 0, 1000000);
    uint64_t seed = (uint64_t)scenario_argument(self, 1, 1);
    CHECK_OK(program_run(self->world, seed, calls / 5));
    footprint warm = measure_footprint(self, calls / 5);
    CHECK_OK(program_run(self->world, ~seed, calls - calls / 5));
    footprint last = measure_footprint(self, calls);
    CHECK(last.descriptors <= warm.descriptors);
    CHECK(last.heap_kib <= warm.heap_kib + 4L * KIB);
    CHECK(last.resident_kib <= warm.resident_kib + 16L * KIB);
}

/* The first world may leave what MPI and the C library keep for good. */
static void worlds_leave_nothing(member *self) {
    check_usable(self->world);
    footprint first = measure_footprint(self, 0);
    for (int i = 0; i < 10; i++) {
        renew_world(self, 0);
        check_usable(self->world);
    }
    footprint last = measure_footprint(self, 0);
    CHECK(last.descriptors <= first.descriptors);
    CHECK(last.heap_kib <= first.heap_kib + 4L * KIB);
}

const scenario process_scenarios[] = {
    {"forks", forks},
    {"idle", idle},
    {"signals", signals},
    {"soak", soak},
    {"takes-no-signals", takes_no_signals},
    {"worlds-leave-nothing", worlds_leave_nothing},
    {NULL, NULL},
};
