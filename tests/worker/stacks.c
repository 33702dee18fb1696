/* A blocking call's request is on its caller's stack, which no other thread may use after the call
 * has returned. Each scenario holds one thread up with a signal, so that the race always goes the
 * same way, and then watches the stack that the call has left. */
#include "tests/worker/worker.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { PAINT = 0x5a, PAINTED_BYTES = 64 * KIB };

static pthread_t main_thread;
static atomic_bool held;

static void stay_while_held(int number) {
    (void)number;
    /* It may have come while the thread had the lock that its release depends on. */
    for (int i = 0; i < 300 && atomic_load(&held); i++) {
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
}

static void hold_main_thread(void) {
    atomic_store(&held, true);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_while_held}, NULL) == 0);
    CHECK(pthread_kill(main_thread, SIGUSR1) == 0);
}

/* Its frame lies where those of the call before it did. */
__attribute__((noinline)) static void watch_stack(double seconds) {
    volatile unsigned char stack[PAINTED_BYTES];
    for (size_t i = 0; i < sizeof stack; i++) {
        stack[i] = PAINT;
    }
    atomic_store(&held, false);
    sleep_for(seconds);
    for (size_t i = 0; i < sizeof stack; i++) {
        CHECK_THAT(stack[i] == PAINT,
                   "another thread wrote to the stack of a call that had returned");
    }
}

static char message[MIB];

static void *send_and_watch(void *group) {
    CHECK_OK(collshim_send(group, message, MIB, COLLSHIM_INT8, 1, 0, NULL));
    watch_stack(0.3);
    return NULL;
}

static void *hold_soon(void *unused) {
    sleep_for(0.2);
    hold_main_thread();
    return unused;
}

/* Two ranks. The receive is there in time, but rank 1 is stopped until after the destroy began. */
static void destroy_under_a_send(member *self) {
    main_thread = pthread_self();
    collshim_group *group = copy_of(self->world);
    collshim_request *receive = NULL;
    if (self->rank == 1) {
        CHECK_OK(collshim_recv(group, message, MIB, COLLSHIM_INT8, 0, 0, NULL, &receive));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        signal_after(SIGCONT, 1);
        raise(SIGSTOP);
        CHECK_OK(collshim_request_wait(receive, 0));
        collshim_request_destroy(receive);
        CHECK_OK(collshim_group_destroy(group));
    } else {
        pthread_t sender, holder;
        sleep_for(0.1);
        CHECK(pthread_create(&sender, NULL, send_and_watch, group) == 0);
        sleep_for(0.2);
        CHECK(pthread_create(&holder, NULL, hold_soon, NULL) == 0);
        CHECK_OK(collshim_group_destroy(group));
        CHECK(pthread_join(sender, NULL) == 0 && pthread_join(holder, NULL) == 0);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
}

/* Matches the receive while the service thread is asking who was lost. */
static void *hold_and_send(void *group) {
    hold_soon(NULL);
    sleep_for(0.6);
    collshim_send(group, message, 7, COLLSHIM_INT8, 0, 0, NULL);
    atomic_store(&held, false);
    return NULL;
}

/* Three ranks, and a job's last. Rank 1 dies, and rank 2 is stopped, so the asking takes long. */
static void peer_dies_under_a_receive(member *self) {
    main_thread = pthread_self();
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        sleep_for(0.4);
    } else if (self->rank == 2) {
        signal_after(SIGCONT, 2);
        raise(SIGSTOP);
    } else {
        pthread_t helper;
        CHECK(pthread_create(&helper, NULL, hold_and_send, self->world) == 0);
        collshim_status status = collshim_recv(self->world, message, 7, COLLSHIM_INT8,
                                               COLLSHIM_ANY_SOURCE, 0, NULL, NULL);
        watch_stack(1);
        CHECK(status == COLLSHIM_OK || status == COLLSHIM_ERROR_PEER_LOST);
        CHECK(pthread_join(helper, NULL) == 0);
        CHECK_ERROR(collshim_barrier(self->world, NULL), COLLSHIM_ERROR_PEER_LOST,
                    "rank 1 was lost");
        dprintf(STDOUT_FILENO, "the stack was left alone: %s\n", collshim_last_error());
    }
    _exit(0);
}

const scenario stack_scenarios[] = {{"destroy-under-a-send", destroy_under_a_send},
                                    {"peer-dies-under-a-receive", peer_dies_under_a_receive},
                                    {NULL, NULL}};
