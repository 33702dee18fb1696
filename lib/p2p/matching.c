#include "lib/p2p/matching.h"

#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/channel/pieces.h"
#include "lib/control/failure.h"
#include "lib/p2p/queues.h"
#include "lib/shm/stream.h"

#include <stdlib.h>

enum {
    /* An eager message is one packet or, on a small node where those are long, a few. */
    LONG_PAYLOAD = 64 << 10,
    LONG_EAGER_LIMIT = 256 << 10,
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

void cs_p2p_fail_to_send(cs_p2p *p2p) {
    cs_members_failf(p2p->group, COLLSHIM_ERROR_NO_MEMORY, "rank %d has no memory for a message",
                     p2p->group->rank);
}

/* Returns whether it was sent. If not, the group has failed, and the message with it. */
static bool post(const cs_message *message, cs_packet *packet) {
    cs_members *group = message->p2p->group;
    cs_members_address(group, message->peer, packet);
    packet->id = message->id;
    if (cs_channel_post(&group->control->channel, group->world_ranks[message->peer], packet,
                        &message->buffer.view, message->moved) != COLLSHIM_OK) {
        cs_p2p_fail_to_send(message->p2p);
        return false;
    }
    return true;
}

bool cs_message_post_data(const cs_message *send, size_t bytes) {
    return post(send, &(cs_packet){CS_DATA, .value = send->moved, .bytes = (uint32_t)bytes});
}

void cs_message_advance(cs_message *message, size_t bytes) {
    message->moved += bytes;
    if (message->moved == message->bytes) {
        cs_message_finish(message, COLLSHIM_OK);
    }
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

static bool takes_type(const cs_message *receive, const cs_packet *packet) {
    collshim_dtype own = receive->request.summary.dtype;
    if (packet->dtype == own || !receive->any_type) {
        return packet->dtype == own;
    }
    bool either_is_bytes = own == COLLSHIM_UINT8 || packet->dtype == COLLSHIM_UINT8;
    return packet->value == receive->buffer.bytes ||
           (either_is_bytes && packet->value % cs_types[own].size == 0);
}

static void match(cs_message *receive, const cs_packet *packet, const char *data) {
    size_t room = receive->buffer.bytes;
    if (!takes_type(receive, packet) || packet->value > room ||
        (packet->value < room && !receive->info)) {
        refuse(receive, packet);
        return;
    }
    receive->bytes = packet->value;
    if (packet->kind == CS_RTS) {
        set_matched(receive, packet);
        post(receive, &(cs_packet){.kind = CS_CTS});
        return;
    }
    /* A message to oneself is whole, and may be too long for `bytes`. */
    size_t bytes = packet->from == receive->p2p->group->rank ? packet->value : packet->bytes;
    cs_unstage(&receive->buffer.view, 0, data, bytes);
    give_credit(receive->p2p, packet->from, packet->value);
    if (bytes < packet->value) {
        set_matched(receive, packet);
    }
    receive->peer = packet->from;
    cs_message_advance(receive, bytes);
}

static void match_or_keep(cs_p2p *p2p, const cs_packet *packet) {
    const char *data = cs_delivered_data(&p2p->group->control->channel, packet);
    cs_message *receive = cs_queues_find_receive(p2p, packet);
    cs_arrival *arrival;
    if (receive) {
        match(receive, packet, data);
    } else if ((arrival = cs_arrival_new(packet, packet->kind == CS_EAGER ? packet->value : 0))) {
        memcpy(arrival + 1, data, packet->bytes);
        cs_queues_keep(p2p, arrival);
    } else {
        cs_members_failf(p2p->group, COLLSHIM_ERROR_NO_MEMORY,
                         "rank %d has no memory to keep a message", p2p->group->rank);
    }
}

static void take_data(cs_p2p *p2p, const cs_packet *packet) {
    const char *data = cs_delivered_data(&p2p->group->control->channel, packet);
    cs_message *receive = cs_queues_find_awaiting(p2p, packet);
    cs_arrival *arrival = p2p->accounts[packet->from].latest;
    if (receive && packet->kind == CS_PIECE) {
        cs_queues_add_piece(receive, cs_piece_keep(&p2p->group->control->channel));
    } else if (receive) {
        cs_unstage(&receive->buffer.view, packet->value, data, packet->bytes);
        cs_message_advance(receive, packet->bytes);
    } else if (arrival && arrival->packet.id == packet->id) {
        memcpy((char *)(arrival + 1) + packet->value, data, packet->bytes);
        arrival->packet.bytes += packet->bytes;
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
    } else if (packet->kind == CS_DATA || packet->kind == CS_PIECE) {
        take_data(p2p, packet);
    } else {
        match_or_keep(p2p, packet);
    }
}

static cs_packet announcement(const cs_message *send, cs_packet_kind kind, size_t payload) {
    const cs_summary *summary = &send->request.summary;
    return (cs_packet){kind, summary->dtype, .tag = summary->tag, .value = send->bytes,
                       .bytes = (uint32_t)payload};
}

static void send_to_self(cs_message *send) {
    cs_p2p *p2p = send->p2p;
    cs_packet packet = announcement(send, CS_EAGER, 0);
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
        match(receive, &arrival->packet, cs_payload(&arrival->packet));
        free(arrival);
    } else {
        cs_queues_keep(p2p, arrival);
    }
}

static size_t payload_limit(const cs_members *group, int peer) {
    return cs_channel_limit(&group->control->channel, group->world_ranks[peer]);
}

static bool may_be_eager(const cs_p2p *p2p, int peer, size_t bytes) {
    const cs_members *group = p2p->group;
    if (peer == group->rank || !cs_member_present(&group->roll.members[peer])) {
        return false;
    }
    size_t limit = payload_limit(group, peer);
    return bytes <= (limit >= LONG_PAYLOAD ? LONG_EAGER_LIMIT : limit) &&
           p2p->accounts[peer].debt < DEBT_LIMIT;
}

/* Returns what post() does. */
static bool post_eagerly(cs_message *send) {
    size_t fragment = payload_limit(send->p2p->group, send->peer);
    cs_packet first = announcement(send, CS_EAGER, cs_min(send->bytes, fragment));
    if (!post(send, &first)) {
        return false;
    }
    for (send->moved = first.bytes; send->moved < send->bytes;) {
        size_t bytes = cs_piece_of(send->bytes, send->moved, fragment);
        if (!cs_message_post_data(send, bytes)) {
            return false;
        }
        send->moved += bytes;
    }
    send->p2p->accounts[send->peer].debt += eager_cost(send->bytes);
    return true;
}

static void start_send(cs_message *send) {
    if (send->peer == send->p2p->group->rank) {
        send_to_self(send);
    } else if (!may_be_eager(send->p2p, send->peer, send->bytes)) {
        cs_packet request = announcement(send, CS_RTS, 0);
        post(send, &request);
    } else if (post_eagerly(send)) {
        cs_message_finish(send, COLLSHIM_OK);
    }
}

static void start_receive(cs_message *receive) {
    cs_arrival *arrival = cs_queues_take(receive->p2p, receive->peer, receive->request.summary.tag);
    if (arrival) {
        match(receive, &arrival->packet, cs_payload(&arrival->packet));
        free(arrival);
    }
}

/* A mock's peers take whatever is sent, and send what the buffer already holds. */
static void pretend(cs_message *message) {
    const cs_members *group = message->p2p->group;
    if (message->peer == COLLSHIM_ANY_SOURCE) {
        message->peer = (group->rank + 1) % group->size;
    }
    cs_message_finish(message, COLLSHIM_OK);
}

static void begin(cs_p2p *p2p, cs_message *message) {
    message->p2p = p2p;
    message->peer = message->request.summary.peer;
    message->id = p2p->group->control->next_id++;
    message->bytes = message->buffer.bytes;
    message->moved = 0;
}

bool cs_message_send_at_once(cs_p2p *p2p, cs_message *send, collshim_status *status) {
    cs_members *group = p2p->group;
    const cs_summary *summary = &send->request.summary;
    if (summary->operation != COLLSHIM_OP_SEND || group->alone || group->roll.stage >= CS_LEAVING ||
        cs_members_failure(group) != COLLSHIM_OK || p2p->pending == COLLSHIM_MAX_PENDING ||
        !may_be_eager(p2p, summary->peer, send->buffer.bytes)) {
        return false;
    }
    begin(p2p, send);
    p2p->accounts[send->peer].owed |= post_eagerly(send);
    *status = cs_members_check(group);
    /* Only now, while the packet is on its way. */
    cs_recorder_end(&group->transfers.recorder, cs_history_begin(&group->transfers, summary),
                    *status);
    return true;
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
    begin(p2p, message);
    message->phase = CS_UNMATCHED;
    message->number = cs_history_begin(&group->transfers, summary);
    message->waiters = 0;
    message->is_flushing = message->is_being_copied = false;
    TAILQ_INIT(&message->pieces);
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
