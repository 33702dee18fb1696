/* One call from its entry to its completion. A blocking call keeps it on the stack. */
#ifndef CS_REQUEST_H
#define CS_REQUEST_H

#include "base/arena.h"
#include "base/backoff.h"
#include "base/call.h"
#include "base/recorder.h"

#include <sys/queue.h>

/* The state of a send or receive, whose buffer is call.send. Under the job's lock. */
typedef struct cs_transit {
    int peer;
    uint64_t id;
    uint64_t number; /* in the flight record */
    size_t bytes;    /* of the message */
    size_t moved;
    collshim_message_info *info;
    int waiters;
    enum { CS_UNMATCHED, CS_MATCHED, CS_OVER } phase;
} cs_transit;

struct collshim_request {
    cs_summary summary;
    cs_call call;
    _Atomic double timeout; /* overrides the group's if above zero */
    bool aliased; /* call.send is then a copy, to be taken from `original` when the call runs */
    cs_view original;
    cs_arena arena;

    /* The rest is set only by cs_request_open(). */
    collshim_group *group;
    TAILQ_ENTRY(collshim_request) link;
    atomic_int references; /* the caller's, and the library's until it completes */
    atomic_uint progress;
    cs_bell bell;
    collshim_status status;
    void (*callback)(void *argument);
    void *argument;
    cs_transit transit;
};

typedef TAILQ_HEAD(cs_requests, collshim_request) cs_requests;

/* Readies a request that another thread may complete. */
void cs_request_open(collshim_request *request, collshim_group *group);

/* Gives up the library's reference. */
void cs_request_complete(collshim_request *request, collshim_status status);

bool cs_request_done(const collshim_request *request);
bool cs_request_has_callback(const collshim_request *request);

/* The status of a completed request, with its message as the thread's last error. */
collshim_status cs_request_result(const collshim_request *request);

#endif
