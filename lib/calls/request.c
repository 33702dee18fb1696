#include "lib/calls/request.h"

#include "base/try.h"
#include "lib/diagnostics/failure.h"

#include <stdlib.h>

enum { DONE = 1, CALLBACK_CLAIMED = 2, CALLBACK_SET = 4 };

/* Completion always rings after a fence, so this only paces the look at the deadline. */
static const double NAP = 20e-3;

void cs_request_open(collshim_request *request, collshim_group *group) {
    request->group = group;
    atomic_fetch_add_explicit(&group->references, 1, memory_order_relaxed);
    atomic_init(&request->references, 2);
    atomic_init(&request->progress, 0);
    atomic_init(&request->bell.armed, 0);
}

void collshim_request_destroy(collshim_request *request) {
    if (request && atomic_fetch_sub(&request->references, 1) == 1) {
        cs_critical_enter();
        cs_group_release(request->group);
        cs_arena_free(&request->arena);
        free(request);
        cs_critical_leave();
    }
}

void cs_request_complete(collshim_request *request, collshim_status status) {
    request->status = status;
    if (status != COLLSHIM_OK && status != COLLSHIM_ERROR_CANCELLED) {
        atomic_store(&request->group->failure_ended_a_request, true);
    }
    if (atomic_fetch_or(&request->progress, DONE) & CALLBACK_SET) {
        request->callback(request->argument);
    }
    cs_bell_ring(&request->bell);
    collshim_request_destroy(request);
}

bool cs_request_done(const collshim_request *request) {
    return atomic_load(&request->progress) & DONE;
}

bool cs_request_has_callback(const collshim_request *request) {
    return atomic_load(&request->progress) & CALLBACK_SET;
}

collshim_status cs_request_result(const collshim_request *request) {
    if (request->status == COLLSHIM_ERROR_CANCELLED) {
        char call[512];
        cs_text text = cs_text_in(call, sizeof call);
        cs_text_add_call(&text, &request->summary);
        cs_error_format("%s was cancelled: this rank or its peer left before it was matched", call);
    } else if (request->status != COLLSHIM_OK) {
        cs_group_tell_failure(request->group);
    }
    return request->status;
}

static bool is_transfer(const collshim_request *request) {
    return request->summary.operation == COLLSHIM_OP_SEND ||
           request->summary.operation == COLLSHIM_OP_RECV;
}

static collshim_status check(const collshim_request *request, const char *call) {
    return request ? cs_group_check_handle(request->group, call)
                   : cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: the request is NULL", call);
}

static void time_out(collshim_request *request, double timeout) {
    collshim_group *group = request->group;
    cs_job_lock(group->job);
    if (!cs_request_done(request)) {
        cs_group_diagnose(
            group, &(cs_trouble){.status = COLLSHIM_ERROR_TIMEOUT,
                                 .collective = cs_max(cs_recorder_latest(&group->collectives), 1),
                                 .waited = timeout});
    }
    cs_job_unlock(group->job);
}

/* The thread that runs the collective keeps its deadline. This one also keeps a deadline of its
 * own, since the collective may still be in line. */
static void await_collective(collshim_request *request, double timeout) {
    if (timeout == 0) {
        cs_queue_help(&request->group->queue, request);
    } else if (timeout > cs_group_timeout(request->group)) {
        atomic_store(&request->timeout, timeout);
    }
    for (cs_wait wait = {0}; !cs_request_done(request);) {
        cs_pause pause = cs_back_off(&wait, 0);
        if (timeout > 0 && pause.waited > timeout) {
            time_out(request, timeout);
            timeout = 0;
        }
        /* Yielding to the worker is no faster than sleeping, and takes time from it. */
        cs_bell_arm(&request->bell);
        if (!cs_request_done(request)) {
            cs_bell_sleep(&request->bell, NAP);
        }
    }
}

collshim_status collshim_request_wait(collshim_request *request, double timeout) {
    CS_TRY(check(request, "request_wait"));
    if (!(timeout >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "request_wait: the timeout is %g; give seconds, or 0 for the group's",
                        timeout);
    }
    if (!cs_request_done(request) && is_transfer(request)) {
        cs_job_lock(request->group->job);
        cs_messages_await(request, timeout);
        cs_job_unlock(request->group->job);
    } else if (!cs_request_done(request)) {
        await_collective(request, timeout);
    }
    return cs_request_result(request);
}

collshim_status collshim_request_test(collshim_request *request, bool *done) {
    CS_TRY(check(request, "request_test"));
    if (!done) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "request_test: `done` is NULL");
    }
    if (!cs_request_done(request) && is_transfer(request)) {
        cs_job_lock(request->group->job);
        cs_messages_poll(request);
        cs_job_unlock(request->group->job);
    }
    *done = cs_request_done(request);
    return *done ? cs_request_result(request) : COLLSHIM_OK;
}

collshim_status collshim_request_on_completion(collshim_request *request,
                                               void (*callback)(void *argument), void *argument) {
    CS_TRY(check(request, "request_on_completion"));
    if (!callback || atomic_fetch_or(&request->progress, CALLBACK_CLAIMED) & CALLBACK_CLAIMED) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "request_on_completion: %s",
                        callback ? "the request already has a callback" : "the callback is NULL");
    }
    request->callback = callback;
    request->argument = argument;
    if (atomic_fetch_or(&request->progress, CALLBACK_SET) & DONE) {
        callback(argument);
    }
    return COLLSHIM_OK;
}
