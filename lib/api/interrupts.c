/* The entry points that end waits from outside, as for Ctrl-C. */
#include "base/interruption.h"
#include "lib/api/group.h"
#include "lib/control/failure.h"
#include "lib/control/shrinking.h"

static bool (*_Atomic programs_check)(void);

static bool began_within(const cs_history *history, double seconds) {
    uint64_t latest = cs_sequence_latest(&history->sequence);
    cs_record record;
    struct timespec now;
    clock_gettime(history->recorder.clock, &now);
    return latest && cs_recorder_read(&history->recorder, latest, &record) &&
           (double)now.tv_sec + 1e-9 * ((double)now.tv_nsec - (double)record.start) < seconds;
}

static bool is_stalled(const collshim_group *group, double seconds) {
    const cs_members *members = &group->members;
    /* A queue that is closed stays held. */
    bool has_collectives = cs_queue_busy(&group->queue) && !atomic_load(&group->queue.closed);
    bool has_calls = has_collectives || group->p2p.pending || atomic_load(&group->visitors) ||
                     members->roll.stage == CS_FORMING;
    return has_calls && !(seconds > 0 && (began_within(&members->collectives, seconds) ||
                                          began_within(&members->transfers, seconds)));
}

static void interrupt_job(cs_job *job, void *seconds) {
    cs_control_lock(&job->control);
    cs_members *members;
    LIST_FOREACH (members, &job->control.groups, roll.link) {
        if (cs_members_failure(members) == COLLSHIM_OK &&
            is_stalled(CS_OWNER(members, collshim_group, members), *(double *)seconds)) {
            atomic_store(&members->health.failure_known, true);
            cs_members_fail_here(members, COLLSHIM_ERROR_ABORTED, " was interrupted");
        }
        cs_shrinking_withdraw(members);
    }
    cs_control_unlock(&job->control);
}

void collshim_interrupt(double seconds) {
    CS_ENTER_LIBRARY();
    cs_job_for_each(interrupt_job, &seconds);
}

static bool ask(void) {
    bool (*check)(void) = programs_check;
    bool ends = check && check();
    if (ends) {
        collshim_interrupt(0);
    }
    return ends;
}

void collshim_set_interrupt_check(bool (*check)(void)) {
    programs_check = check;
    cs_set_interruption_hook(check ? ask : NULL);
}
