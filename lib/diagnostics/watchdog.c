#include "lib/diagnostics/watchdog.h"

#include "base/clock.h"
#include "lib/diagnostics/failure.h"
#include "lib/service.h"

#include <stdlib.h>

/* After its group has failed, a call gets this long to come back by itself. */
static const double GRACE = 2;

void cs_watchdog_arm(collshim_group *group, double timeout) {
    cs_critical_enter();
    atomic_store(&group->native_deadline, cs_now() + timeout);
}

void cs_watchdog_disarm(collshim_group *group) {
    atomic_store(&group->native_deadline, 0);
    cs_critical_leave();
}

static void end_job(collshim_group *group) {
    cs_job *job = group->job;
    cs_log(CS_LOG_ERROR,
           "%s Rank %d is stuck in a blocking MPI call that cannot be taken back, so the job is "
           "being aborted.",
           group->message, group->rank);
    if (job->transport.abort_job) {
        job->transport.abort_job(job->transport.context);
    }
    _Exit(EXIT_FAILURE);
}

void cs_watchdog_check(cs_job *job, double now) {
    collshim_group *group;
    LIST_FOREACH(group, &job->groups, link) {
        double deadline = atomic_load(&group->native_deadline);
        bool failed = cs_group_failure(group) != COLLSHIM_OK;
        bool lost = atomic_load(&group->member_lost);
        if (deadline == 0) {
            continue;
        }
        if ((failed || lost) && deadline > now + GRACE) {
            atomic_compare_exchange_strong(&group->native_deadline, &deadline, now + GRACE);
        } else if (now > deadline && failed) {
            end_job(group);
        } else if (now > deadline) {
            atomic_fetch_add(&group->references, 1);
            cs_trouble trouble = {.status =
                                      lost ? COLLSHIM_ERROR_PEER_LOST : COLLSHIM_ERROR_TIMEOUT,
                                  .collective = cs_recorder_latest(&group->collectives),
                                  .waited = cs_group_timeout(group)};
            cs_group_diagnose(group, &trouble);
            cs_group_release(group);
            return; /* the lock was dropped, so the list may have changed */
        }
    }
}
