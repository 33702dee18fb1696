#ifndef CS_GROUP_H
#define CS_GROUP_H

#include "base/error.h"
#include "base/recorder.h"
#include "fallback/network.h"
#include "lib/calls/queue.h"
#include "lib/job.h"
#include "lib/mail/messages.h"
#include "lib/process.h"
#include "lib/shm/steps.h"

/* Which algorithms a group's collectives use. */
typedef enum cs_route { CS_ALONE, CS_ON_NODE, CS_OVER_NETWORK } cs_route;

typedef struct cs_member {
    uint32_t handle; /* its own name for the group */
    bool greeted;
    bool left;
    bool lost;
    int exit_status;
    uint64_t collectives; /* that it made before it left */
    size_t debt;          /* eager bytes sent to it and not yet credited */
    size_t credit;        /* eager bytes received from it and not yet credited */
} cs_member;

/* What each rank tells the others before an all-to-all. */
typedef struct cs_survey {
    uint64_t balance;
    uint64_t largest;
    uint64_t smallest;
} cs_survey;

struct collshim_group {
    /* Fixed once the group has formed. */
    cs_job *job;
    int rank;
    int size;
    uint64_t id; /* the same on all members */
    cs_route route;
    uint32_t handle; /* this rank's name for it, in packets and tags */
    bool is_world;
    int *world_ranks;
    int *tags;
    cs_layout layout;
    void *native_comm; /* the transport's, if it offers collectives */

    atomic_int references;           /* the user's handle, and each request */
    atomic_int visitors;             /* see cs_group_visit() */
    _Atomic collshim_status failure; /* once it is set, `message` never changes */
    atomic_bool failure_ended_a_request;
    atomic_bool failure_known; /* to the program */
    _Atomic double timeout;
    _Atomic uint64_t last_possible; /* later collectives lack a rank that has left */
    atomic_bool member_lost;
    _Atomic double native_deadline; /* while a blocking call of the transport runs, else 0 */
    cs_queue queue;

    /* For the thread that runs the current collective. */
    const collshim_request *running;
    bool committed;       /* peers that get this rank's envelope will enter a blocking call */
    double lingers_until; /* for that, although the group has failed */
    uint64_t warned;      /* of a stall in this collective */
    cs_shm_group shm;
    cs_network net;
    cs_survey *surveys;
    const void **sources; /* for a group that is alone */

    /* Under the job's lock. */
    LIST_ENTRY(collshim_group) link;
    cs_member *members;
    enum { CS_FORMING, CS_FORMED, CS_LEAVING, CS_LEFT } stage;
    cs_messages messages;
    char message[CS_MESSAGE_BYTES];

    cs_recorder collectives;
    cs_recorder transfers;
};

/* Forms the group of these ranks of `parent`, or with no parent the world. */
collshim_status cs_group_form(cs_job *job, collshim_group *parent, const int *ranks, int count,
                              double timeout, collshim_group **formed);

/* Says goodbye, and lets go of all but the handle. Without `may_drain`, pending calls are aborted.
 */
collshim_status cs_group_leave(collshim_group *group, int exit_status, bool may_drain);
void cs_group_leave_all(cs_job *job, int exit_status, bool may_drain);

void cs_group_release(collshim_group *group);

/* The backend's name, as in collshim_group_info. */
const char *cs_group_backend_name(const collshim_group *group);

/* These need the job's lock. */
void cs_group_note_goodbye(collshim_group *group, const cs_packet *packet);
void cs_group_note_loss(collshim_group *group, int world_rank);

/* Sends a packet to a member. `text`, if given, is its payload. */
collshim_status cs_group_post(collshim_group *group, int member, cs_packet packet,
                              const char *text);

/* Brackets a call that waits outside the queue and has no request. Leaving waits for its end. */
static inline void cs_group_visit(collshim_group *group) {
    atomic_fetch_add(&group->visitors, 1);
}

static inline collshim_status cs_group_end_visit(collshim_group *group, collshim_status status) {
    atomic_fetch_sub(&group->visitors, 1);
    return status;
}

/* Whether a member can still answer. */
static inline bool cs_member_present(const cs_member *member) {
    return member->greeted && !member->left && !member->lost;
}

static inline collshim_status cs_group_failure(const collshim_group *group) {
    return atomic_load_explicit(&group->failure, memory_order_acquire);
}

static inline double cs_group_timeout(const collshim_group *group) {
    return atomic_load_explicit(&group->timeout, memory_order_relaxed);
}

/* Makes the group's failure the thread's last error, for a call that is about to return it. */
static inline void cs_group_tell_failure(collshim_group *group) {
    atomic_store(&group->failure_known, true);
    cs_error_format("%s", group->message);
}

/* Refuses a handle that is NULL or belongs to the parent process. */
static inline collshim_status cs_group_check_handle(const collshim_group *group, const char *call) {
    if (!group) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: the group is NULL", call);
    }
    if (group->job->generation != cs_process_generation) {
        return cs_error(COLLSHIM_ERROR_FORKED,
                        "%s: this process was forked from the one that made the group, and cannot "
                        "use it. Make the call in the parent.",
                        call);
    }
    return COLLSHIM_OK;
}

/* Also refuses a failed group, with its first error. */
static inline collshim_status cs_group_check(collshim_group *group, const char *call) {
    collshim_status status = cs_group_check_handle(group, call);
    if (status == COLLSHIM_OK && (status = cs_group_failure(group)) != COLLSHIM_OK) {
        cs_group_tell_failure(group);
    }
    return status;
}

#endif
