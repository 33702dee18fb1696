#include "lib/calls/hosting.h"

#include "base/clock.h"
#include "base/try.h"
#include "lib/alone.h"
#include "lib/calls/plan.h"
#include "lib/diagnostics/failure.h"
#include "lib/diagnostics/watchdog.h"
#include "lib/service.h"

#include <inttypes.h>

/* A rank may end without a goodbye just after its last collective, which the others then still
 * finish. So a loss only ends a wait that has lasted this long. */
static const double LOSS_GRACE = 0.3;

/* Long enough for every peer's service thread to have read that the group has failed. */
static const double LINGER = 0.25;

/* A poll of a transport takes about as long as this many polls of a flag. */
enum { NETWORK_POLL_COST = 16 };

double cs_hosting_timeout(const collshim_group *group) {
    double own = atomic_load_explicit(&group->running->timeout, memory_order_relaxed);
    return own > 0 ? own : cs_group_timeout(group);
}

void cs_hosting_fail(collshim_group *group, collshim_status status) {
    cs_job *job = group->job;
    uint64_t collective = cs_recorder_latest(&group->collectives);
    cs_saved_error cause = cs_error_save();
    cs_job_lock(job);
    if (group->route == CS_OVER_NETWORK && group->net.suspect >= 0 &&
        status != COLLSHIM_ERROR_NO_MEMORY) {
        int peer = group->world_ranks[group->net.suspect];
        cs_log(CS_LOG_INFO, "rank %d cannot reach rank %d: %s", job->rank, peer, cause.message);
        cs_channel_lose(&job->channel, peer);
        status = COLLSHIM_ERROR_PEER_LOST;
    }
    if (status == COLLSHIM_ERROR_MISMATCH || status == COLLSHIM_ERROR_TIMEOUT ||
        status == COLLSHIM_ERROR_PEER_LOST) {
        cs_group_diagnose(group, &(cs_trouble){.status = status,
                                               .collective = collective,
                                               .waited = cs_hosting_timeout(group)});
    } else {
        cs_group_failf(group, status, "collective #%" PRIu64 " failed on rank %d: %s", collective,
                       group->rank, cause.message);
    }
    cs_job_unlock(job);
}

static void warn_once(collshim_group *group, uint64_t collective) {
    if (group->warned != collective) {
        group->warned = collective;
        cs_job_lock(group->job);
        cs_group_warn(group, &(cs_trouble){.status = COLLSHIM_ERROR_TIMEOUT,
                                           .collective = collective,
                                           .waited = group->job->settings.warn_after});
        cs_job_unlock(group->job);
    }
}

/* The status only ends the wait. cs_hosting_fail() then finds out what happened. */
static collshim_status judge(collshim_group *group, double waited) {
    uint64_t collective = cs_recorder_latest(&group->collectives);
    CS_TRY(cs_group_failure(group));
    if (collective > atomic_load_explicit(&group->last_possible, memory_order_relaxed) ||
        (waited > LOSS_GRACE && atomic_load(&group->member_lost))) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    if (waited > cs_hosting_timeout(group)) {
        return COLLSHIM_ERROR_TIMEOUT;
    }
    if (waited > group->job->settings.warn_after) {
        warn_once(group, collective);
    }
    return COLLSHIM_OK;
}

static collshim_status pause_on_node(void *context, cs_wait *wait, double *nap) {
    cs_pause pause = cs_back_off(wait, 0);
    *nap = pause.nap;
    return judge(context, pause.waited);
}

/* A peer that has not heard of the failure may still complete the agreement, and would be stuck for
 * good in the blocking call that follows. So this rank stays for a moment, and then joins it. */
static bool lingers(collshim_group *group, collshim_status status) {
    if (!group->committed) {
        return false;
    }
    if (group->lingers_until == 0) {
        cs_hosting_fail(group, status);
        group->lingers_until = cs_now() + LINGER;
    }
    return cs_now() < group->lingers_until;
}

static collshim_status pause_on_network(void *context, cs_wait *wait) {
    collshim_group *group = context;
    cs_pause pause = cs_back_off(wait, cs_spins(group->job) / NETWORK_POLL_COST);
    collshim_status status = judge(group, pause.waited);
    if (status != COLLSHIM_OK && !lingers(group, status)) {
        return status;
    }
    if (pause.nap > 0) {
        cs_sleep(pause.nap);
    }
    return COLLSHIM_OK;
}

static collshim_status run_on_node(void *context, const cs_call *call) {
    collshim_group *group = context;
    if (group->shm.size > 1) {
        return cs_plan_run_on_node(&group->shm, call);
    }
    cs_run_alone(call, 0, 1, group->sources);
    return COLLSHIM_OK;
}

static collshim_status run_native(void *context, const collshim_native_call *call) {
    collshim_group *group = context;
    cs_watchdog_arm(group, cs_hosting_timeout(group));
    collshim_status status = group->job->transport.team_run(group->native_comm, call);
    cs_watchdog_disarm(group);
    return status;
}

collshim_status cs_hosting_run_natively(collshim_group *group, const cs_call *call) {
    /* A rank that was stopped may not have read yet that the others gave up on it. */
    cs_job_lock(group->job);
    cs_service_progress(group->job);
    cs_service_hand_over(group->job);
    cs_job_unlock(group->job);
    CS_TRY(cs_group_failure(group));
    group->committed = true;
    collshim_status status = cs_run_natively(&group->net, call);
    group->committed = false;
    return status;
}

static collshim_status pause_in_hand_over(void *context, cs_wait *wait) {
    collshim_group *group = context;
    CS_TRY(cs_group_check(group, "shared memory"));
    double waited = cs_idle(wait);
    if (waited > LOSS_GRACE && atomic_load(&group->member_lost)) {
        return cs_error(COLLSHIM_ERROR_PEER_LOST, "a rank was lost while memory was being shared");
    }
    return waited < cs_group_timeout(group)
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_TIMEOUT, "timed out while memory was being shared");
}

cs_patience cs_hosting_patience(collshim_group *group) {
    return (cs_patience){pause_in_hand_over, group};
}

collshim_status cs_hosting_open_shm(collshim_group *group) {
    cs_shm_group *shm = &group->shm;
    shm->rank = cs_place_in_node(&group->layout, group->rank);
    shm->size = group->layout.sizes[group->layout.node_of[group->rank]];
    shm->spins = cs_spins(group->job);
    shm->chunk = group->job->chunk;
    shm->probes = shm->size == 2 && group->job->distance_matters;
    shm->pause = pause_on_node;
    shm->context = group;
    return cs_shm_open(shm);
}

collshim_status cs_hosting_open_network(collshim_group *group) {
    const collshim_transport *transport = &group->job->transport;
    group->net = (cs_network){.transport = transport,
                              .hooks = {group, pause_on_network, run_on_node, run_native},
                              .layout = &group->layout,
                              .rank = group->rank,
                              .size = group->size,
                              .world_ranks = group->world_ranks,
                              .tags = group->tags,
                              .message_bytes = group->job->message_bytes};
    CS_TRY(cs_network_open(&group->net));
    if (!transport->offers || group->layout.widest > 1) {
        return COLLSHIM_OK;
    }
    cs_watchdog_arm(group, cs_group_timeout(group));
    collshim_status status =
        transport->team_open(transport->context, group->world_ranks, group->size,
                             (int)(group->id % INT16_MAX), &group->native_comm);
    cs_watchdog_disarm(group);
    return status;
}
