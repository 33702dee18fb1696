#include "lib/control/service.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/try.h"
#include "lib/control/absences.h"
#include "lib/control/comparison.h"
#include "lib/control/failure.h"
#include "lib/control/farewell.h"
#include "lib/control/hearing.h"
#include "lib/control/hellos.h"
#include "lib/control/inquiries.h"
#include "lib/control/joining.h"
#include "lib/control/leaving.h"
#include "lib/control/roll_call.h"
#include "lib/control/shrinking.h"
#include "lib/control/watchdog.h"

#include <math.h>

/* With nothing under way, the thread only has to answer queries and notice deaths. */
static const double DOZE = 20e-3;
static const double CHECK_EVERY = 0.1;
enum { CHECKS_PER_PING = 10 };
/* Control packets come in bursts, so it stays alert for this long after one. */
static const double ALERT_FOR = 10e-3;

static void deliver_to_job(cs_control *control, const cs_packet *packet) {
    switch (packet->kind) {
    case CS_HELLO:
    case CS_REFUSAL:
        cs_hellos_keep(control, packet);
        break;
    case CS_WITHDRAWAL:
        cs_members_note_withdrawal(control, packet);
        break;
    case CS_INQUIRY:
    case CS_ACCOUNT:
        cs_inquiries_deliver(control, packet);
        break;
    case CS_FAREWELL:
        cs_farewell_answer(control, packet);
        break;
    default:
        cs_absences_deliver(control, packet);
    }
}

static void deliver(void *context, const cs_packet *packet) {
    cs_control *control = context;
    if (packet->kind >= CS_HELLO) {
        deliver_to_job(control, packet);
        return;
    }
    cs_members *group = cs_members_find(control, packet->group);
    if (!group) {
        return; /* this rank has said goodbye */
    }
    switch (packet->kind) {
    case CS_GOODBYE:
        cs_members_note_goodbye(group, packet);
        break;
    case CS_FAILURE:
        cs_members_note_failure(group, packet);
        break;
    case CS_QUERY:
        cs_roll_call_answer(group, packet);
        break;
    case CS_ANSWER:
        cs_roll_call_note(control, packet);
        break;
    case CS_COMPARE:
        cs_comparison_answer(group, packet);
        break;
    case CS_REPORT:
        cs_shrinking_deliver(group, packet);
        break;
    default:
        control->messages.deliver(group->roll.messages, packet);
    }
}

static void lose(void *context, int peer) {
    cs_control *control = context;
    control->tainted = true;
    control->doubted_until = CS_FOR_GOOD;
    cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        cs_members_note_loss(group, peer);
    }
}

static void fail(void *context, collshim_status status) {
    cs_control *control = context;
    cs_saved_error cause = cs_error_save();
    cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        cs_members_fail_here(group, status, " cannot use the network: %s", cause.message);
    }
}

static void doze(cs_control *control, double seconds) {
    control->dozing = true;
    cs_bell_arm(&control->wake_call);
    cs_control_unlock(control);
    cs_bell_sleep(&control->wake_call, seconds);
    cs_control_lock(control);
    control->dozing = false;
}

/* A transport only notices a peer's death in a transfer with it, and some waits have none. */
static void ping(cs_members *group) {
    for (int rank = 0; rank < group->size; rank++) {
        const cs_endpoint *endpoint = &group->control->channel.endpoints[group->world_ranks[rank]];
        if (endpoint->place < 0 && !endpoint->in_flight && endpoint->presence == CS_PRESENT) {
            cs_members_post(group, rank, (cs_packet){.kind = CS_PING}, NULL);
        }
    }
}

/* Returns whether it dropped the lock. */
static bool check_group(cs_members *group, bool may_ping) {
    const cs_message_hooks *messages = &group->control->messages;
    if (may_ping &&
        (messages->any_pending(group->roll.messages) || group->roll.stage == CS_FORMING)) {
        ping(group);
    }
    cs_members_check_held_news(group);
    cs_shrinking_check(group);
    return messages->check_losses(group->roll.messages) || cs_watchdog_check(group);
}

/* One death may end calls in every group, so the walk goes on past each group that it fails. */
static void check_peers(cs_control *control, bool may_ping) {
    cs_channel_check_node(&control->channel);
    cs_absences_check_lifeline(control);
    cs_hearing_check(control);
    for (cs_members *group = LIST_FIRST(&control->groups), *next; group; group = next) {
        cs_members_retain(group);
        bool unlisted = check_group(group, may_ping) && group->roll.stage == CS_LEFT;
        next = unlisted ? LIST_FIRST(&control->groups) : LIST_NEXT(group, roll.link);
        cs_members_release(group);
    }
}

static void serve(void *argument) {
    cs_control *control = argument;
    double checked = 0;
    unsigned checks = 0;
    double last_packet = cs_now();
    cs_control_lock(control);
    for (cs_wait wait = {0}; control->serving;) {
        double now = cs_now();
        if (now - checked > CHECK_EVERY) {
            checked = now;
            check_peers(control, ++checks % CHECKS_PER_PING == 0 && control->pings);
            cs_inquiries_accept(control);
            if (checks % CHECKS_PER_PING == 0) {
                cs_channel_probe_silent(&control->channel);
            }
        }
        cs_inquiries_advance(control);
        if (cs_control_progress(control)) {
            last_packet = now;
            wait = (cs_wait){0};
            cs_control_unlock(control); /* lets a caller in between passes */
            cs_control_lock(control);
        } else if (cs_control_has_work(control)) {
            cs_control_poll(control, &wait);
        } else {
            wait = (cs_wait){0};
            doze(control, now - last_packet < ALERT_FOR ? fmax(now - last_packet, 100e-6) : DOZE);
        }
    }
    cs_inquiries_drop(control);
    cs_control_unlock(control);
}

collshim_status cs_service_start(cs_control *control) {
    control->channel = (cs_channel){.rank = control->rank,
                                    .size = control->size,
                                    .node = control->node,
                                    .transport = control->transport,
                                    .deliver = deliver,
                                    .lose = lose,
                                    .fail = fail,
                                    .context = control,
                                    .has_urgent_tag = control->has_urgent_tag,
                                    .funneled = control->funneled};
    CS_TRY(cs_channel_open(&control->channel));
    if (!control->has_peers) {
        return COLLSHIM_OK;
    }
    control->connected = control->serving = true;
    collshim_status status = cs_thread_start(&control->service, "collshim-serve", serve, control);
    if (status != COLLSHIM_OK) {
        control->serving = false;
        cs_control_lock(control);
        status = cs_members_decline(control, &(cs_greeting){.count = control->size}, status);
        cs_control_unlock(control);
    }
    return status;
}

bool cs_service_close(cs_control *control, collshim_status *delivery) {
    cs_control_lock(control);
    bool closes = control->state == CS_OPEN && LIST_EMPTY(&control->groups);
    bool stops = closes && control->serving;
    if (closes) {
        control->state = CS_CLOSING;
        *delivery = control->connected ? cs_farewell_say(control) : COLLSHIM_OK;
        control->serving = false;
    }
    cs_control_unlock(control);
    if (stops) {
        cs_bell_wake(&control->wake_call);
        pthread_join(control->service, NULL);
    }
    if (closes) {
        cs_control_lock(control);
        control->state = CS_CLOSED;
        cs_control_unlock(control);
        cs_channel_close(&control->channel);
        cs_parcels_free(&control->hellos);
        cs_parcels_free(&control->spurned);
        cs_index_free(&control->groups_by_handle);
    }
    return closes;
}
