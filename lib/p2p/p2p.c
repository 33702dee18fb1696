#include "lib/p2p/p2p.h"

#include "base/pages.h"
#include "lib/p2p/deadlines.h"
#include "lib/p2p/matching.h"
#include "lib/p2p/queues.h"
#include "lib/p2p/streams.h"

static void deliver(void *p2p, const cs_packet *packet) {
    cs_p2p_deliver(p2p, packet);
}

static void fail(void *context) {
    cs_p2p *p2p = context;
    collshim_status failure = cs_members_failure(p2p->group);
    cs_p2p_end_receives(p2p, failure);
    for (cs_message *message = cs_p2p_moving(p2p), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (!message->is_being_copied) {
            cs_message_finish(message, failure);
        }
    }
}

static bool check_losses(void *p2p) {
    return cs_p2p_check_losses(p2p);
}

static bool any_pending(const void *p2p) {
    return ((const cs_p2p *)p2p)->pending;
}

static const cs_summary *awaited(const void *p2p, uint64_t *number) {
    const cs_message *message = ((const cs_p2p *)p2p)->awaited;
    *number = message ? message->number : 0;
    return message ? &message->request.summary : NULL;
}

static bool stream(void *streams) {
    return cs_p2p_stream(streams);
}

cs_message_hooks cs_p2p_hooks(cs_streams *streams) {
    TAILQ_INIT(&streams->firsts);
    TAILQ_INIT(&streams->receives);
    return (cs_message_hooks){deliver, fail, check_losses, any_pending, awaited, stream, streams};
}

void cs_streams_free(cs_streams *streams) {
    cs_index_free(&streams->by_peer);
}

static size_t accounts_bytes(const cs_p2p *p2p) {
    return (size_t)p2p->group->size * sizeof *p2p->accounts;
}

collshim_status cs_p2p_init(cs_p2p *p2p, cs_members *group, cs_streams *streams) {
    p2p->group = group;
    p2p->streams = streams;
    TAILQ_INIT(&p2p->posted);
    TAILQ_INIT(&p2p->moving);
    TAILQ_INIT(&p2p->unexpected);
    group->roll.messages = p2p;
    p2p->accounts = cs_pages_new(accounts_bytes(p2p));
    return p2p->accounts ? COLLSHIM_OK : cs_no_memory();
}

void cs_p2p_free(cs_p2p *p2p) {
    cs_queues_drop_arrivals(p2p); /* those that crossed this rank's goodbye */
    cs_index_free(&p2p->posted_index);
    cs_index_free(&p2p->awaiting_packets);
    if (p2p->accounts) {
        cs_pages_free(p2p->accounts, accounts_bytes(p2p));
    }
}

collshim_status cs_p2p_start(cs_p2p *p2p, cs_message *message) {
    cs_control *control = p2p->group->control;
    cs_control_lock(control);
    collshim_status status = cs_message_start(p2p, message);
    cs_control_hand_over(control);
    cs_control_unlock(control);
    return status;
}

collshim_status cs_p2p_run(cs_p2p *p2p, cs_message *message) {
    cs_members *group = p2p->group;
    cs_control *control = group->control;
    collshim_status status;
    cs_control_lock(control);
    bool is_open = !cs_message_send_at_once(p2p, message, &status) &&
                   (status = cs_message_start(p2p, message)) == COLLSHIM_OK;
    if (is_open) {
        cs_message_await(message, 0);
    }
    cs_control_hand_over(control);
    cs_control_unlock(control);
    if (is_open) {
        status = cs_request_result(&message->request);
        cs_members_release(group); /* the request's reference */
    }
    return status;
}

void cs_p2p_wait(cs_message *message, double timeout) {
    cs_control *control = message->request.group->control;
    cs_control_lock(control);
    cs_message_await(message, timeout);
    cs_control_hand_over(control);
    cs_control_unlock(control);
}

void cs_p2p_wait_for(cs_message *message, double seconds) {
    cs_control *control = message->request.group->control;
    cs_control_lock(control);
    cs_message_await_for(message, seconds);
    cs_control_hand_over(control);
    cs_control_unlock(control);
}

void cs_p2p_test(cs_message *message) {
    cs_control *control = message->request.group->control;
    cs_control_lock(control);
    cs_message_poll(message);
    cs_control_hand_over(control);
    cs_control_unlock(control);
}
