/* The life of a request, and the stated limits. */
#include "tests/scenarios/scenario.h"

#include <stdatomic.h>
#include <stdlib.h>

static void count_call(void *counter) {
    atomic_fetch_add((atomic_int *)counter, 1);
}

/* Rank 0's call cannot finish until it lets the others go, so it must return without blocking. */
static void is_pending_until_peers_call(const member *self) {
    collshim_group *gate = copy_of(self->world);
    collshim_request *request = NULL;
    atomic_int callbacks = 0;
    int32_t value = self->rank == 0 ? 42 : 0;
    if (self->rank != 0) {
        CHECK_OK(collshim_barrier(gate, NULL));
    }
    CHECK_OK(collshim_broadcast(self->world, &value, 1, COLLSHIM_INT32, 0, &request));
    CHECK_OK(collshim_request_on_completion(request, count_call, &callbacks));
    if (self->rank == 0) {
        sleep_for(0.02);
        bool done = true;
        CHECK_OK(collshim_request_test(request, &done));
        CHECK_THAT(self->size == 1 || (!done && !callbacks), "the root did not wait for its peers");
        CHECK_OK(collshim_barrier(gate, NULL));
    }
    CHECK_ERROR(collshim_request_on_completion(request, count_call, &callbacks),
                COLLSHIM_ERROR_ARGUMENT, "callback");
    while (callbacks == 0) {
        sleep_for(0.001);
    }
    CHECK(value == 42);
    CHECK_OK(collshim_request_wait(request, 0));
    CHECK_OK(collshim_request_wait(request, 1));
    CHECK(callbacks == 1);
    collshim_request_destroy(request);
    CHECK_OK(collshim_group_destroy(gate));
}

/* Each call reads what the one before it wrote. */
static void runs_in_the_order_issued(const member *self, size_t count) {
    enum { CALLS = 20 };
    uint32_t *x = allocate(count, sizeof *x);
    uint32_t expected = 1;
    x[count - 1] = 1;
    for (int i = 0; i < CALLS; i++) {
        collshim_request *request = NULL;
        CHECK_OK(collshim_all_reduce(self->world, x, x, count, COLLSHIM_UINT32, COLLSHIM_SUM,
                                     i < CALLS - 1 ? &request : NULL));
        collshim_request_destroy(request);
        expected *= (uint32_t)self->size;
    }
    CHECK(x[count - 1] == expected);
    free(x);
}

static void outlives_its_group(const member *self) {
    collshim_group *group = copy_of(self->world);
    trial call = {.dtype = COLLSHIM_FLOAT64, .count = 200000, .completion = COMPLETION_WAIT};
    int32_t unsent = 5;
    collshim_request *unmatched = NULL;
    CHECK_OK(collshim_recv(group, &unsent, 1, COLLSHIM_INT32, self->rank, 0, NULL, &unmatched));
    sleep_for(self->rank == 0 ? 0.05 : 0);
    trial_run *run = trial_start(group, &call);
    CHECK_OK(collshim_group_destroy(group));
    CHECK_OK(trial_finish(run, NULL));

    bool done = false;
    CHECK_ERROR(collshim_request_test(unmatched, &done), COLLSHIM_ERROR_CANCELLED, ".");
    CHECK_ERROR(collshim_request_wait(unmatched, 0), COLLSHIM_ERROR_CANCELLED, ".");
    atomic_int callbacks = 0;
    CHECK_OK(collshim_request_on_completion(unmatched, count_call, &callbacks));
    CHECK(done && callbacks == 1 && unsent == 5);
    collshim_request_destroy(unmatched);
}

static void completes_when_only_polled(const member *self) {
    trial call = {.dtype = COLLSHIM_FLOAT32, .count = MIB, .completion = COMPLETION_POLL};
    trial_run *reduction = trial_start(self->world, &call);
    call.operation = COLLSHIM_OP_SEND;
    CHECK_OK(trial_try(self->world, &call));
    CHECK_OK(trial_finish(reduction, NULL));
}

static void requests(member *self) {
    is_pending_until_peers_call(self);
    runs_in_the_order_issued(self, 1);
    runs_in_the_order_issued(self, 40000);
    outlives_its_group(self);
    completes_when_only_polled(self);
}

/* ---- Limits ---------------------------------------------------------------------------------- */

static void limits_groups(const member *self) {
    collshim_group *groups[COLLSHIM_MAX_GROUPS] = {0};
    for (int i = 1; i < COLLSHIM_MAX_GROUPS; i++) {
        CHECK_OK(collshim_group_create(self->world, &self->rank, 1, 0, &groups[i]));
    }
    CHECK_ERROR(collshim_group_create(self->world, &self->rank, 1, 0, &groups[0]),
                COLLSHIM_ERROR_LIMIT, "4096");
    CHECK_OK(collshim_group_destroy(groups[1]));
    groups[1] = copy_of(self->world);
    check_usable(groups[1]);
    for (int i = 1; i < COLLSHIM_MAX_GROUPS; i++) {
        CHECK_OK(collshim_group_destroy(groups[i]));
    }
}

static void limits_pending_requests(const member *self) {
    collshim_group *group = copy_of(self->world);
    collshim_request *request = NULL;
    for (int i = 0; i < COLLSHIM_MAX_PENDING; i++) {
        CHECK_OK(collshim_recv(group, NULL, 0, COLLSHIM_INT8, self->rank, i, NULL, &request));
        collshim_request_destroy(request);
    }
    CHECK_ERROR(collshim_recv(group, NULL, 0, COLLSHIM_INT8, self->rank, 0, NULL, &request),
                COLLSHIM_ERROR_LIMIT, "65536");

    /* Collectives have a limit of their own. No other rank joins these. */
    for (int i = 0; i < COLLSHIM_MAX_PENDING && self->rank == 0; i++) {
        CHECK_OK(collshim_barrier(group, &request));
        collshim_request_destroy(request);
    }
    if (self->rank == 0) {
        CHECK_ERROR(collshim_barrier(group, &request), COLLSHIM_ERROR_LIMIT, "65536");
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_abort(group, NULL));
    collshim_group_destroy(group);
}

static void limits_tensors(const member *self) {
    trial call = {.dtype = COLLSHIM_INT16, .count = 1, .extra_tensors = COLLSHIM_MAX_TENSORS};
    CHECK_ERROR(trial_try(self->world, &call), COLLSHIM_ERROR_LIMIT, "65536");
    call.extra_tensors--;
    trial_check(self->world, &call);
    call.overlap = OVERLAP_IN_PLACE;
    trial_check(self->world, &call);
}

static void limits_dimensions(const member *self) {
    int64_t ones[COLLSHIM_MAX_DIMS + 1];
    for (size_t i = 0; i < LENGTH(ones); i++) {
        ones[i] = 1;
    }
    int32_t value = self->rank + 1;
    collshim_tensor tensor = collshim_strided(&value, COLLSHIM_MAX_DIMS + 1, ones, ones);
    CHECK_ERROR(collshim_broadcast_coalesced(self->world, &tensor, 1, COLLSHIM_INT32, 0, NULL),
                COLLSHIM_ERROR_LIMIT, "64");
    tensor.dims--;
    CHECK_OK(collshim_broadcast_coalesced(self->world, &tensor, 1, COLLSHIM_INT32, 0, NULL));
    CHECK(value == 1);
}

/* Needs two ranks or more. */
static void limits(member *self) {
    limits_groups(self);
    limits_pending_requests(self);
    limits_tensors(self);
    limits_dimensions(self);
}

/* The group has failed before it is destroyed, and no call has said so. Needs two ranks. */
static void failure_of_a_dropped_request(member *self) {
    collshim_group *group = doomed_copy(self);
    collshim_request *request = NULL;
    atomic_int callbacks = 0;
    int32_t values[2] = {0};
    CHECK_OK(collshim_all_reduce(group, values, values, 1 + (self->rank == 0), COLLSHIM_INT32,
                                 COLLSHIM_SUM, &request));
    CHECK_OK(collshim_request_on_completion(request, count_call, &callbacks));
    collshim_request_destroy(request);
    while (callbacks == 0) {
        sleep_for(0.001);
    }
    CHECK(self->rank == 0 || collshim_group_abort(group, NULL) == COLLSHIM_OK);
    CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH, "differs between ranks");
}

const scenario request_scenarios[] = {
    {"requests", requests},
    {"limits", limits},
    {"failure-of-a-dropped-request", failure_of_a_dropped_request},
    {NULL, NULL},
};
