#include "lib/coll/deadlines.h"

#include "lib/control/comparison.h"
#include "lib/control/diagnosis.h"
#include "lib/control/failure.h"

#include <inttypes.h>

/* A poll of a transport takes about as long as this many polls of a flag. */
enum { NETWORK_POLL_COST = 16 };

/* Seconds after which a wait is slow enough to look at every peer's mailbox. */
static const double LOOK_BACK_AFTER = 1e-3;

double cs_running_timeout(const cs_engine *engine) {
    const cs_collective *running = engine->running; /* NULL while the group forms */
    double own = running ? atomic_load_explicit(&running->timeout, memory_order_relaxed) : 0;
    return own > 0 ? own : cs_members_timeout(engine->group);
}

void cs_running_fail(cs_engine *engine, collshim_status status) {
    cs_members *group = engine->group;
    cs_control *control = group->control;
    uint64_t collective = cs_latest_collective(group);
    if (status == COLLSHIM_ERROR_MISMATCH && cs_uses_mailboxes(engine)) {
        int ago = cs_mail_find_difference(&engine->mail, CS_MAILBOXES);
        collective -= ago > 0 ? (uint64_t)ago : 0;
    }
    cs_saved_error cause = cs_error_save();
    cs_control_lock(control);
    if (status == COLLSHIM_ERROR_MISMATCH && engine->uncompared.last &&
        engine->uncompared.last + 1 >= collective) {
        collective = cs_first_difference(group, engine->uncompared.first, collective);
    }
    if (cs_spans_nodes(engine) && engine->net.suspect >= 0 && status == COLLSHIM_ERROR_PEER_LOST) {
        int peer = group->world_ranks[engine->net.suspect];
        cs_log(CS_LOG_INFO, "rank %d cannot reach rank %d: %s", control->rank, peer, cause.message);
        cs_channel_lose(&control->channel, peer);
    }
    if (status == COLLSHIM_ERROR_MISMATCH || status == COLLSHIM_ERROR_TIMEOUT ||
        status == COLLSHIM_ERROR_PEER_LOST) {
        cs_diagnose(group, &(cs_trouble){.status = status,
                                         .collective = collective,
                                         .call = "making the group",
                                         .waited = cs_running_timeout(engine)});
    } else {
        cs_members_failf(group, status, "collective #%" PRIu64 " failed on rank %d: %s",
                         cs_shown_number(group, collective), group->rank, cause.message);
    }
    cs_control_unlock(control);
}

/* The status only ends the wait. cs_running_fail() then finds out what happened. */
static collshim_status must_end(const cs_engine *engine, double waited) {
    const cs_members *group = engine->group;
    uint64_t collective = cs_latest_collective(group);
    CS_TRY(cs_members_failure(group));
    if (collective > atomic_load_explicit(&group->health.last_possible, memory_order_relaxed) ||
        (waited > CS_LOSS_GRACE && atomic_load(&group->health.member_lost))) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    return waited > cs_running_timeout(engine) ? COLLSHIM_ERROR_TIMEOUT : COLLSHIM_OK;
}

static collshim_status judge(cs_engine *engine, double waited) {
    cs_members *group = engine->group;
    uint64_t collective = cs_latest_collective(group);
    CS_TRY(must_end(engine, waited));
    double warn_after = group->control->settings->warn_after;
    if (waited > warn_after && engine->warned != collective) {
        engine->warned = collective;
        cs_control_lock(group->control);
        cs_warn_of_stall(group,
                         &(cs_trouble){.status = COLLSHIM_ERROR_TIMEOUT,
                                       .collective = collective,
                                       .is_uncompared = engine->uncompared.last == collective,
                                       .waited = warn_after});
        cs_control_unlock(group->control);
    }
    return COLLSHIM_OK;
}

collshim_status cs_pause_on_node(void *context, cs_wait *wait, double *nap) {
    cs_engine *engine = context;
    cs_pause pause = cs_back_off(wait, 0);
    *nap = pause.nap;
    /* A peer that took this call for an eager one will never post the step. */
    if (pause.waited > LOOK_BACK_AFTER && cs_uses_mailboxes(engine) &&
        cs_mail_find_difference(&engine->mail, 1) >= 0) {
        cs_running_fail(engine, COLLSHIM_ERROR_MISMATCH);
    }
    return judge(engine, pause.waited);
}

collshim_status cs_pause_in_pool(void *context, cs_wait *wait, double *nap) {
    wait->passive = true;
    cs_pause pause = cs_back_off(wait, 0);
    *nap = pause.nap;
    return must_end(context, pause.waited);
}

/* A peer that has not heard of the failure may still complete the agreement, and would be stuck for
 * good in the blocking call that follows. So this rank stays for a moment, and then joins it. */
static bool lingers(cs_engine *engine, collshim_status status) {
    if (engine->linger == 0) {
        return false;
    }
    if (cs_members_failure(engine->group) == COLLSHIM_OK) {
        cs_running_fail(engine, status);
    }
    return cs_stopwatch_read(&engine->lingered) < engine->linger;
}

collshim_status cs_pause_on_network(void *context, cs_wait *wait) {
    cs_engine *engine = context;
    cs_pause pause = cs_back_off(wait, engine->group->control->spins / NETWORK_POLL_COST);
    collshim_status status = judge(engine, pause.waited);
    if (status != COLLSHIM_OK && !lingers(engine, status)) {
        return status;
    }
    if (pause.nap > 0) {
        cs_sleep(pause.nap);
    }
    return COLLSHIM_OK;
}
