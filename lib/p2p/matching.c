#include "lib/p2p/matching.h"

#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/control/failure.h"
#include "lib/p2p/queues.h"
#include "lib/shm/stream.h"

#include <stdlib.h>

enum {
    EAGER_LIMIT = 32 << 10,
    /* Bounds the memory that a sender can fill at a receiver that is not receiving. */
    DEBT_LIMIT = 1 << 20,
    CREDIT_STEP = DEBT_LIMIT / 4
};

static void set_matched(cs_message *message, const cs_packet *packet) {
    cs_queues_remove(message);
    message->phase = CS_MATCHED;
    message->peer = packet->from;
    message->id = packet->id;
    cs_queues_add(message);
}

void cs_message_finish(cs_message *message, collshim_status status) {
    cs_p2p *p2p = message->p2p;
    cs_control *control = p2p->group->control;
    cs_queues_remove(message);
    message->phase = CS_OVER;
    p2p->pending--;
    p2p->awaited = p2p->awaited == message ? NULL : p2p->awaited;
    control->unattended -= !message->waiters;
    if (status == COLLSHIM_OK && message->request.summary.operation == COLLSHIM_OP_SEND) {
        p2p->accounts[message->peer].owed = true;
    }
    if (message->info && status == COLLSHIM_OK) {
        size_t element = cs_types[message->request.summary.dtype].size;
        collshim_message_info info = {sizeof info, message->peer, message->bytes / element};
        cs_sized_write("collshim_message_info", message->info, &info, sizeof info);
    }
    cs_recorder_end(&p2p->group->transfers.recorder, message->number, status);
    if (message->waiters) {
        cs_bell_ring(cs_channel_bell(&control->channel));
    }
    cs_request_complete(&message->request, status);
}

/* Returns whether it was sent. If not, the group has failed, and the message with it. */
static bool post(const cs_message *message, cs_packet packet) {
    cs_members *group = message->p2p->group;
    packet.group = group->roll.members[message->peer].handle;
    packet.from = group->rank;
    collshim_status status =
        cs_channel_post(&group->control->channel, group->world_ranks[message->peer], &packet,
                        &message->buffer.view, message->moved);
    if (status != COLLSHIM_OK) {
        cs_members_failf(group, status, "rank %d has no memory for a message", group->rank);
    }
    return status == COLLSHIM_OK;
}

static void refuse(const cs_message *receive, const cs_packet *packet) {
    cs_members *group = receive->p2p->group;
    char call[256];
    cs_text text = cs_text_in(call, sizeof call);
    cs_text_add_call(&text, &receive->request.summary);
    const cs_type *type = &cs_types[packet->dtype];
    cs_members_failf(group, COLLSHIM_ERROR_MISMATCH,
                     "a message differs from its receive: rank %d called send(%s, %zu, to rank "
                     "%d, tag %d), rank %d called %s.",
                     packet->from, type->name, (size_t)packet->value / type->size, group->rank,
                     packet->tag, group->rank, call);
}

static size_t eager_cost(size_t bytes) {
    return sizeof(cs_arrival) + bytes;
}

static void give_credit(cs_p2p *p2p, int sender, size_t bytes) {
    size_t *credit = &p2p->accounts[sender].credit;
    *credit += eager_cost(bytes);
    if (sender != p2p->group->rank && *credit >= CREDIT_STEP &&
        cs_members_post(p2p->group, sender, (cs_packet){CS_CREDIT, .value = *credit}, NULL) ==
            COLLSHIM_OK) {
        *credit = 0;
    }
}

static void match(cs_message *receive, const cs_packet *packet) {
    size_t room = receive->buffer.bytes;
    if (packet->dtype != receive->request.summary.dtype || packet->value > room ||
        (packet->value < room && !receive->info)) {
        refuse(receive, packet);
        return;
    }
    receive->bytes = packet->value;
    if (packet->kind == CS_RTS) {
        set_matched(receive, packet);
        post(receive, (cs_packet){CS_CTS, .id = packet->id});
        return;
    }
    receive->peer = packet->from;
    cs_unstage(&receive->buffer.view, 0, cs_payload(packet), packet->value);
    give_credit(receive->p2p, packet->from, packet->value);
    cs_message_finish(receive, COLLSHIM_OK);
}

static void match_or_keep(cs_p2p *p2p, const cs_packet *packet) {
    cs_message *receive = cs_queues_find_receive(p2p, packet);
    cs_arrival *arrival;
    if (receive) {
        match(receive, packet);
    } else if ((arrival = cs_arrival_new(packet, packet->bytes))) {
        memcpy(arrival + 1, cs_payload(packet), packet->bytes);
        cs_queues_keep(p2p, arrival);
    } else {
        cs_members_failf(p2p->group, COLLSHIM_ERROR_NO_MEMORY,
                         "rank %d has no memory to keep a message", p2p->group->rank);
    }
}

static void advance(cs_message *message, size_t bytes) {
    message->moved += bytes;
    if (message->moved == message->bytes) {
        cs_message_finish(message, COLLSHIM_OK);
    }
}

void cs_p2p_deliver(cs_p2p *p2p, const cs_packet *packet) {
    cs_message *message;
    if (cs_members_failure(p2p->group) != COLLSHIM_OK) {
        return;
    }
    if (packet->kind == CS_CREDIT) {
        p2p->accounts[packet->from].debt -= packet->value;
    } else if (packet->kind == CS_CTS) {
        if ((message = cs_queues_find_awaiting(p2p, packet))) {
            set_matched(message, packet);
        }
    } else if (packet->kind == CS_DATA) {
        if ((message = cs_queues_find_awaiting(p2p, packet))) {
            cs_unstage(&message->buffer.view, message->moved, cs_payload(packet), packet->bytes);
            advance(message, packet->bytes);
        }
    } else {
        match_or_keep(p2p, packet);
    }
}

/* Returns whether it sent a piece, which may have ended any message of that group. */
static bool stream_piece(cs_message *send) {
    const cs_members *group = send->p2p->group;
    cs_channel *channel = &group->control->channel;
    int peer = group->world_ranks[send->peer];
    const cs_endpoint *endpoint = &channel->endpoints[peer];
    if (send->is_flushing) {
        bool is_sent = !endpoint->in_flight && endpoint->presence != CS_LOST;
        if (is_sent) {
            cs_message_finish(send, COLLSHIM_OK);
        }
        return is_sent;
    }
    size_t chunk = group->control->settings->chunk;
    size_t limit = cs_min(cs_channel_limit(channel, peer), chunk ? chunk : SIZE_MAX);
    size_t bytes = cs_piece_of(send->bytes, send->moved, limit);
    if (!cs_channel_has_room(channel, peer, bytes)) {
        return false;
    }
    channel->moved = true;
    bool flushes = channel->funneled && endpoint->place < 0 && send->moved + bytes == send->bytes;
    send->is_flushing = flushes;
    if (post(send, (cs_packet){CS_DATA, .id = send->id, .bytes = (uint32_t)bytes}) && !flushes) {
        advance(send, bytes);
    }
    return true;
}

bool cs_p2p_stream(cs_streams *streams) {
    cs_message *send;
    TAILQ_FOREACH (send, &streams->firsts, turn) {
        if (stream_piece(send)) {
            return true;
        }
    }
    return false;
}

static void send_to_self(cs_message *send, cs_packet packet) {
    cs_p2p *p2p = send->p2p;
    packet.from = p2p->group->rank;
    cs_arrival *arrival = cs_arrival_new(&packet, packet.value);
    if (!arrival) {
        cs_members_failf(p2p->group, COLLSHIM_ERROR_NO_MEMORY,
                         "rank %d has no memory for a message to itself", p2p->group->rank);
        return;
    }
    cs_view_read(&send->buffer.view, 0, (char *)(arrival + 1), packet.value);
    cs_message_finish(send, COLLSHIM_OK);
    cs_message *receive = cs_queues_find_receive(p2p, &packet);
    if (receive) {
        match(receive, &arrival->packet);
        free(arrival);
    } else {
        cs_queues_keep(p2p, arrival);
    }
}

static void start_send(cs_message *send) {
    cs_members *group = send->p2p->group;
    const cs_summary *summary = &send->request.summary;
    size_t bytes = send->bytes = send->buffer.bytes;
    cs_packet packet = {CS_EAGER, summary->dtype, .tag = summary->tag, .value = bytes};
    if (send->peer == group->rank) {
        send_to_self(send, packet);
        return;
    }
    size_t *debt = &send->p2p->accounts[send->peer].debt;
    size_t limit = cs_channel_limit(&group->control->channel, group->world_ranks[send->peer]);
    if (bytes <= cs_min(limit, EAGER_LIMIT) && *debt < DEBT_LIMIT &&
        cs_member_present(&group->roll.members[send->peer])) {
        *debt += eager_cost(bytes);
        packet.bytes = (uint32_t)bytes;
        if (post(send, packet)) {
            cs_message_finish(send, COLLSHIM_OK);
        }
        return;
    }
    packet.kind = CS_RTS;
    packet.id = send->id;
    post(send, packet);
}

static void start_receive(cs_message *receive) {
    cs_arrival *arrival = cs_queues_take(receive->p2p, receive->peer, receive->request.summary.tag);
    if (arrival) {
        match(receive, &arrival->packet);
        free(arrival);
    }
}

/* A mock's peers take whatever is sent, and send what the buffer already holds. */
static void pretend(cs_message *message) {
    const cs_members *group = message->p2p->group;
    if (message->peer == COLLSHIM_ANY_SOURCE) {
        message->peer = (group->rank + 1) % group->size;
    }
    message->bytes = message->buffer.bytes;
    cs_message_finish(message, COLLSHIM_OK);
}

collshim_status cs_message_start(cs_p2p *p2p, cs_message *message) {
    cs_members *group = p2p->group;
    CS_TRY(cs_members_check(group));
    if (group->roll.stage >= CS_LEAVING) {
        return cs_error(COLLSHIM_ERROR_CANCELLED, "the group is being closed");
    }
    if (p2p->pending == COLLSHIM_MAX_PENDING) {
        return cs_error(
            COLLSHIM_ERROR_LIMIT,
            "the group already has %d sends and receives pending; wait for some of them",
            COLLSHIM_MAX_PENDING);
    }
    const cs_summary *summary = &message->request.summary;
    cs_request_open(&message->request, group);
    message->p2p = p2p;
    message->phase = CS_UNMATCHED;
    message->peer = summary->peer;
    message->number = cs_history_begin(&group->transfers, summary);
    message->id = group->control->next_id++;
    message->bytes = message->moved = 0;
    message->waiters = 0;
    message->is_flushing = false;
    cs_queues_add(message);
    p2p->pending++;
    group->control->unattended++;

    bool mocked = group->alone && group->size > 1 && message->peer != group->rank;
    if (summary->operation == COLLSHIM_OP_RECV) {
        start_receive(message);
    } else if (!mocked) {
        start_send(message);
    }
    if (mocked && message->phase != CS_OVER) {
        pretend(message);
    }
    return COLLSHIM_OK;
}

void cs_p2p_end_receives(cs_p2p *p2p, collshim_status status) {
    while (!TAILQ_EMPTY(&p2p->posted)) {
        cs_message_finish(TAILQ_FIRST(&p2p->posted), status);
    }
}
