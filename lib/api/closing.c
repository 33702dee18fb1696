#include "lib/api/closing.h"

#include "lib/coll/run.h"
#include "lib/control/failure.h"
#include "lib/control/leaving.h"
#include "lib/p2p/deadlines.h"
#include "lib/p2p/matching.h"
#include "lib/p2p/p2p.h"

#include <math.h>

/* At exit, how long a thread may take to come out of an aborted call. */
static const double EXIT_PATIENCE = 2;

/* A peer that is only late may have another thread in a receive, which the news would fail. */
static const double SILENT_FOR = 1;
static const double TELL_EVERY = 0.1;

static void mark(collshim_group *group) {
    cs_members *members = &group->members;
    cs_control_lock(members->control);
    members->roll.is_doomed = true;
    cs_control_unlock(members->control);
}

collshim_status collshim_group_begin_destroy(collshim_group *group) {
    CS_ENTER_LIBRARY();
    CS_TRY(cs_group_check_handle(group, "group_begin_destroy"));
    mark(group);
    return COLLSHIM_OK;
}

static void tell_peers(cs_job *job, void *unused) {
    (void)unused;
    cs_control_lock(&job->control);
    cs_members *members;
    LIST_FOREACH (members, &job->control.groups, roll.link) {
        const collshim_group *group = CS_OWNER(members, collshim_group, members);
        if (members->roll.is_doomed && !atomic_load(&group->visitors)) {
            /* In this order, a call that begins meanwhile is counted twice, and not missed. */
            uint64_t collectives = cs_queue_length(&group->queue);
            collectives += cs_latest_collective(members);
            bool receives = !TAILQ_EMPTY(&group->p2p.posted);
            cs_members_say_closing(members, receives ? CS_STARTS_NOTHING : CS_TAKES_NOTHING,
                                   collectives);
        }
    }
    cs_control_unlock(&job->control);
}

/* Peers that wait for anything else from this rank would never come to its last collectives. So if
 * those take long, this tells them what not to expect. */
static void await_collectives(collshim_group *group) {
    mark(group);
    double next = SILENT_FOR;
    for (cs_wait wait = {0}; cs_queue_busy(&group->queue);) {
        double waited = cs_idle(&wait);
        if (waited > next) {
            next = waited + TELL_EVERY;
            cs_job_for_each(tell_peers, NULL);
        }
    }
    cs_control_lock(group->members.control);
    bool waits_again = cs_p2p_moving(&group->p2p); /* after the goodbye, for its messages */
    cs_control_unlock(group->members.control);
    if (waits_again) {
        cs_job_for_each(tell_peers, NULL);
    }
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
        await_collectives(group);
    }
    bool drained = calls_end(group, may_drain ? INFINITY : EXIT_PATIENCE);
    bool late_mismatch = drained && cs_check_last_calls(&group->engine);

    cs_control_lock(control);
    collshim_status status = end_messages(group, exit_status, failed_before && !late_mismatch);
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
        cs_group_leave(CS_OWNER(members, collshim_group, members), exit_status, may_drain);
        cs_members_release(members);
    }
}

void cs_group_drop_candidates(collshim_group *group) {
    for (collshim_group *each; (each = SLIST_FIRST(&group->candidates));) {
        SLIST_REMOVE_HEAD(&group->candidates, candidacy);
        cs_group_leave(each, 0, true);
        cs_members_release(&each->members);
    }
}
