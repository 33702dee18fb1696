#include "lib/api/forming.h"

#include "base/descriptors.h"
#include "lib/api/closing.h"
#include "lib/coll/hand_over.h"
#include "lib/control/failure.h"

/* All that can fail before the other members have heard of this one. */
static collshim_status prepare(collshim_group *group, cs_greeting *greeting,
                               cs_shm_bootstrap *bootstrap) {
    cs_members *members = &group->members;
    greeting->leader = cs_node_leader(&group->engine);
    /* A rank that was lost inside MPI's blocking call for a communicator would end the job. */
    greeting->out_of_comms =
        greeting->attempt || atomic_load(&members->control->native_comms) >= CS_MOST_NATIVE_COMMS;
    if (group->engine.shape.node_size > 1 && greeting->leader == members->rank) {
        CS_TRY(cs_shm_bootstrap_open(bootstrap));
        greeting->bootstrap = bootstrap->name;
    }
    cs_control_lock(members->control);
    collshim_status status = cs_members_enrol(members);
    cs_control_unlock(members->control);
    return status;
}

static collshim_status decline(cs_control *control, const cs_greeting *greeting,
                               collshim_status status) {
    cs_control_lock(control);
    status = cs_members_decline(control, greeting, status);
    cs_control_unlock(control);
    return status;
}

static collshim_status join(collshim_group *group, cs_greeting *greeting,
                            const cs_shm_bootstrap *bootstrap) {
    cs_members *members = &group->members;
    cs_control_lock(members->control);
    collshim_status status = cs_members_greet(members, greeting);
    cs_control_unlock(members->control);
    if (status == COLLSHIM_OK) {
        if (greeting->out_of_comms) {
            cs_engine_do_without_comm(&group->engine);
        }
        status = cs_engine_open(&group->engine, &group->job->terms, bootstrap, greeting->bootstrap);
        status = cs_hand_over_end(members, cs_greeting_call(greeting), status);
    }
    cs_control_lock(members->control);
    members->roll.parent = NULL;
    members->roll.has_formed = status == COLLSHIM_OK;
    members->roll.stage = status == COLLSHIM_OK ? CS_FORMED : CS_FORMING;
    if (members->roll.has_formed) {
        cs_members_release_news(members);
    }
    cs_control_unlock(members->control);
    if (status != COLLSHIM_OK) {
        cs_saved_error cause = cs_error_save();
        cs_group_leave(group, 0, true);
        cs_error_restore(&cause);
    }
    return status;
}

collshim_status cs_group_form(cs_job *job, collshim_group *parent, cs_greeting greeting,
                              double timeout, collshim_group **formed) {
    CS_RESERVE_STANDARD_DESCRIPTORS();
    greeting.parent = parent ? &parent->members : NULL;
    cs_shm_bootstrap bootstrap = {0};
    collshim_group *group;
    collshim_status status =
        cs_group_new(job, parent, greeting.ranks, greeting.count, timeout, &group);
    status = status == COLLSHIM_OK ? prepare(group, &greeting, &bootstrap) : status;
    status = status == COLLSHIM_OK ? join(group, &greeting, &bootstrap)
                                   : decline(&job->control, &greeting, status);
    cs_shm_bootstrap_close(&bootstrap); /* only now: a guest must first hear of any failure */
    if (status != COLLSHIM_OK) {
        if (group) {
            cs_members_release(&group->members);
        }
        return status;
    }
    const cs_members *members = &group->members;
    cs_log(CS_LOG_INFO, "rank %d of %d%s uses %s: %s", members->rank, members->size,
           parent ? " in a subgroup" : "", members->backend, job->reason);
    *formed = group;
    return COLLSHIM_OK;
}
