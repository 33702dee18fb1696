/* Turns a trial into calls of the public API. */
#include "base/clock.h"
#include "tests/trial/check.h"
#include "tests/trial/run.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* One side's descriptions, which are spoiled as soon as the call returns. */
typedef struct described {
    size_t length;
    view *views;
    collshim_tensor *tensors; /* NULL if unused */
    size_t *counts;           /* of all_to_all_single */
    void *data;
} described;

static described describe(const trial_run *run, const side *from, bool sending) {
    described to = {.length = from->length};
    if (from->kind == SIDE_NONE) {
        return to;
    }
    to.views = allocate(to.length, sizeof *to.views);
    to.tensors = allocate(to.length, sizeof *to.tensors);
    for (size_t i = 0; i < to.length; i++) {
        to.views[i] = from->views[i];
        to.tensors[i] = view_describe(&to.views[i], run->arena);
    }
    to.data = to.tensors[0].data;
    to.counts = allocate((size_t)run->size, sizeof *to.counts);
    for (int peer = 0; peer < run->size; peer++) {
        to.counts[peer] =
            block_count(run, 0, sending ? run->rank : peer, sending ? peer : run->rank);
    }
    return to;
}

static void spoil(const trial_run *run, described *used) {
    if (used->tensors) {
        explicit_bzero(used->views, used->length * sizeof *used->views);
        explicit_bzero(used->tensors, used->length * sizeof *used->tensors);
        explicit_bzero(used->counts, (size_t)run->size * sizeof *used->counts);
    }
    free(used->views);
    free(used->tensors);
    free(used->counts);
}

static collshim_status pass_around_ring(trial_run *run, const described *send,
                                        const described *recv, bool dense,
                                        collshim_request **request) {
    collshim_group *group = run->group;
    collshim_dtype dtype = run->call.dtype;
    size_t count = run->call.count;
    int next = (run->rank + 1) % run->size;
    int previous = (run->rank + run->size - 1) % run->size;
    collshim_request **sent = &run->send_request;
    collshim_status status =
        dense ? collshim_send(group, send->data, count, dtype, next, 0, sent)
              : collshim_send_strided(group, send->tensors, dtype, next, 0, sent);
    if (status != COLLSHIM_OK) {
        return status;
    }
    return dense ? collshim_recv(group, recv->data, count, dtype, previous, 0, NULL, request)
                 : collshim_recv_strided(group, recv->tensors, dtype, previous, 0, NULL, request);
}

static collshim_status call_with_tensors(trial_run *run, const described *from, const described *to,
                                         collshim_request **request) {
    collshim_group *group = run->group;
    const collshim_tensor *send = from->tensors;
    const collshim_tensor *recv = to->tensors;
    collshim_dtype dtype = run->call.dtype;
    collshim_redop redop = run->call.redop;
    /* Other reductions must ignore the factor, so each rank gives its own. */
    double factor = redop == COLLSHIM_PREMUL_SUM ? trial_factor(&run->call) : run->rank + 0.5;
    size_t n = run->tensors;
    int root = run->call.root;
    bool even = !run->call.uneven;
    switch (run->call.operation) {
    case COLLSHIM_OP_ALL_REDUCE:
        return collshim_all_reduce_coalesced(group, send, recv, n, dtype, redop, factor, request);
    case COLLSHIM_OP_REDUCE:
        return collshim_reduce_coalesced(group, send, recv, n, dtype, redop, factor, root, request);
    case COLLSHIM_OP_BROADCAST:
        return collshim_broadcast_coalesced(group, recv, n, dtype, root, request);
    case COLLSHIM_OP_ALL_GATHER:
        return collshim_all_gather(group, send, recv, dtype, request);
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
        return collshim_all_gather_into_tensor_coalesced(group, send, recv, n, dtype, request);
    case COLLSHIM_OP_GATHER:
        return collshim_gather(group, send, recv, dtype, root, request);
    case COLLSHIM_OP_SCATTER:
        return collshim_scatter(group, send, recv, dtype, root, request);
    case COLLSHIM_OP_REDUCE_SCATTER:
        return collshim_reduce_scatter(group, send, recv, dtype, redop, factor, request);
    case COLLSHIM_OP_REDUCE_SCATTER_TENSOR:
        return collshim_reduce_scatter_tensor_coalesced(group, send, recv, n, dtype, redop, factor,
                                                        request);
    case COLLSHIM_OP_ALL_TO_ALL:
        return collshim_all_to_all(group, send, recv, dtype, request);
    case COLLSHIM_OP_ALL_TO_ALL_SINGLE:
        return collshim_all_to_all_single_strided(group, send, even ? NULL : from->counts, recv,
                                                  even ? NULL : to->counts, dtype, request);
    case COLLSHIM_OP_BARRIER:
        return collshim_barrier(group, request);
    default:
        return pass_around_ring(run, from, to, false, request);
    }
}

static collshim_status call_dense(trial_run *run, const described *from, const described *to,
                                  collshim_request **request) {
    collshim_group *group = run->group;
    const trial *call = &run->call;
    const void *send = from->data;
    void *recv = to->data;
    switch (call->operation) {
    case COLLSHIM_OP_ALL_REDUCE:
        return collshim_all_reduce(group, send, recv, call->count, call->dtype, call->redop,
                                   request);
    case COLLSHIM_OP_REDUCE:
        return collshim_reduce(group, send, recv, call->count, call->dtype, call->redop, call->root,
                               request);
    case COLLSHIM_OP_BROADCAST:
        return collshim_broadcast(group, recv, call->count, call->dtype, call->root, request);
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
        return collshim_all_gather_into_tensor(group, send, recv, call->count, call->dtype,
                                               request);
    case COLLSHIM_OP_REDUCE_SCATTER_TENSOR:
        return collshim_reduce_scatter_tensor(group, send, recv, call->count, call->dtype,
                                              call->redop, request);
    case COLLSHIM_OP_ALL_TO_ALL_SINGLE:
        return collshim_all_to_all_single(group, send, from->counts, recv, to->counts, call->dtype,
                                          request);
    case COLLSHIM_OP_SEND:
    case COLLSHIM_OP_RECV:
        return pass_around_ring(run, from, to, true, request);
    default:
        return call_with_tensors(run, from, to, request);
    }
}

static bool is_dense(const described *used) {
    return !used->tensors || (used->length == 1 && used->tensors[0].dims == 0);
}

static void count_callback(void *run) {
    atomic_fetch_add(&((trial_run *)run)->callbacks, 1);
}

collshim_status issue_call(trial_run *run) {
    described send = describe(run, &run->send, true);
    described recv = describe(run, &run->recv, false);
    collshim_request **request = run->call.completion == COMPLETION_BLOCK ? NULL : &run->request;
    bool dense = is_dense(&send) && is_dense(&recv) && run->call.redop != COLLSHIM_PREMUL_SUM;
    collshim_status status = (dense ? call_dense : call_with_tensors)(run, &send, &recv, request);
    spoil(run, &send);
    spoil(run, &recv);
    if (status == COLLSHIM_OK && run->call.completion == COMPLETION_CALLBACK) {
        CHECK_OK(collshim_request_on_completion(run->request, count_callback, run));
    }
    return status;
}

bool trial_must_poll;
double trial_longest_poll = INFINITY;

static collshim_status await_request(trial_run *run) {
    if (run->call.completion == COMPLETION_WAIT) {
        return collshim_request_wait(run->request, 0);
    }
    double end = cs_now() + trial_longest_poll;
    /* The call must progress with no help from this thread. */
    while (!trial_must_poll && run->call.completion == COMPLETION_CALLBACK &&
           atomic_load(&run->callbacks) == 0 && cs_now() < end) {
        sched_yield();
    }
    while (cs_now() < end) {
        bool done = false;
        collshim_status status = collshim_request_test(run->request, &done);
        if (done || status != COLLSHIM_OK) {
            return status;
        }
        sched_yield();
    }
    return collshim_request_wait(run->request, 0);
}

collshim_status await_call(trial_run *run) {
    collshim_status status = run->status;
    if (status == COLLSHIM_OK && run->request) {
        status = await_request(run);
    }
    if (run->send_request) {
        collshim_status sent = collshim_request_wait(run->send_request, 0);
        status = status == COLLSHIM_OK ? sent : status;
    }
    collshim_request_destroy(run->request);
    collshim_request_destroy(run->send_request);
    CHECK(atomic_load(&run->callbacks) <= 1);
    return status;
}
