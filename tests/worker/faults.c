/* Ranks that die, stop or exit. Each scenario ends its process, so it must be a job's last. */
#include "tests/worker/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const trial small_call = {.dtype = COLLSHIM_FLOAT32, .count = 4};

_Noreturn void report_and_exit(const member *self, collshim_status status, double start) {
    CHECK_THAT(status != COLLSHIM_OK, "the fault went unnoticed");
    dprintf(STDOUT_FILENO, "rank %d got %s after %.2f s: %s\n", self->rank,
            collshim_status_name(status), seconds_now() - start, collshim_last_error());
    exit(SAW_AN_ERROR);
}

void signal_after(int number, double seconds) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec when = {.it_value = {(time_t)seconds, (long)(seconds * 1e9) % 1000000000}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

static void note_completion(void *flag) {
    atomic_store((atomic_bool *)flag, true);
}

/* The scenario's argument says how: in a collective (0), in a receive that is only polled (1) or
 * only has a callback (2), or while making a group (3). */
static collshim_status wait_for_rank_1(const member *self) {
    long how = scenario_argument(self, 0, 0);
    collshim_group *pair = NULL;
    if (how == 0) {
        return trial_try(self->world, &small_call);
    }
    if (how == 3) {
        return collshim_group_create(self->world, (int[]){self->rank, 1}, 2, 0, &pair);
    }
    static atomic_bool completed;
    collshim_request *request = NULL;
    collshim_status status =
        collshim_recv(self->world, NULL, 0, COLLSHIM_INT8, 1, 0, NULL, &request);
    if (status != COLLSHIM_OK) {
        return status;
    }
    CHECK_OK(collshim_request_on_completion(request, note_completion, &completed));
    for (bool done = false; !atomic_load(&completed); sleep_for(0.001)) {
        if (how == 1) {
            collshim_request_test(request, &done);
        }
    }
    return collshim_request_wait(request, 0);
}

static void outlive_rank_1(member *self, void (*end)(void)) {
    collshim_status status = collshim_barrier(self->world, NULL); /* a slow rank may fail here */
    if (self->rank == 1) {
        sleep_for(0.2);
        end();
    }
    double start = seconds_now();
    status = status == COLLSHIM_OK ? wait_for_rank_1(self) : status;
    check_duration(start, 0, 5);
    report_and_exit(self, status, start);
}

static void be_killed(void) {
    raise(SIGKILL);
}

static void fail(void) {
    fputs("rank 1's own last words\n", stderr);
    exit(VICTIM_FAILED);
}

static void finish(void) {
    exit(0);
}

static void killed(member *self) {
    outlive_rank_1(self, be_killed);
}

static void fails(member *self) {
    outlive_rank_1(self, fail);
}

static void finishes_early(member *self) {
    outlive_rank_1(self, finish);
}

/* Rank 1 says goodbye with a send under way, and is killed before it has sent the rest. Its
 * messages must be small for that: set COLLSHIM_CHUNK=64. */
static void killed_while_leaving(member *self) {
    static char message[256 << 20];
    static atomic_bool completed;
    collshim_request *request = NULL;
    CHECK_OK(self->rank == 1 ? collshim_send(self->world, message, sizeof message, COLLSHIM_INT8, 0,
                                             0, &request)
                             : collshim_recv(self->world, message, sizeof message, COLLSHIM_INT8, 1,
                                             0, NULL, &request));
    CHECK_OK(collshim_request_on_completion(request, note_completion, &completed));
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        signal_after(SIGKILL, 0.05);
        collshim_group_destroy(self->world);
    }
    double start = seconds_now();
    while (!atomic_load(&completed)) {
        sleep_for(0.001);
    }
    report_and_exit(self, collshim_request_wait(request, 0), start);
}

/* The other ranks are waiting at their exit by then. */
static void killed_after_leaving(member *self) {
    CHECK_OK(collshim_group_destroy(self->world));
    if (self->rank == 1) {
        sleep_for(0.3);
        be_killed();
    }
    exit(0);
}

static void *exit_soon(void *unused) {
    (void)unused;
    sleep_for(0.2);
    fail();
    return NULL;
}

/* One of rank 1's threads exits while another is in a collective that no other rank joins. */
static void exits_while_waiting(member *self) {
    collshim_group *other = copy_of(self->world);
    double start = seconds_now();
    if (self->rank == 1) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, exit_soon, NULL) == 0);
        CHECK(collshim_barrier(other, NULL) != COLLSHIM_OK);
        pthread_join(thread, NULL);
    }
    report_and_exit(self, trial_try(self->world, &small_call), start);
}

/* Rank 1 answers nothing until rank 0 has timed out and destroyed its group. */
static void stopped(member *self) {
    int32_t victim = getpid();
    CHECK_OK(collshim_broadcast(self->world, &victim, 1, COLLSHIM_INT32, 1, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    sleep_for(0.2);
    if (self->rank == 1) {
        raise(SIGSTOP);
        CHECK_OK(collshim_group_abort(self->world, NULL));
        exit(SAW_AN_ERROR);
    }
    CHECK_OK(collshim_group_set_timeout(self->world, self->rank == 0 ? 2 : 60));
    double start = seconds_now();
    collshim_status status = trial_try(self->world, &small_call);
    dprintf(STDOUT_FILENO, "rank %d got %s after %.2f s: %s\n", self->rank,
            collshim_status_name(status), seconds_now() - start, collshim_last_error());
    check_duration(start, self->rank == 0 ? 1.9 : 0, 3);
    check_stays_failed(self->world, COLLSHIM_ERROR_TIMEOUT);
    start = seconds_now();
    collshim_group_destroy(self->world);
    check_duration(start, 0, 2);
    CHECK(self->rank != 0 || kill(victim, SIGCONT) == 0);
    exit(SAW_AN_ERROR);
}

/* Rank 1 stops when it has begun to make a group, before rank 0 begins. Needs two ranks. */
static void stopped_while_grouping(member *self) {
    collshim_group *pair = NULL;
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_set_timeout(self->world, self->rank == 0 ? 1 : 60));
    if (self->rank == 1) {
        signal_after(SIGSTOP, 0.2);
        signal_after(SIGCONT, 30);
    }
    sleep_for(self->rank == 0 ? 1 : 0);
    double start = seconds_now();
    collshim_status status = collshim_group_create(self->world, (int[]){0, 1}, 2, 0, &pair);
    report_and_exit(self, status == COLLSHIM_OK ? collshim_barrier(pair, NULL) : status, start);
}

static void *listen_for_ever(void *group) {
    while (collshim_recv(group, NULL, 0, COLLSHIM_INT8, COLLSHIM_ANY_SOURCE, 0, NULL, NULL) ==
           COLLSHIM_OK) {
    }
    return NULL;
}

static void exits_while_listening(member *self) {
    pthread_t thread;
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK(pthread_create(&thread, NULL, listen_for_ever, self->world) == 0);
    sleep_for(0.02 + 0.05 * self->rank);
    dprintf(STDOUT_FILENO, "rank %d is done\n", self->rank);
    exit(0);
}

/* The program catches the error, and rank 0 then works on while the others exit with zero. */
static void recovers_from_mismatch(member *self) {
    CHECK_ERROR(trial_try(self->world, &(trial){.count = self->rank == 0}), COLLSHIM_ERROR_MISMATCH,
                ".");
    collshim_group_destroy(self->world);
    sleep_for(self->rank == 0 ? 3 : 0);
    dprintf(STDOUT_FILENO, "rank %d is done\n", self->rank);
    exit(0);
}

/* The same after an abort. The scenario's argument says whether the ranks then meet once more,
 * which shows that none is hung (1), and also disagree after that (2). */
static void goes_on_after_abort(member *self) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        CHECK_OK(collshim_group_abort(group, NULL));
    } else {
        CHECK_ERROR(collshim_barrier(group, NULL), COLLSHIM_ERROR_ABORTED, "rank 0");
    }
    bool meet = scenario_argument(self, 0, 0);
    CHECK(!meet || collshim_barrier(self->world, NULL) == COLLSHIM_OK);
    if (scenario_argument(self, 0, 0) == 2) {
        CHECK_ERROR(trial_try(self->world, &(trial){.count = 1 + (self->rank == 0)}),
                    COLLSHIM_ERROR_MISMATCH, "differs");
    }
    sleep_for(self->rank > 0 ? 0 : meet ? 3.5 : 60);
    dprintf(STDOUT_FILENO, "rank %d is done\n", self->rank);
    exit(0);
}

static volatile sig_atomic_t in_handler;

/* MPI's destructors call free(), which the signal may have interrupted. */
static void skip_destructors(int status, void *unused) {
    (void)unused;
    if (in_handler) {
        _exit(status);
    }
}

/* Registered before the library's exit handler, it runs after it. */
__attribute__((constructor)) static void register_first(void) {
    on_exit(skip_destructors, NULL);
}

/* Batch programs do this, unsafe as it is. */
static void exit_in_handler(int number) {
    in_handler = true;
    exit(number == SIGALRM ? VICTIM_FAILED : 0); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

/* A signal makes rank 1 exit in the middle of a call: a collective (0) or a send (1). */
static void exits_on_signal(member *self) {
    static char message[MIB];
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        CHECK(signal(SIGALRM, exit_in_handler) != SIG_ERR);
        signal_after(SIGALRM, 0.1);
    }
    double start = seconds_now();
    collshim_status status = COLLSHIM_OK;
    while (status == COLLSHIM_OK) {
        status = !scenario_argument(self, 0, 0)
                     ? collshim_broadcast(self->world, message, MIB, COLLSHIM_INT8, 1, NULL)
                 : self->rank == 1
                     ? collshim_send(self->world, message, MIB, COLLSHIM_INT8, 0, 0, NULL)
                     : collshim_recv(self->world, message, MIB, COLLSHIM_INT8, 1, 0, NULL, NULL);
    }
    report_and_exit(self, status, start);
}

/* The same with asynchronous calls on one rank, which spends much of its time in the queue. */
static void exits_on_signal_while_queueing(member *self) {
    CHECK(signal(SIGTERM, exit_in_handler) != SIG_ERR);
    signal_after(SIGTERM, 0.01);
    for (;;) {
        collshim_request *request = NULL;
        CHECK_OK(collshim_barrier(self->world, &request));
        CHECK_OK(collshim_request_wait(request, 0));
        collshim_request_destroy(request);
    }
}

/* No rank destroys anything, and rank 0 goes on for longer than any timeout. */
static void exits_without_destroying(member *self) {
    check_usable(copy_of(self->world));
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_set_timeout(self->world, 0.1));
    sleep_for(self->rank == 0 ? 0.6 : 0);
    dprintf(STDOUT_FILENO, "rank %d is done\n", self->rank);
    exit(0);
}

const scenario fault_scenarios[] = {
    {"killed", killed},
    {"killed-while-leaving", killed_while_leaving},
    {"killed-after-leaving", killed_after_leaving},
    {"fails", fails},
    {"finishes-early", finishes_early},
    {"exits-while-waiting", exits_while_waiting},
    {"stopped", stopped},
    {"exits-without-destroying", exits_without_destroying},
    {"stopped-while-grouping", stopped_while_grouping},
    {"exits-while-listening", exits_while_listening},
    {"recovers-from-mismatch", recovers_from_mismatch},
    {"goes-on-after-abort", goes_on_after_abort},
    {"exits-on-signal", exits_on_signal},
    {"exits-on-signal-while-queueing", exits_on_signal_while_queueing},
    {NULL, NULL},
};
