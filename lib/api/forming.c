#include "lib/api/forming.h"

#include "base/descriptors.h"
#include "lib/control/failure.h"
#include "lib/control/joining.h"

static collshim_status form(collshim_group *group, cs_greeting *greeting,
                            cs_shm_bootstrap *bootstrap, bool *enrolled) {
    cs_members *members = &group->members;
    greeting->leader = cs_node_leader(&group->engine);
    if (group->engine.shape.node_size > 1 && greeting->leader == members->rank) {
        CS_TRY(cs_shm_bootstrap_open(bootstrap));
        greeting->bootstrap = bootstrap->name;
    }
    cs_control_lock(members->control);
    collshim_status status = cs_members_enrol(members);
    *enrolled = status == COLLSHIM_OK;
    if (*enrolled) {
        status = cs_members_greet(members, greeting);
    }
    cs_control_unlock(members->control);
    CS_TRY(status);
    return cs_engine_open(&group->engine, &group->job->terms, bootstrap, greeting->bootstrap);
}

static void abandon(collshim_group *group, collshim_status status, bool enrolled) {
    cs_members *members = &group->members;
    cs_saved_error cause = cs_error_save();
    if (enrolled) {
        cs_control_lock(members->control);
        cs_members_failf(members, status, "rank %d could not join: %s", members->rank,
                         cause.message);
        cs_control_unlock(members->control);
        cs_group_leave(group, 0, true);
    }
    cs_members_release(members);
    cs_error_restore(&cause);
}

collshim_status cs_group_form(cs_job *job, collshim_group *parent, const int *ranks, int count,
                              double timeout, collshim_group **formed) {
    CS_RESERVE_STANDARD_DESCRIPTORS();
    collshim_group *group;
    collshim_status status = cs_group_new(job, parent, ranks, count, timeout, &group);
    bool enrolled = false;
    if (status == COLLSHIM_OK) {
        cs_greeting greeting = {.parent = parent ? &parent->members : NULL, .ranks = ranks};
        cs_shm_bootstrap bootstrap = {0};
        status = form(group, &greeting, &bootstrap, &enrolled);
        cs_shm_bootstrap_close(&bootstrap);
    }
    if (status != COLLSHIM_OK) {
        if (group) {
            abandon(group, status, enrolled);
        }
        return status;
    }
    cs_members *members = &group->members;
    cs_control_lock(members->control);
    members->roll.stage = CS_FORMED;
    cs_control_unlock(members->control);
    cs_log(CS_LOG_INFO, "rank %d of %d%s uses %s: %s", members->rank, members->size,
           parent ? " in a subgroup" : "", members->backend, job->reason);
    *formed = group;
    return COLLSHIM_OK;
}
