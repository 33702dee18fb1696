#include "tests/scenarios/waits.h"

#include <stdlib.h>

collshim_status in_collective(collshim_group *group, double timeout) {
    CHECK_OK(collshim_group_set_timeout(group, timeout));
    return trial_try(group, &small_call);
}

collshim_status in_polled_collective(collshim_group *group, double timeout) {
    trial call = large_call;
    call.completion = COMPLETION_POLL;
    CHECK_OK(collshim_group_set_timeout(group, timeout));
    return trial_try(group, &call);
}

collshim_status in_request(collshim_group *group, double timeout) {
    collshim_request *request = NULL;
    collshim_status status = collshim_barrier(group, &request);
    status = status == COLLSHIM_OK ? collshim_request_wait(request, timeout) : status;
    collshim_request_destroy(request);
    return status;
}

collshim_status in_recv(collshim_group *group, double timeout) {
    int32_t value = 0;
    CHECK_OK(collshim_group_set_timeout(group, timeout));
    return collshim_recv(group, &value, 1, COLLSHIM_INT32, 1, 0, NULL, NULL);
}

collshim_status in_send(collshim_group *group, double timeout) {
    size_t bytes = 64 * (size_t)MIB; /* more than anything would buffer */
    char *data = allocate(bytes, 1);
    CHECK_OK(collshim_group_set_timeout(group, timeout));
    collshim_status status = collshim_send(group, data, bytes, COLLSHIM_UINT8, 1, 0, NULL);
    free(data);
    return status;
}

/* On a tag that nobody sends with. */
collshim_status in_recv_from_anyone(collshim_group *group, double timeout) {
    (void)timeout;
    return collshim_recv(group, NULL, 0, COLLSHIM_INT8, COLLSHIM_ANY_SOURCE, 1,
                         &(collshim_message_info){.struct_size = sizeof(collshim_message_info)},
                         NULL);
}

collshim_status in_new_group(collshim_group *group, double timeout) {
    collshim_group *made = NULL;
    return collshim_group_create(group, (int[]){0, 1}, 2, timeout, &made);
}
