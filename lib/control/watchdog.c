#include "lib/control/watchdog.h"

#include "lib/control/diagnosis.h"

#include <stdlib.h>

/* After its group has failed, a call gets this long to come back by itself. */
static const double GRACE = 2;

void cs_watchdog_arm(cs_members *group, double timeout) {
    atomic_fetch_add(&group->health.native_calls, 1);
    atomic_store(&group->health.native_timeout, timeout);
}

void cs_watchdog_disarm(cs_members *group) {
    atomic_store(&group->health.native_timeout, 0);
}

static void end_job(cs_members *group) {
    cs_control *control = group->control;
    cs_log(
        CS_LOG_ERROR,
        "%s World rank %d is stuck in a blocking MPI call that cannot be taken back, so the job is "
        "being aborted.",
        group->health.message, control->rank);
    if (control->transport && control->transport->abort_job) {
        control->transport->abort_job(control->transport->context);
    }
    _Exit(EXIT_FAILURE);
}

/* Seconds that the group's blocking call has been seen to run. */
static double time_call(cs_members *group) {
    uint64_t call = atomic_load(&group->health.native_calls);
    if (call != group->roll.watchdog.call) {
        group->roll.watchdog = (cs_watched_call){.call = call};
    }
    return cs_stopwatch_read(&group->roll.watchdog.watch);
}

bool cs_watchdog_check(cs_members *group) {
    double timeout = atomic_load(&group->health.native_timeout);
    if (timeout == 0) {
        return false;
    }
    double seconds = time_call(group);
    cs_watched_call *watched = &group->roll.watchdog;
    if (cs_members_failure(group) != COLLSHIM_OK) {
        if (cs_stopwatch_read(&watched->since_failure) > GRACE) {
            end_job(group);
        }
        return false;
    }
    bool lost =
        atomic_load(&group->health.member_lost) && cs_stopwatch_read(&watched->since_loss) > GRACE;
    if (!lost && seconds <= timeout) {
        return false;
    }
    cs_diagnose(group,
                &(cs_trouble){.status = lost ? COLLSHIM_ERROR_PEER_LOST : COLLSHIM_ERROR_TIMEOUT,
                              .collective = cs_latest_collective(group),
                              .call = "making the group",
                              .waited = timeout});
    return true;
}
