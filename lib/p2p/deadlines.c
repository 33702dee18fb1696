#include "lib/p2p/deadlines.h"

#include "lib/control/diagnosis.h"
#include "lib/p2p/matching.h"
#include "lib/p2p/queues.h"

#include <math.h>

/* One thread's wait for one message. */
typedef struct watch {
    double timeout;
    bool own_deadline; /* which the message's progress does not renew */
    double warn_after;
    size_t moved;
    cs_wait wait;
} watch;

/* What is left to copy may be all that it needs, whatever has become of its peer. */
static bool has_copying_left(const cs_message *message) {
    return message->is_being_copied || !TAILQ_EMPTY(&message->pieces);
}

static bool will_not_match(const cs_member *member, const cs_message *message) {
    bool sends = message->request.summary.operation == COLLSHIM_OP_SEND;
    return member->left || member->closing >= (sends ? CS_TAKES_NOTHING : CS_STARTS_NOTHING);
}

/* A rank that has said goodbye still finishes what was matched, and takes on nothing new. */
static bool hopeless(const cs_message *message) {
    const cs_members *group = message->p2p->group;
    const cs_member *members = group->roll.members;
    if (has_copying_left(message)) {
        return false;
    }
    if (message->peer != COLLSHIM_ANY_SOURCE) {
        const cs_endpoint *endpoint =
            &group->control->channel.endpoints[group->world_ranks[message->peer]];
        return endpoint->presence != CS_PRESENT ||
               (message->phase == CS_UNMATCHED && will_not_match(&members[message->peer], message));
    }
    if (atomic_load(&group->health.member_lost)) {
        return true;
    }
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank && !will_not_match(&members[rank], message)) {
            return false;
        }
    }
    return group->size > 1;
}

static cs_trouble trouble_with(const cs_message *message, collshim_status status, double waited) {
    return (cs_trouble){.status = status,
                        .in_transfer = true,
                        .transfer = message->request.summary,
                        .waited = waited};
}

/* Unless the caller owns the message, it may be gone after this. The same goes for judge(). */
static void give_up(cs_message *message) {
    cs_members *group = message->p2p->group;
    if (group->roll.stage == CS_LEAVING && message->phase == CS_UNMATCHED) {
        cs_message_finish(message, COLLSHIM_ERROR_CANCELLED);
        return;
    }
    cs_trouble trouble = trouble_with(message, COLLSHIM_ERROR_PEER_LOST, 0);
    for (int rank = 0; rank < group->size; rank++) {
        const cs_member *member = &group->roll.members[rank];
        if ((message->peer == rank || message->peer == COLLSHIM_ANY_SOURCE) && member->closing &&
            cs_member_present(member)) {
            trouble.detail = "It has begun to destroy the group, and will make no further call.";
        }
    }
    cs_diagnose(group, &trouble);
}

static watch watch_over(const cs_message *message, double timeout) {
    const cs_members *group = message->p2p->group;
    return (watch){.timeout = timeout > 0 ? timeout : cs_members_timeout(group),
                   .own_deadline = timeout > 0,
                   .warn_after = group->control->settings->warn_after,
                   .moved = message->moved};
}

static void judge(cs_message *message, watch *kept, double waited) {
    cs_members *group = message->p2p->group;
    if (hopeless(message)) {
        give_up(message);
    } else if (message->moved != kept->moved && !kept->own_deadline) {
        kept->moved = message->moved;
        kept->wait = (cs_wait){0};
    } else if (waited > kept->timeout) {
        cs_trouble trouble = trouble_with(message, COLLSHIM_ERROR_TIMEOUT, kept->timeout);
        cs_diagnose(group, &trouble);
    } else if (waited > kept->warn_after) {
        cs_trouble trouble = trouble_with(message, COLLSHIM_ERROR_TIMEOUT, kept->warn_after);
        kept->warn_after = kept->timeout;
        cs_warn_of_stall(group, &trouble);
    }
}

/* `until` is a time of cs_now(), or 0 for as long as the watch allows. */
static void await(cs_message *message, double timeout, double until) {
    if (message->phase == CS_OVER) {
        return;
    }
    const cs_members *group = message->p2p->group;
    cs_control *control = group->control;
    control->unattended -= !message->waiters++;
    message->p2p->awaited = message;
    for (watch kept = watch_over(message, timeout); message->phase != CS_OVER;) {
        int peer = message->peer == COLLSHIM_ANY_SOURCE ? group->rank : message->peer;
        double waited = cs_control_poll_for(control, &kept.wait, group->world_ranks[peer]);
        if (message->phase != CS_OVER) {
            judge(message, &kept, waited);
        }
        if (until > 0 && cs_now() >= until) {
            break;
        }
    }
    if (!--message->waiters && message->phase != CS_OVER) {
        control->unattended++;
        message->p2p->awaited = message->p2p->awaited == message ? NULL : message->p2p->awaited;
    }
}

void cs_message_await(cs_message *message, double timeout) {
    await(message, timeout, 0);
}

void cs_message_await_for(cs_message *message, double seconds) {
    await(message, INFINITY, cs_now() + seconds);
}

void cs_message_poll(cs_message *message) {
    if (message->phase != CS_OVER) {
        cs_control_progress(message->p2p->group->control);
    }
    if (message->phase != CS_OVER && hopeless(message)) {
        give_up(message);
    }
}

/* Returns whether it gave one up, and so dropped the lock. */
static bool give_up_on_lost_peer(cs_p2p *p2p, const cs_messages *list) {
    cs_members *group = p2p->group;
    cs_message *message;
    TAILQ_FOREACH (message, list, link) {
        /* A rank may also die after its goodbye, while it finishes what was matched. */
        if ((message->phase == CS_MATCHED || atomic_load(&group->health.member_lost)) &&
            !has_copying_left(message) &&
            (message->peer == COLLSHIM_ANY_SOURCE || group->roll.members[message->peer].lost)) {
            cs_members_retain(group);
            give_up(message);
            cs_members_release(group);
            return true;
        }
    }
    return false;
}

/* Nobody may ever wait for or poll such a message. The peer left in good order, and a program may
 * keep a receive open to the end, so the group does not fail. */
static void cancel_forsaken(const cs_messages *list) {
    for (cs_message *message = TAILQ_FIRST(list), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (message->phase == CS_UNMATCHED && !message->waiters &&
            cs_request_has_callback(&message->request) && hopeless(message)) {
            cs_message_finish(message, COLLSHIM_ERROR_CANCELLED);
        }
    }
}

bool cs_p2p_check_losses(cs_p2p *p2p) {
    const cs_health *health = &p2p->group->health;
    bool some_have_left = atomic_load(&health->last_possible) != UINT64_MAX;
    bool some_are_lost = atomic_load(&health->member_lost);
    if ((some_are_lost || some_have_left) &&
        (give_up_on_lost_peer(p2p, &p2p->moving) || give_up_on_lost_peer(p2p, &p2p->posted))) {
        return true;
    }
    if (some_have_left) {
        cancel_forsaken(&p2p->posted);
        cancel_forsaken(&p2p->moving);
    }
    return false;
}

void cs_p2p_promise_delivery(const cs_p2p *p2p) {
    const cs_members *group = p2p->group;
    cs_control *control = group->control;
    for (int rank = 0; !group->alone && rank < group->size; rank++) {
        if (p2p->accounts[rank].owed && rank != group->rank && !group->roll.members[rank].left) {
            control->channel.endpoints[group->world_ranks[rank]].owed = true;
            control->delivery_timeout = fmax(control->delivery_timeout, cs_members_timeout(group));
        }
    }
}

void cs_p2p_drain(cs_p2p *p2p) {
    cs_members *group = p2p->group;
    uint64_t watched = 0;
    watch kept = {0};
    /* The messages may be other threads', so each turn looks one up afresh. */
    while (cs_p2p_moving(p2p)) {
        double waited = cs_control_poll(group->control, &kept.wait);
        cs_message *message = cs_p2p_moving(p2p);
        if (message && message->number != watched) {
            watched = message->number;
            kept = watch_over(message, 0);
            p2p->awaited = message;
        } else if (message) {
            judge(message, &kept, waited);
        }
    }
    cs_control_hand_over(group->control);
    const cs_arrival *unread = TAILQ_FIRST(&p2p->unexpected);
    if (unread && cs_members_failure(group) == COLLSHIM_OK) {
        cs_log(CS_LOG_WARN,
               "rank %d leaves its group without receiving what rank %d sent with tag %d",
               group->rank, unread->packet.from, unread->packet.tag);
    }
    cs_queues_drop_arrivals(p2p);
}
