#include "lib/coll/outside.h"

#include "lib/coll/deadlines.h"
#include "lib/control/comparison.h"

#include <sched.h>

/* Seconds after which a wait may come of a mismatch, and is worth two packets. */
static const double COMPARE_AFTER = 0.5;

static void leave_signature(cs_engine *engine, uint64_t signature) {
    if (cs_uses_mailboxes(engine)) {
        cs_mail_announce(&engine->mail);
        return;
    }
    uint64_t number = cs_latest_collective(engine->group);
    if (!engine->uncompared.last || engine->uncompared.last + 1 != number) {
        engine->uncompared.first = number;
    }
    engine->uncompared.last = number;
    engine->uncompared.signature = signature;
}

/* It never sleeps, since the data moves only while this thread polls. */
collshim_status cs_await_outside(cs_engine *engine, const cs_collective *collective) {
    cs_members *group = engine->group;
    const collshim_outside_call *outside = collective->outside;
    leave_signature(engine, collective->call.signature);
    bool has_asked = group->alone || cs_uses_mailboxes(engine);
    for (cs_wait wait = {0}; !outside->test(outside->context);) {
        if (wait.polls++ < group->control->spins) {
            continue;
        }
        double nap;
        CS_TRY(cs_pause_on_node(engine, &wait, &nap));
        if (atomic_load(&group->health.calls_differ)) {
            return COLLSHIM_ERROR_MISMATCH;
        }
        if (nap > 0) {
            sched_yield();
        }
        if (!has_asked && cs_stopwatch_read(&wait.watch) > COMPARE_AFTER) {
            has_asked = true;
            cs_control_lock(group->control);
            cs_comparison_ask(group);
            cs_control_unlock(group->control);
        }
    }
    return COLLSHIM_OK;
}
