#include "lib/coll/hand_over.h"

#include "lib/coll/deadlines.h"
#include "lib/control/diagnosis.h"
#include "lib/control/failure.h"

/* The status only ends the wait. cs_hand_over_end() then finds out what happened. */
static collshim_status pause_in_hand_over(void *context, cs_wait *wait) {
    cs_members *group = context;
    CS_TRY(cs_members_failure(group));
    CS_TRY(cs_members_are_called_off(group) ? COLLSHIM_ERROR_ABORTED : COLLSHIM_OK);
    double waited = cs_idle(wait);
    if (waited > CS_LOSS_GRACE && atomic_load(&group->health.member_lost)) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    return waited < cs_members_timeout(group) ? COLLSHIM_OK : COLLSHIM_ERROR_TIMEOUT;
}

cs_patience cs_patience_of(cs_members *group) {
    return (cs_patience){pause_in_hand_over, group};
}

collshim_status cs_hand_over_end(cs_members *group, const char *call, collshim_status status) {
    if (status == COLLSHIM_OK) {
        return COLLSHIM_OK;
    }
    cs_saved_error cause = cs_error_save();
    cs_control_lock(group->control);
    cs_members_follow_parent(group);
    if (status == COLLSHIM_ERROR_PEER_LOST || status == COLLSHIM_ERROR_TIMEOUT) {
        cs_diagnose(
            group,
            &(cs_trouble){.status = status, .call = call, .waited = cs_members_timeout(group)});
    } else {
        cs_members_failf(group, status, "%s failed on rank %d: %s", call, group->rank,
                         cause.message);
    }
    cs_control_unlock(group->control);
    return cs_members_check(group);
}
