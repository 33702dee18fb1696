#include "lib/coll/execute.h"

#include "fallback/agreement.h"
#include "lib/coll/alone.h"
#include "lib/coll/deadlines.h"
#include "lib/coll/lanes.h"
#include "lib/control/watchdog.h"

#include <inttypes.h>
#include <stdio.h>

/* How long a rank stays in the agreement before a blocking call, once its group has failed. At
 * first that is for every peer's service thread to read the news. Between two pieces all ranks are
 * sure to come, but may be behind by a piece. */
static const double LINGER = 0.25;
static const double LINGER_BETWEEN_PIECES = 3;

static inline collshim_status run_on_node(cs_engine *engine, const cs_plan *plan, int index,
                                          const cs_call *call) {
    const cs_phase *phase = &plan->phases[index];
    engine->ran |= 1U << index;
    if (phase->is_eager) {
        return cs_mail_run(&engine->mail, call);
    }
    if (cs_uses_mailboxes(engine)) {
        cs_mail_announce(&engine->mail);
    }
    return phase->lanes > 1 ? cs_run_in_lanes(engine, phase, call)
                            : cs_run_lane(&engine->shm, phase, call);
}

collshim_status cs_execute_on_node(void *context, const cs_call *call) {
    cs_engine *engine = context;
    if (engine->shape.node_size == 1) {
        cs_run_alone(call, 0, 1, engine->sources);
        return COLLSHIM_OK;
    }
    for (int index = 0; index < CS_PHASES; index++) {
        const cs_phase *phase = &engine->plan->phases[index];
        if (index != CS_BETWEEN_NODES && phase->algorithm && phase->work.pattern == call->pattern) {
            return run_on_node(engine, engine->plan, index, call);
        }
    }
    /* What no phase covers is the node's part of the agreement. */
    return cs_barrier_by_flags(&engine->shm, call, 0);
}

collshim_status cs_execute_natively(void *context, const collshim_native_call *call) {
    cs_engine *engine = context;
    cs_watchdog_arm(engine->group, cs_running_timeout(engine));
    collshim_status status = engine->net.transport->team_run(engine->native_comm, call);
    cs_watchdog_disarm(engine->group);
    engine->linger = LINGER_BETWEEN_PIECES;
    return status;
}

bool cs_execute_has_failed(void *context) {
    return cs_members_failure(((cs_engine *)context)->group) != COLLSHIM_OK;
}

/* A rank that was stopped may not have read yet that the others gave up on it. */
static collshim_status catch_up(cs_members *group) {
    cs_control_lock(group->control);
    cs_control_progress(group->control);
    cs_control_hand_over(group->control);
    cs_control_unlock(group->control);
    return cs_members_failure(group);
}

collshim_status cs_agree_to_block(cs_engine *engine) {
    CS_TRY(catch_up(engine->group));
    uint32_t flags = 0;
    engine->linger = LINGER;
    collshim_status status = cs_agree_between_nodes(
        &engine->net, &(cs_call){.signature = engine->group->id}, false, &flags);
    engine->linger = 0;
    if (status != COLLSHIM_OK) {
        cs_running_fail(engine, status);
        cs_network_abandon(&engine->net);
    }
    return status;
}

static collshim_status run_across_nodes(cs_engine *engine, const cs_plan *plan,
                                        const cs_call *call) {
    const cs_phase *phase = &plan->phases[CS_BETWEEN_NODES];
    if (phase->algorithm == CS_NATIVE) {
        CS_TRY(catch_up(engine->group));
        engine->linger = LINGER;
    }
    engine->plan = plan;
    engine->ran |= 1U << CS_BETWEEN_NODES;
    collshim_status status =
        cs_algorithms[phase->algorithm].between_nodes(&engine->net, call, phase->piece);
    engine->plan = NULL;
    engine->linger = 0;
    return status;
}

__attribute__((cold)) static void log_what_ran(const cs_engine *engine, const cs_plan *plan,
                                               int operation) {
    for (int index = 0; index < CS_PHASES; index++) {
        const cs_phase *phase = &plan->phases[index];
        if (engine->ran >> index & 1) {
            const cs_algorithm *algorithm = &cs_algorithms[phase->algorithm];
            char lanes[32] = "";
            if (phase->lanes > 1) {
                snprintf(lanes, sizeof lanes, ", in %d lanes", phase->lanes);
            }
            cs_log(CS_LOG_DEBUG,
                   "rank %d, collective #%" PRIu64
                   ", %s: the %s ran %s by %s in pieces of %zu bytes%s%s",
                   engine->group->rank,
                   cs_shown_number(engine->group, cs_latest_collective(engine->group)),
                   cs_operations[operation].name, cs_level_name(algorithm->level),
                   cs_operations[phase->work.pattern].name,
                   phase->is_eager ? "mailboxes" : algorithm->name, phase->piece, lanes,
                   phase->tries_zero_copy ? ", unless it read node-shared buffers" : "");
        }
    }
}

static inline const cs_plan *plan_for(cs_engine *engine, const cs_call *call, int operation) {
    cs_plan_key *key = &engine->latest[operation].key;
    cs_plan *plan = &engine->latest[operation].plan;
    bool planned =
        plan->phases[CS_ON_NODE_FIRST].algorithm || plan->phases[CS_BETWEEN_NODES].algorithm;
    if (!planned || key->work.bytes != call->largest || key->work.pattern != call->pattern ||
        key->dtype != call->dtype || key->redop != call->redop ||
        key->has_buffers != engine->has_buffers) {
        *key = cs_key_of(call, operation, engine->has_buffers);
        cs_plan_make(&engine->shape, key, plan);
    }
    return plan;
}

collshim_status cs_execute(cs_engine *engine, const cs_call *call, int operation) {
    const cs_plan *plan = plan_for(engine, call, operation);
    engine->ran = 0;
    CS_TRY(cs_spans_nodes(engine) ? run_across_nodes(engine, plan, call)
                                  : run_on_node(engine, plan, CS_ON_NODE_FIRST, call));
    if (engine->logs) {
        log_what_ran(engine, plan, operation);
    }
    return COLLSHIM_OK;
}
