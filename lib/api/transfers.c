/* The entry points of send and receive. */
#include "lib/api/submit.h"

collshim_status collshim_send_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int destination, int tag,
                                      collshim_request **request) {
    cs_arguments arguments = {COLLSHIM_OP_SEND, dtype, .root = destination, .send = buffer,
                              .tag = tag};
    return cs_submit(group, &arguments, request);
}

collshim_status collshim_recv_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int source, int tag,
                                      collshim_message_info *info, collshim_request **request) {
    cs_arguments arguments = {COLLSHIM_OP_RECV, dtype,      .root = source,
                              .send = buffer,   .tag = tag, .info = info};
    return cs_submit(group, &arguments, request);
}

collshim_status collshim_recv_any_type(collshim_group *group, const collshim_tensor *buffer,
                                       collshim_dtype dtype, int source, int tag,
                                       collshim_message_info *info, collshim_request **request) {
    cs_arguments arguments = {COLLSHIM_OP_RECV, dtype,        .root = source,  .send = buffer,
                              .tag = tag,       .info = info, .any_type = true};
    return cs_submit(group, &arguments, request);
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
