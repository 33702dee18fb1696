/* Waits that an interruption, an abort or a destroy ends. All need two ranks or more. */
#include "tests/scenarios/waits.h"

#include <pthread.h>
#include <stdatomic.h>

/* ---- Interruptions --------------------------------------------------------------------------- */

static atomic_int checks_left;

static bool after_some_checks(void) {
    return --checks_left <= 0;
}

static void *interrupt_from_outside(void *unused) {
    while (checks_left) {
        collshim_interrupt(0.2);
        sleep_for(0.05);
    }
    return unused;
}

static void check_interrupted(const member *self, waiting_call *wait, bool from_outside) {
    collshim_group *group = doomed_copy(self);
    if (self->rank == 0) {
        pthread_t thread = {0};
        checks_left = 2;
        collshim_set_interrupt_check(from_outside ? NULL : after_some_checks);
        CHECK(!from_outside || pthread_create(&thread, NULL, interrupt_from_outside, NULL) == 0);
        double start = seconds_now();
        CHECK_ERROR(wait(group, 60), COLLSHIM_ERROR_ABORTED, "rank 0 was interrupted");
        check_duration(start, 0.15, 1);
        collshim_set_interrupt_check(NULL);
        checks_left = 0;
        CHECK(!from_outside || pthread_join(thread, NULL) == 0);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 1) {
        CHECK_ERROR(in_recv_from_anyone(group, 60), COLLSHIM_ERROR_ABORTED, "rank 0 was interrupt");
    }
    collshim_group_destroy(group);
}

/* Two processes. The world has no call pending on rank 0, and so stays usable. */
static void interruptions(member *self) {
    waiting_call *const waits[] = {in_collective, in_request, in_recv, in_send, in_new_group};
    for (size_t i = 0; i < LENGTH(waits); i++) {
        check_interrupted(self, waits[i], false);
    }
    check_interrupted(self, in_polled_collective, true);
}

/* ---- Aborts ---------------------------------------------------------------------------------- */

static void *abort_soon(void *group) {
    sleep_for(0.1);
    CHECK_OK(collshim_group_abort(group, "100%s \"enough\""));
    return NULL;
}

static void check_abort(const member *self, waiting_call *wait) {
    collshim_group *group = doomed_copy(self);
    pthread_t thread = {0};
    CHECK(self->rank != 0 || pthread_create(&thread, NULL, abort_soon, group) == 0);
    double start = seconds_now();
    if (self->rank == 1) {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    collshim_status status = self->rank == 1 ? in_recv_from_anyone(group, 60) : wait(group, 60);
    CHECK_ERROR(status, COLLSHIM_ERROR_ABORTED, "rank 0.*100%s \"enough\"");
    check_duration(start, 0, 1);
    check_stays_failed(group, COLLSHIM_ERROR_ABORTED);
    CHECK(self->rank != 0 || pthread_join(thread, NULL) == 0);
    if (self->rank != 1) {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    collshim_group_destroy(group);
}

/* The abort may fall between a call's agreement and its data. */
static collshim_status in_a_loop(collshim_group *group, double timeout) {
    collshim_status status = COLLSHIM_OK;
    while (status == COLLSHIM_OK) {
        status = in_collective(group, timeout);
        sleep_for(collshim_group_rank(group) == 0 ? 0 : 0.003);
    }
    return status;
}

static void abort_while_busy(member *self) {
    for (int i = 0; i < 4; i++) {
        collshim_group *group = doomed_copy(self);
        pthread_t thread = {0};
        CHECK(self->rank != 0 || pthread_create(&thread, NULL, abort_soon, group) == 0);
        CHECK_ERROR(in_a_loop(group, 60), COLLSHIM_ERROR_ABORTED, "rank 0");
        CHECK(self->rank != 0 || pthread_join(thread, NULL) == 0);
        collshim_group_destroy(group);
    }
}

static void aborts(member *self) {
    check_abort(self, in_collective);
    check_abort(self, in_request);
    check_abort(self, in_recv);
    check_abort(self, in_send);
    check_usable(self->world);
}

static void *wait_for_subgroup(void *group) {
    collshim_group *pair = NULL;
    CHECK_ERROR(collshim_group_create(group, (int[]){0, 1}, 2, 60, &pair), COLLSHIM_ERROR_ABORTED,
                "enough");
    return NULL;
}

static void *wait_for_buffer(void *group) {
    void *buffer = NULL;
    CHECK_ERROR(collshim_buffer_create(group, 1, &buffer), COLLSHIM_ERROR_ABORTED, "enough");
    return NULL;
}

static void *wait_for_message(void *group) {
    CHECK_ERROR(in_recv(group, 60), COLLSHIM_ERROR_ABORTED, "enough");
    return NULL;
}

/* Rank 0 aborts and destroys a world without first joining the thread that waits in it. */
static void destroy_under_a_waiter(member *self) {
    void *(*const waits[])(void *) = {wait_for_subgroup, wait_for_buffer, wait_for_message};
    for (size_t i = 0; i < LENGTH(waits); i++) {
        collshim_group *second = NULL;
        CHECK_OK(
            self->init(self, (collshim_config){.struct_size = sizeof(collshim_config)}, &second));
        CHECK_OK(collshim_barrier(self->world, NULL));
        if (self->rank == 0) {
            pthread_t thread;
            CHECK(pthread_create(&thread, NULL, waits[i], second) == 0);
            sleep_for(0.5);
            CHECK_OK(collshim_group_abort(second, "enough"));
            collshim_group_destroy(second);
            CHECK(pthread_join(thread, NULL) == 0);
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
        collshim_group_destroy(self->rank == 0 ? NULL : second);
    }
}

const scenario abort_scenarios[] = {
    {"interruptions", interruptions},
    {"aborts", aborts},
    {"abort-while-busy", abort_while_busy},
    {"destroy-under-a-waiter", destroy_under_a_waiter},
    {NULL, NULL},
};
