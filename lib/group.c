/* A group's membership and its end. */
#include "lib/group.h"

#include "base/try.h"
#include "lib/diagnostics/failure.h"
#include "lib/service.h"

#include <math.h>
#include <stdlib.h>

/* At exit, how long a thread may take to come out of an aborted call. */
static const double EXIT_PATIENCE = 2;

int collshim_group_rank(const collshim_group *group) {
    return group ? group->rank : -1;
}

int collshim_group_size(const collshim_group *group) {
    return group ? group->size : -1;
}

collshim_status collshim_group_set_timeout(collshim_group *group, double timeout) {
    CS_TRY(cs_group_check_handle(group, "group_set_timeout"));
    if (!(timeout > 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_set_timeout: the timeout is %g; give seconds above zero", timeout);
    }
    atomic_store(&group->timeout, timeout);
    return COLLSHIM_OK;
}

collshim_status cs_group_post(collshim_group *group, int member, cs_packet packet,
                              const char *text) {
    cs_view payload = cs_view_of(text);
    packet.group = group->members[member].handle;
    packet.from = group->rank;
    packet.bytes = text ? (uint32_t)strlen(text) + 1 : 0;
    return cs_channel_post(&group->job->channel, group->world_ranks[member], &packet, &payload, 0);
}

void cs_group_note_goodbye(collshim_group *group, const cs_packet *packet) {
    cs_member *member = &group->members[packet->from];
    member->left = true;
    member->collectives = packet->value;
    member->exit_status = packet->tag;
    if (packet->value < atomic_load(&group->last_possible)) {
        atomic_store(&group->last_possible, packet->value);
    }
    group->job->tainted |= cs_recorder_latest(&group->collectives) > packet->value;
}

void cs_group_note_loss(collshim_group *group, int world_rank) {
    for (int rank = 0; rank < group->size; rank++) {
        if (group->world_ranks[rank] == world_rank) {
            group->members[rank].lost = true;
            if (!group->members[rank].left) {
                atomic_store(&group->member_lost, true);
            }
        }
    }
}

static void say_goodbye(collshim_group *group, int exit_status) {
    cs_packet goodbye = {
        .kind = CS_GOODBYE, .value = cs_recorder_latest(&group->collectives), .tag = exit_status};
    for (int rank = 0; cs_has_peers(group->job) && rank < group->size; rank++) {
        if (rank != group->rank && group->members[rank].greeted) {
            cs_group_post(group, rank, goodbye, NULL);
        }
    }
    cs_service_hand_over(group->job);
}

static void close_routes(collshim_group *group) {
    cs_shm_close(&group->shm);
    if (group->net.scratch_lost) {
        cs_process_park(group->net.scratch);
    }
    cs_network_close(&group->net);
    /* A peer of a failed group may be inside the team's collective. */
    if (group->native_comm && cs_group_failure(group) == COLLSHIM_OK) {
        group->job->transport.team_close(group->native_comm);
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

collshim_status cs_group_leave(collshim_group *group, int exit_status, bool may_drain) {
    cs_job *job = group->job;
    cs_job_lock(job);
    bool mine_to_leave = group->stage < CS_LEAVING;
    if (mine_to_leave) {
        group->stage = CS_LEAVING;
    }
    collshim_status before = cs_group_failure(group);
    if (mine_to_leave && !may_drain &&
        (cs_queue_busy(&group->queue) || atomic_load(&group->visitors) ||
         cs_messages_moving(group))) {
        cs_group_failf(group, COLLSHIM_ERROR_PEER_LOST,
                       "rank %d has left, exiting with status %d while its calls were pending",
                       group->rank, exit_status);
    }
    cs_job_unlock(job);
    if (!mine_to_leave) {
        return COLLSHIM_OK;
    }
    bool drained = calls_end(group, may_drain ? INFINITY : EXIT_PATIENCE);

    cs_job_lock(job);
    cs_messages_cancel_receives(group);
    say_goodbye(group, exit_status);
    cs_messages_drain(group);
    bool unseen =
        atomic_load(&group->failure_ended_a_request) && !atomic_load(&group->failure_known);
    if (unseen) {
        cs_log(CS_LOG_WARN, "a call of rank %d that nothing waited for has failed: %s", group->rank,
               group->message);
    }
    collshim_status status =
        before == COLLSHIM_OK || unseen ? cs_group_failure(group) : COLLSHIM_OK;
    cs_job_unlock(job);
    if (!drained) {
        return status; /* it stays in the job, which therefore stays open */
    }
    close_routes(group);

    cs_job_lock(job);
    if (group->is_world) { /* none begins after a failure, so only the latest can have failed */
        uint64_t latest = cs_recorder_latest(&group->collectives);
        job->world_calls = latest - (latest && cs_group_failure(group) != COLLSHIM_OK);
    }
    cs_group_retire(group);
    LIST_REMOVE(group, link);
    job->group_count--;
    group->stage = CS_LEFT;
    cs_job_unlock(job);
    return status;
}

void cs_group_leave_all(cs_job *job, int exit_status, bool may_drain) {
    for (;;) {
        cs_job_lock(job);
        collshim_group *group = LIST_FIRST(&job->groups);
        while (group && group->stage != CS_FORMED) {
            group = LIST_NEXT(group, link);
        }
        if (group) {
            atomic_fetch_add(&group->references, 1);
        }
        cs_job_unlock(job);
        if (!group) {
            return;
        }
        cs_group_leave(group, exit_status, may_drain);
        cs_group_release(group);
    }
}

void cs_group_release(collshim_group *group) {
    if (atomic_fetch_sub(&group->references, 1) != 1) {
        return;
    }
    cs_job_release(group->job);
    cs_parcels_free(&group->messages.unexpected); /* those that crossed its goodbye */
    free(group->world_ranks);
    free(group->members);
    free(group->surveys);
    free(group->sources);
    free(group);
}

collshim_status collshim_group_destroy(collshim_group *group) {
    /* A forked child has none of the group's threads, and must not speak for its parent. */
    if (!group || group->job->generation != cs_process_generation) {
        return COLLSHIM_OK;
    }
    collshim_status status = cs_group_leave(group, 0, true);
    cs_job_close(group->job);
    if (status != COLLSHIM_OK) {
        cs_error_format("%s", group->message);
    }
    cs_group_release(group);
    return status;
}
