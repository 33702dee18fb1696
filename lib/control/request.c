#include "lib/control/request.h"

#include <stdlib.h>

enum { DONE = 1, CALLBACK_CLAIMED = 2, CALLBACK_SET = 4 };

void cs_request_open(collshim_request *request, cs_members *group) {
    request->group = group;
    cs_members_retain(group);
    atomic_init(&request->references, 2);
    atomic_init(&request->progress, 0);
    atomic_init(&request->bell.armed, 0);
}

void cs_request_release(collshim_request *request) {
    if (atomic_fetch_sub(&request->references, 1) == 1) {
        cs_members_release(request->group);
        cs_arena_free(&request->arena);
        free(request);
    }
}

void cs_request_complete(collshim_request *request, collshim_status status) {
    request->status = status;
    if (status != COLLSHIM_OK && status != COLLSHIM_ERROR_CANCELLED) {
        atomic_store(&request->group->health.failure_ended_a_request, true);
    }
    if (atomic_fetch_or(&request->progress, DONE) & CALLBACK_SET) {
        request->callback(request->argument);
    }
    cs_bell_ring(&request->bell);
    cs_request_release(request);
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
        cs_members_tell_failure(request->group);
    }
    return request->status;
}

bool cs_request_set_callback(collshim_request *request, void (*callback)(void *), void *argument) {
    if (atomic_fetch_or(&request->progress, CALLBACK_CLAIMED) & CALLBACK_CLAIMED) {
        return false;
    }
    request->callback = callback;
    request->argument = argument;
    if (atomic_fetch_or(&request->progress, CALLBACK_SET) & DONE) {
        callback(argument);
    }
    return true;
}
