/* The entry points that take a request. */
#include "lib/coll/queue.h"
#include "lib/p2p/p2p.h"

static collshim_status check(const collshim_request *request, const char *call) {
    return request ? cs_members_check_process(request->group, call)
                   : cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: the request is NULL", call);
}

collshim_status collshim_request_wait(collshim_request *request, double timeout) {
    CS_ENTER_LIBRARY();
    CS_TRY(check(request, "request_wait"));
    if (!(timeout >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "request_wait: the timeout is %g; give seconds, or 0 for the group's",
                        timeout);
    }
    if (!cs_request_done(request) && cs_is_transfer(request->summary.operation)) {
        cs_p2p_wait((cs_message *)request, timeout);
    } else if (!cs_request_done(request)) {
        cs_queue_wait((cs_collective *)request, timeout);
    }
    return cs_request_result(request);
}

collshim_status collshim_request_wait_for(collshim_request *request, double seconds, bool *done) {
    CS_ENTER_LIBRARY();
    CS_TRY(check(request, "request_wait_for"));
    if (!done) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "request_wait_for: `done` is NULL");
    }
    if (!(seconds > 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "request_wait_for: the time is %g; give seconds above zero", seconds);
    }
    if (!cs_request_done(request) && cs_is_transfer(request->summary.operation)) {
        cs_p2p_wait_for((cs_message *)request, seconds);
    } else if (!cs_request_done(request)) {
        cs_queue_wait_for((cs_collective *)request, seconds);
    }
    *done = cs_request_done(request);
    return *done ? cs_request_result(request) : COLLSHIM_OK;
}

collshim_status collshim_request_set_timeout(collshim_request *request, double timeout) {
    CS_TRY(check(request, "request_set_timeout"));
    if (!(timeout >= 0)) {
        return cs_error(
            COLLSHIM_ERROR_ARGUMENT,
            "request_set_timeout: the timeout is %g; give seconds, or 0 for the group's", timeout);
    }
    if (cs_is_transfer(request->summary.operation)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "request_set_timeout: a send or receive has no deadline but its wait's");
    }
    if (!cs_request_done(request)) {
        cs_collective *collective = (cs_collective *)request;
        atomic_store(&collective->timeout_is_own, timeout > 0);
        atomic_store(&collective->timeout,
                     timeout > 0 ? timeout : cs_members_timeout(request->group));
    }
    return COLLSHIM_OK;
}

/* How long a program that polls is taken to have waited. */
static const double POLLER_HAS_WAITED = 1e-3;

collshim_status collshim_request_test(collshim_request *request, bool *done) {
    CS_ENTER_LIBRARY();
    CS_TRY(check(request, "request_test"));
    if (!done) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "request_test: `done` is NULL");
    }
    if (!cs_request_done(request)) {
        cs_drive_progress(POLLER_HAS_WAITED);
    }
    if (!cs_request_done(request) && cs_is_transfer(request->summary.operation)) {
        cs_p2p_test((cs_message *)request);
    }
    *done = cs_request_done(request);
    return *done ? cs_request_result(request) : COLLSHIM_OK;
}

collshim_status collshim_request_on_completion(collshim_request *request,
                                               void (*callback)(void *argument), void *argument) {
    CS_TRY(check(request, "request_on_completion"));
    if (!callback || !cs_request_set_callback(request, callback, argument)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "request_on_completion: %s",
                        callback ? "the request already has a callback" : "the callback is NULL");
    }
    return COLLSHIM_OK;
}

void collshim_request_destroy(collshim_request *request) {
    CS_ENTER_LIBRARY();
    if (request) {
        cs_request_release(request);
    }
}
