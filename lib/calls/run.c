#include "lib/calls/run.h"

#include "base/hash.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/alone.h"
#include "lib/calls/count_exchange.h"
#include "lib/calls/hosting.h"
#include "lib/calls/plan.h"

#include <stdlib.h>

static collshim_status exchange(collshim_group *group, collshim_request *request) {
    if (request->call.pattern == COLLSHIM_OP_ALL_TO_ALL) {
        return cs_survey_and_run(group, &request->call);
    }
    group->shm.has_buffers |= request->summary.operation == CS_OP_BUFFER_CREATE;
    return cs_plan_run(group, &request->call, request->summary.operation < CS_PUBLIC_OPERATIONS);
}

static collshim_status execute(collshim_group *group, collshim_request *request) {
    cs_call *call = &request->call;
    if (request->aliased) {
        cs_view_read(&request->original, 0, call->send.view.dense, call->send.bytes);
    }
    if (group->route == CS_ALONE) {
        cs_run_alone(call, group->rank, group->size, group->sources);
        return COLLSHIM_OK;
    }
    if (group->route == CS_ON_NODE) {
        return exchange(group, request);
    }
    cs_critical_enter();
    collshim_status status = exchange(group, request);
    cs_critical_leave();
    return status;
}

collshim_status cs_run(collshim_group *group, collshim_request *request) {
    CS_TRY(cs_group_failure(group));
    uint64_t number = cs_recorder_begin(&group->collectives, &request->summary);
    request->call.signature = cs_hash(request->summary.signature, group->id + number);
    group->running = request;
    collshim_status status =
        number > atomic_load_explicit(&group->last_possible, memory_order_relaxed)
            ? COLLSHIM_ERROR_PEER_LOST
            : execute(group, request);
    if (status != COLLSHIM_OK) {
        cs_shm_break(&group->shm);
        cs_hosting_fail(group, status);
        /* Only now: giving up a transfer may block the connection that the diagnosis needed. */
        cs_network_abandon(&group->net);
        status = cs_group_failure(group);
    }
    group->running = NULL;
    cs_recorder_end(&group->collectives, number, status);
    return status;
}

static collshim_status describe(collshim_group *group, const cs_arguments *arguments,
                                collshim_request *request) {
    cs_arena_init(&request->arena);
    collshim_status status = cs_describe(group, arguments, request);
    if (status != COLLSHIM_OK) {
        cs_error_format("%s: %s", cs_operations[arguments->operation].name, collshim_last_error());
    }
    return status;
}

static collshim_status run_here(collshim_group *group, const cs_arguments *arguments) {
    if (group->route == CS_ON_NODE) {
        cs_step_get_ready(&group->shm);
    }
    collshim_request request;
    collshim_status status = describe(group, arguments, &request);
    if (status == COLLSHIM_OK && (status = cs_run(group, &request)) != COLLSHIM_OK) {
        cs_group_tell_failure(group);
    }
    cs_arena_free(&request.arena);
    return status;
}

static collshim_status add_request(collshim_group *group, const cs_arguments *arguments,
                                   collshim_request **handle) {
    collshim_request *request = malloc(sizeof *request);
    if (!request) {
        return cs_no_memory();
    }
    collshim_status status = describe(group, arguments, request);
    if (status == COLLSHIM_OK && (status = cs_queue_add(&group->queue, request)) == COLLSHIM_OK) {
        *handle = request;
        return COLLSHIM_OK;
    }
    cs_arena_free(&request->arena);
    free(request);
    return status;
}

/* Allocating and signalling take libc's locks, which exit needs too. */
static collshim_status line_up(collshim_group *group, const cs_arguments *arguments,
                               collshim_request **handle) {
    cs_critical_enter();
    collshim_status status = add_request(group, arguments, handle);
    cs_critical_leave();
    return status;
}

collshim_status cs_submit(collshim_group *group, const cs_arguments *arguments,
                          collshim_request **handle) {
    if (handle) {
        *handle = NULL;
    }
    CS_TRY(cs_group_check(group, cs_operations[arguments->operation].name));
    if (handle) {
        return line_up(group, arguments, handle);
    }
    collshim_status status;
    if (cs_queue_try_hold(&group->queue)) {
        status = run_here(group, arguments);
        cs_queue_let_go(&group->queue);
        return status;
    }
    collshim_request *request;
    CS_TRY(line_up(group, arguments, &request));
    status = collshim_request_wait(request, arguments->timeout);
    collshim_request_destroy(request);
    return status;
}
