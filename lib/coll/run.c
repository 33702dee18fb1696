#include "lib/coll/run.h"

#include "base/hash.h"
#include "lib/coll/alone.h"
#include "lib/coll/count_exchange.h"
#include "lib/coll/deadlines.h"
#include "lib/coll/execute.h"
#include "lib/coll/outside.h"
#include "lib/coll/staged.h"
#include "lib/control/failure.h"

#include <inttypes.h>

static inline collshim_status move_data(cs_engine *engine, cs_collective *collective) {
    const cs_members *group = engine->group;
    cs_call *call = &collective->call;
    int operation = collective->request.summary.operation;
    if (cs_uses_mailboxes(engine)) {
        CS_TRY(cs_mail_begin(&engine->mail, call));
    }
    if (collective->outside && collective->outside->test) {
        return cs_await_outside(engine, collective);
    }
    if (group->alone) {
        cs_run_alone(call, group->rank, group->size, engine->sources);
        return COLLSHIM_OK;
    }
    engine->has_buffers |= operation == CS_OP_BUFFER_CREATE;
    return call->pattern == COLLSHIM_OP_ALL_TO_ALL ? cs_run_all_to_all(engine, call)
                                                   : cs_execute(engine, call, operation);
}

static collshim_status move_through_copy(cs_engine *engine, cs_collective *collective) {
    const cs_call *call = &collective->call;
    if (collective->copies == CS_COPIES_INPUT) {
        cs_view_read(&collective->original, 0, call->send.view.dense, call->send.bytes);
        return move_data(engine, collective);
    }
    if (engine->group->alone) { /* a mock leaves the output as it is if it has nothing to send */
        cs_view_read(&collective->original, 0, call->recv.view.dense, call->recv.bytes);
    }
    CS_TRY(move_data(engine, collective));
    cs_view_unpack_in_order(&collective->original, call->recv.view.dense);
    return COLLSHIM_OK;
}

static inline collshim_status move(cs_engine *engine, cs_collective *collective) {
    return collective->copies ? move_through_copy(engine, collective)
                              : move_data(engine, collective);
}

collshim_status cs_run(cs_engine *engine, cs_collective *collective) {
    cs_members *group = engine->group;
    const cs_summary *summary = &collective->request.summary;
    CS_TRY(cs_members_failure(group));
    uint64_t number = cs_history_begin(&group->collectives, summary);
    collective->call.signature =
        cs_hash(summary->signature, group->id + number + engine->uncompared.signature);
    collective->call.agreed = false;
    engine->running = collective;
    collshim_status status =
        number > atomic_load_explicit(&group->health.last_possible, memory_order_relaxed)
            ? COLLSHIM_ERROR_PEER_LOST
        : collective->call.staging ? cs_staged_run(engine, collective, move)
                                   : move(engine, collective);
    if (status != COLLSHIM_OK) {
        cs_shm_break(&engine->shm);
        cs_running_fail(engine, status);
        /* Only now: giving up a transfer may block the connection that the diagnosis needed. */
        cs_network_abandon(&engine->net);
        status = cs_members_failure(group);
    }
    if (status == COLLSHIM_OK && summary->operation == CS_OP_MAKE_EAGER) {
        engine->shape.eager = true;
        memset(engine->latest, 0, sizeof engine->latest);
    }
    engine->running = NULL;
    cs_recorder_end(&group->collectives.recorder, number, status);
    return status;
}

static void compare_last_mailboxes(cs_engine *engine) {
    cs_members *group = engine->group;
    int64_t more = 0;
    int peer = cs_mail_leave(&engine->mail, &more);
    if (cs_mail_find_difference(&engine->mail, CS_MAILBOXES) >= 0) {
        cs_running_fail(engine, COLLSHIM_ERROR_MISMATCH);
    } else if (peer >= 0) {
        int64_t last = (int64_t)cs_shown_number(group, cs_latest_collective(group));
        cs_control_lock(group->control);
        cs_members_failf(group, COLLSHIM_ERROR_MISMATCH,
                         "rank %d left the group after collective #%" PRId64
                         ", but rank %d after #%" PRId64
                         ". Every rank must make the same calls in the same order.",
                         peer, last + more, group->rank, last);
        cs_control_unlock(group->control);
    }
}

bool cs_check_last_calls(cs_engine *engine) {
    cs_members *group = engine->group;
    if (cs_uses_mailboxes(engine) && cs_members_failure(group) == COLLSHIM_OK) {
        compare_last_mailboxes(engine);
    }
    bool is_news = (cs_uses_mailboxes(engine) || engine->uncompared.last) &&
                   cs_members_failure(group) == COLLSHIM_ERROR_MISMATCH &&
                   !atomic_load(&group->health.failure_known);
    if (is_news && !atomic_load(&group->health.failure_ended_a_request)) {
        cs_log(CS_LOG_WARN, "%s", group->health.message); /* no call may be left to return it */
    }
    return is_news;
}
