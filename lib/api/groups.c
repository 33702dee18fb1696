/* The entry points that act on a group as a whole. */
#include "lib/api/closing.h"
#include "lib/api/forming.h"
#include "lib/control/failure.h"
#include "lib/control/trace.h"

#include <stdlib.h>

static collshim_status check_members(const collshim_group *parent, const cs_greeting *greeting,
                                     bool *listed) {
    const char *call = cs_greeting_call(greeting);
    for (const int *rank = greeting->ranks; rank < greeting->ranks + greeting->count; rank++) {
        if (*rank < 0 || *rank >= parent->members.size) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: there is no rank %d in a group of %d",
                            call, *rank, parent->members.size);
        }
        if (listed[*rank]) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: rank %d is listed twice", call, *rank);
        }
        listed[*rank] = true;
    }
    return listed[parent->members.rank]
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_ARGUMENT,
                          "%s: only members call it, and rank %d is not in the list", call,
                          parent->members.rank);
}

static collshim_status create(collshim_group *parent, cs_greeting greeting, double timeout,
                              collshim_group **group) {
    CS_ENTER_LIBRARY();
    if (group) {
        *group = NULL;
    }
    const char *call = greeting.attempt ? "group_salvage" : "group_create";
    CS_TRY(cs_group_check_handle(parent, call));
    greeting.parent = &parent->members;
    CS_TRY(greeting.attempt ? COLLSHIM_OK : cs_members_check(greeting.parent));
    CS_TRY(cs_group_check_thread(parent, call));
    if (!group || !greeting.ranks || greeting.count < 1) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "%s: needs one rank or more, and a place for the new group", call);
    }
    if (!(timeout >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "%s: the timeout is %g; give seconds, or 0 for the parent's", call,
                        timeout);
    }
    bool *listed = calloc((size_t)parent->members.size, sizeof *listed);
    collshim_status status = listed ? check_members(parent, &greeting, listed) : cs_no_memory();
    free(listed);
    CS_TRY(status);
    cs_group_visit(parent);
    status = cs_group_form(parent->job, parent, greeting,
                           timeout > 0 ? timeout : cs_members_timeout(&parent->members), group);
    return cs_group_end_visit(parent, status);
}

collshim_status collshim_group_create(collshim_group *parent, const int *ranks, int count,
                                      double timeout, collshim_group **group) {
    return create(parent, (cs_greeting){.ranks = ranks, .count = count}, timeout, group);
}

collshim_status collshim_group_salvage(collshim_group *parent, const int *ranks, int count,
                                       double timeout, collshim_group **group) {
    return create(parent, (cs_greeting){.ranks = ranks, .count = count, .attempt = CS_SALVAGE},
                  timeout, group);
}

collshim_status collshim_group_destroy(collshim_group *group) {
    CS_ENTER_LIBRARY();
    /* A forked child has none of the group's threads, and must not speak for its parent. */
    if (!group || group->members.generation != cs_process_generation) {
        return COLLSHIM_OK;
    }
    collshim_status status = cs_group_leave(group, 0, true);
    cs_group_drop_candidates(group);
    collshim_status delivery = cs_job_close(group->job);
    if (status != COLLSHIM_OK) {
        cs_error_format("%s", group->members.health.message);
    }
    cs_members_release(&group->members);
    return status != COLLSHIM_OK ? status : delivery;
}

collshim_status collshim_group_abort(collshim_group *group, const char *reason) {
    CS_ENTER_LIBRARY();
    CS_TRY(cs_group_check_handle(group, "group_abort"));
    cs_members *members = &group->members;
    cs_control *control = members->control;
    cs_control_lock(control);
    if (cs_members_failure(members) == COLLSHIM_OK) {
        atomic_store(&members->health.failure_known, true);
    }
    cs_members_fail_here(members, COLLSHIM_ERROR_ABORTED, " aborted the group%s%s",
                         reason ? ": " : "", reason ? reason : "");
    cs_control_unlock(control);
    return COLLSHIM_OK;
}

collshim_status collshim_group_status(collshim_group *group) {
    CS_TRY(cs_group_check_handle(group, "group_status"));
    return cs_members_check(&group->members);
}

collshim_status collshim_group_set_timeout(collshim_group *group, double timeout) {
    CS_TRY(cs_group_check_handle(group, "group_set_timeout"));
    if (!(timeout > 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_set_timeout: the timeout is %g; give seconds above zero", timeout);
    }
    atomic_store(&group->members.health.timeout, timeout);
    return COLLSHIM_OK;
}

collshim_status collshim_group_restart_numbering(collshim_group *group) {
    CS_TRY(cs_group_check_handle(group, "group_restart_numbering"));
    if (cs_queue_busy(&group->queue)) { /* ranks would count from different calls */
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_restart_numbering: a collective is pending; wait for it first");
    }
    atomic_store(&group->members.collectives.unshown, cs_latest_collective(&group->members));
    return COLLSHIM_OK;
}

collshim_status collshim_group_write_trace(collshim_group *group, const char *folder) {
    CS_ENTER_LIBRARY();
    CS_TRY(cs_group_check_handle(group, "group_write_trace"));
    folder = folder ? folder : group->job->settings.trace_dir;
    if (!folder[0]) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_write_trace: name a folder, or set COLLSHIM_TRACE_DIR");
    }
    return cs_trace_write(&group->members, folder);
}

int collshim_group_rank(const collshim_group *group) {
    return group ? group->members.rank : -1;
}

int collshim_group_size(const collshim_group *group) {
    return group ? group->members.size : -1;
}
