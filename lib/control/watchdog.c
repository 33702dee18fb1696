#include "lib/control/watchdog.h"

#include "base/clock.h"
#include "lib/control/diagnosis.h"

#include <stdlib.h>

/* After its group has failed, a call gets this long to come back by itself. */
static const double GRACE = 2;

void cs_watchdog_arm(cs_members *group, double timeout) {
    atomic_store(&group->health.native_deadline, cs_now() + timeout);
}

void cs_watchdog_disarm(cs_members *group) {
    atomic_store(&group->health.native_deadline, 0);
}

static void end_job(cs_members *group) {
    cs_control *control = group->control;
    cs_log(CS_LOG_ERROR,
           "%s Rank %d is stuck in a blocking MPI call that cannot be taken back, so the job is "
           "being aborted.",
           group->health.message, group->rank);
    if (control->transport && control->transport->abort_job) {
        control->transport->abort_job(control->transport->context);
    }
    _Exit(EXIT_FAILURE);
}

void cs_watchdog_check(cs_control *control, double now) {
    cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        double deadline = atomic_load(&group->health.native_deadline);
        bool failed = cs_members_failure(group) != COLLSHIM_OK;
        bool lost = atomic_load(&group->health.member_lost);
        if (deadline == 0) {
            continue;
        }
        if ((failed || lost) && deadline > now + GRACE) {
            atomic_compare_exchange_strong(&group->health.native_deadline, &deadline, now + GRACE);
        } else if (now > deadline && failed) {
            end_job(group);
        } else if (now > deadline) {
            cs_members_retain(group);
            cs_trouble trouble = {.status =
                                      lost ? COLLSHIM_ERROR_PEER_LOST : COLLSHIM_ERROR_TIMEOUT,
                                  .collective = cs_latest_collective(group),
                                  .waited = cs_members_timeout(group)};
            cs_diagnose(group, &trouble);
            cs_members_release(group);
            return; /* the lock was dropped, so the list may have changed */
        }
    }
}
