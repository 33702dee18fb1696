#include "lib/api/closing.h"

#include "lib/control/leaving.h"
#include "lib/p2p/matching.h"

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

void cs_closing_await(collshim_group *group) {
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
