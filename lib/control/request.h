/* One call from its entry to its completion: the start of a collective's or a message's state.
 *
 * A request belongs to its caller, and a blocking call keeps it on the stack. Another thread may
 * touch it only while it is listed, and only under the lock of that list. That thread never takes a
 * reference: what it needs after dropping the lock, it copies first. */
#ifndef CS_CONTROL_REQUEST_H
#define CS_CONTROL_REQUEST_H

#include "base/arena.h"
#include "lib/control/members.h"

struct collshim_request {
    cs_summary summary;
    cs_arena arena;

    /* The rest is set only by cs_request_open(). */
    cs_members *group;
    atomic_int references; /* the caller's, and the library's until it completes */
    atomic_uint progress;
    cs_bell bell;
    collshim_status status;
    void (*callback)(void *argument);
    void *argument;
};

/* Readies a request that another thread may complete. It holds a reference to the group. */
void cs_request_open(collshim_request *request, cs_members *group);

/* Gives up the library's reference. */
void cs_request_complete(collshim_request *request, collshim_status status);

/* Gives up a reference. The last one frees the request, so one on a stack keeps the caller's. */
void cs_request_release(collshim_request *request);

bool cs_request_done(const collshim_request *request);
bool cs_request_has_callback(const collshim_request *request);

/* False if it already has one. */
bool cs_request_set_callback(collshim_request *request, void (*callback)(void *), void *argument);

/* The status of a completed request, with its message as the thread's last error. */
collshim_status cs_request_result(const collshim_request *request);

#endif
