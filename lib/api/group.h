/* A group is one part from each layer that has state for it. Each part says what guards it. */
#ifndef CS_API_GROUP_H
#define CS_API_GROUP_H

#include "lib/api/job.h"
#include "lib/coll/queue.h"

struct collshim_group {
    cs_job *job;
    bool funneled;         /* its calls need a thread that may call MPI */
    atomic_int visitors;   /* see cs_group_visit() */
    cs_tuning *tuning;     /* from collshim_group_set_tuning(), in place of the job's */
    atomic_bool is_shrunk; /* or is being */
    int *lost;             /* in the shrink that made it */
    /* The groups that its shrink has formed and not decided on. Only that call adds to them. */
    SLIST_HEAD(, collshim_group) candidates;
    SLIST_ENTRY(collshim_group) candidacy;
    cs_queue queue;
    cs_engine engine;
    cs_p2p p2p;
    cs_members members; /* holds the count of references */
};

/* Makes a group that has yet to join its peers, of these ranks of `parent` or with no parent of the
 * world. Release a `*made` that is set, even if this fails. */
collshim_status cs_group_new(cs_job *job, const collshim_group *parent, const int *ranks, int count,
                             double timeout, collshim_group **made);

/* COLLSHIM_BACKEND_AUTO only if it works on two levels. */
collshim_backend cs_group_backend(const collshim_group *group);

/* Brackets a call that waits outside the queue and has no request. Leaving waits for its end. */
static inline void cs_group_visit(collshim_group *group) {
    atomic_fetch_add(&group->visitors, 1);
}

static inline collshim_status cs_group_end_visit(collshim_group *group, collshim_status status) {
    atomic_fetch_sub(&group->visitors, 1);
    return status;
}

/* Refuses a handle that is NULL or belongs to the parent process. */
static inline collshim_status cs_group_check_handle(const collshim_group *group, const char *call) {
    return group ? cs_members_check_process(&group->members, call)
                 : cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: the group is NULL", call);
}

/* Refuses a thread that could not move the group's data. */
static inline collshim_status cs_group_check_thread(const collshim_group *group, const char *call) {
    if (group->funneled && !cs_mpi_may_call()) {
        return cs_error(COLLSHIM_ERROR_UNSUPPORTED,
                        "%s: this group's data goes by MPI, which was started at a level that lets "
                        "only its main thread call it. Make the call there, or ask MPI_Init_thread "
                        "for MPI_THREAD_MULTIPLE.",
                        call);
    }
    return COLLSHIM_OK;
}

/* Both, and refuses a failed group with its first error. */
static inline collshim_status cs_group_check(collshim_group *group, const char *call) {
    CS_TRY(cs_group_check_handle(group, call));
    CS_TRY(cs_members_check(&group->members));
    return cs_group_check_thread(group, call);
}

#endif
