#include "lib/api/group.h"

#include "lib/api/closing.h"
#include "lib/coll/run.h"
#include "lib/control/failure.h"
#include "lib/control/leaving.h"
#include "lib/p2p/deadlines.h"
#include "lib/p2p/matching.h"
#include "lib/p2p/p2p.h"

#include <math.h>
#include <stdlib.h>

/* At exit, how long a thread may take to come out of an aborted call. */
static const double EXIT_PATIENCE = 2;

static collshim_group *group_of(cs_members *members) {
    return (collshim_group *)((char *)members - offsetof(collshim_group, members));
}

static void destroy(cs_members *members) {
    collshim_group *group = group_of(members);
    cs_job_release(group->job);
    cs_engine_free(&group->engine);
    cs_p2p_free(&group->p2p);
    cs_members_free(members);
    free(group->tuning);
    free(group);
}

collshim_backend cs_group_backend(const collshim_group *group) {
    const cs_shape *shape = &group->engine.shape;
    if (shape->named_backend) {
        return group->job->settings.backend;
    }
    if (shape->nodes == 1) {
        return group->members.alone ? COLLSHIM_BACKEND_LOCAL : COLLSHIM_BACKEND_SHM;
    }
    if (shape->widest > 1) {
        return COLLSHIM_BACKEND_AUTO;
    }
    return group->job->over_mpi ? COLLSHIM_BACKEND_MPI : COLLSHIM_BACKEND_GLOO;
}

static const char *backend_name(const collshim_group *group) {
    if (cs_group_backend(group) != COLLSHIM_BACKEND_AUTO) {
        return collshim_backend_name(cs_group_backend(group));
    }
    return group->job->over_mpi ? "shm+mpi" : "shm+gloo";
}

collshim_status cs_group_new(cs_job *job, const collshim_group *parent, const int *ranks, int count,
                             double timeout, collshim_group **made) {
    collshim_group *group = *made = calloc(1, sizeof *group);
    if (!group) {
        return cs_no_memory();
    }
    group->job = job;
    atomic_fetch_add(&job->references, 1);
    cs_members *members = &group->members;
    members->destroy = destroy;
    members->is_world = !parent;
    CS_TRY(cs_members_init(members, &job->control, count, timeout));
    for (int rank = 0; rank < count; rank++) {
        int world_rank = members->world_ranks[rank] =
            parent ? parent->members.world_ranks[ranks[rank]] : rank;
        members->rank = world_rank == job->control.rank ? rank : members->rank;
    }
    cs_queue_init(&group->queue, &group->engine, &job->workers);
    CS_TRY(cs_p2p_init(&group->p2p, members, &job->streams));
    CS_TRY(cs_engine_init(&group->engine, members, &job->terms));
    group->funneled = job->control.funneled && cs_spans_nodes(&group->engine);
    members->backend = backend_name(group);
    return parent ? COLLSHIM_OK : cs_plan_check_tuning(&group->engine.shape);
}

static bool calls_end(collshim_group *group, double patience) {
    for (cs_wait wait = {0}; atomic_load(&group->visitors);) {
        if (cs_idle(&wait) > patience) {
            return false;
        }
    }
    return cs_queue_close(&group->queue, patience);
}

static bool has_calls_pending(const collshim_group *group) {
    return cs_queue_busy(&group->queue) || atomic_load(&group->visitors) ||
           cs_p2p_moving(&group->p2p);
}

/* With the control lock. Returns the group's failure, unless the program has heard of it. */
static collshim_status end_messages(collshim_group *group, int exit_status, bool failed_before) {
    cs_members *members = &group->members;
    cs_p2p_end_receives(&group->p2p, COLLSHIM_ERROR_CANCELLED);
    cs_members_say_goodbye(members, exit_status);
    cs_p2p_drain(&group->p2p);
    if (exit_status == 0 && cs_members_failure(members) == COLLSHIM_OK) {
        cs_p2p_promise_delivery(&group->p2p);
    }
    const cs_health *health = &members->health;
    bool unseen =
        atomic_load(&health->failure_ended_a_request) && !atomic_load(&health->failure_known);
    if (unseen) {
        cs_log(CS_LOG_WARN, "a call of rank %d that nothing waited for has failed: %s",
               members->rank, health->message);
    }
    return !failed_before || unseen ? cs_members_failure(members) : COLLSHIM_OK;
}

collshim_status cs_group_leave(collshim_group *group, int exit_status, bool may_drain) {
    cs_members *members = &group->members;
    cs_control *control = members->control;
    cs_control_lock(control);
    bool mine_to_leave = members->roll.stage < CS_LEAVING;
    if (mine_to_leave) {
        members->roll.stage = CS_LEAVING;
    }
    bool failed_before = cs_members_failure(members) != COLLSHIM_OK;
    if (mine_to_leave && !may_drain && has_calls_pending(group)) {
        const char *error = cs_first_error(control);
        cs_members_fail_here(members, COLLSHIM_ERROR_PEER_LOST,
                             " has left, exiting with status %d while its calls were pending%s%s",
                             exit_status, error ? ". The first error was: " : "",
                             error ? error : "");
    }
    cs_control_unlock(control);
    if (!mine_to_leave) {
        return COLLSHIM_OK;
    }
    if (may_drain) {
        cs_closing_await(group);
    }
    bool drained = calls_end(group, may_drain ? INFINITY : EXIT_PATIENCE);
    if (drained) {
        cs_check_last_calls(&group->engine);
    }

    cs_control_lock(control);
    collshim_status status = end_messages(group, exit_status, failed_before);
    cs_control_unlock(control);
    if (drained) { /* otherwise it stays in the job, which therefore stays open */
        cs_engine_close(&group->engine);
        cs_control_lock(control);
        cs_members_strike_off(members);
        cs_control_unlock(control);
    }
    return status;
}

void cs_group_leave_all(cs_job *job, int exit_status, bool may_drain) {
    for (;;) {
        cs_control_lock(&job->control);
        cs_members *members = LIST_FIRST(&job->control.groups);
        while (members && members->roll.stage != CS_FORMED) {
            members = LIST_NEXT(members, roll.link);
        }
        if (members) {
            cs_members_retain(members);
        }
        cs_control_unlock(&job->control);
        if (!members) {
            return;
        }
        cs_group_leave(group_of(members), exit_status, may_drain);
        cs_members_release(members);
    }
}
