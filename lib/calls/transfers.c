/* The entry points of send and receive. */
#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/calls/describe.h"
#include "lib/calls/tensors.h"
#include "lib/group.h"

#include <stdlib.h>

typedef struct transfer {
    collshim_operation operation;
    const collshim_tensor *buffer;
    collshim_dtype dtype;
    int peer;
    int tag;
    collshim_message_info *info;
} transfer;

static collshim_status describe(const collshim_group *group, const transfer *wanted,
                                collshim_request *request) {
    bool receives = wanted->operation == COLLSHIM_OP_RECV;
    CS_TRY(cs_check_dtype(wanted->dtype));
    if (!receives || wanted->peer != COLLSHIM_ANY_SOURCE) {
        CS_TRY(cs_check_rank(group, receives ? "source" : "destination", wanted->peer));
    }
    if (wanted->tag < 0) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the tag is %d; tags are zero or more",
                        wanted->tag);
    }
    collshim_message_info unused;
    if (wanted->info) {
        CS_TRY(cs_sized_read("collshim_message_info", wanted->info, &unused, sizeof unused));
    }
    size_t element = cs_types[wanted->dtype].size;
    CS_TRY(cs_tensors_view(&(cs_operand){"buffer", wanted->buffer, 1, 1, .written = receives},
                           element, &request->arena, &request->call.send));
    request->summary = (cs_summary){.count = request->call.send.bytes / element,
                                    .operation = (uint8_t)wanted->operation,
                                    .dtype = (uint8_t)wanted->dtype,
                                    .detailed = true,
                                    .peer = wanted->peer,
                                    .tag = wanted->tag};
    request->transit = (cs_transit){.peer = wanted->peer, .info = wanted->info};
    return COLLSHIM_OK;
}

static collshim_status start(collshim_group *group, const transfer *wanted,
                             collshim_request *request, bool blocks) {
    cs_arena_init(&request->arena);
    collshim_status status = describe(group, wanted, request);
    if (status != COLLSHIM_OK) {
        return cs_error(status, "%s: %s", cs_operations[wanted->operation].name,
                        collshim_last_error());
    }
    cs_job_lock(group->job);
    status = cs_messages_start(group, request, blocks);
    cs_job_unlock(group->job);
    return status;
}

static collshim_status submit(collshim_group *group, transfer wanted, collshim_request **handle) {
    if (handle) {
        *handle = NULL;
    }
    CS_TRY(cs_group_check(group, cs_operations[wanted.operation].name));
    collshim_request on_stack;
    collshim_request *request = handle ? malloc(sizeof *request) : &on_stack;
    if (!request) {
        return cs_no_memory();
    }
    collshim_status status = start(group, &wanted, request, !handle);
    if (status == COLLSHIM_OK && handle) {
        *handle = request;
        return COLLSHIM_OK;
    }
    if (status == COLLSHIM_OK) {
        status = cs_request_result(request);
        cs_group_release(group);
    }
    cs_arena_free(&request->arena);
    if (handle) {
        free(request);
    }
    return status;
}

collshim_status collshim_send_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int destination, int tag,
                                      collshim_request **request) {
    return submit(group, (transfer){COLLSHIM_OP_SEND, buffer, dtype, destination, tag, NULL},
                  request);
}

collshim_status collshim_recv_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int source, int tag,
                                      collshim_message_info *info, collshim_request **request) {
    return submit(group, (transfer){COLLSHIM_OP_RECV, buffer, dtype, source, tag, info}, request);
}

collshim_status collshim_send(collshim_group *group, const void *buffer, size_t count,
                              collshim_dtype dtype, int destination, int tag,
                              collshim_request **request) {
    collshim_tensor tensor = collshim_dense(buffer, count);
    return collshim_send_strided(group, &tensor, dtype, destination, tag, request);
}

collshim_status collshim_recv(collshim_group *group, void *buffer, size_t count,
                              collshim_dtype dtype, int source, int tag,
                              collshim_message_info *info, collshim_request **request) {
    collshim_tensor tensor = collshim_dense(buffer, count);
    return collshim_recv_strided(group, &tensor, dtype, source, tag, info, request);
}
