#include "lib/channel/wire.h"

#include "base/log.h"
#include "base/process.h"
#include "lib/channel/inboxes.h"
#include "lib/channel/pieces.h"

#include <stdlib.h>

enum { PACKETS_PER_PASS = 64 };

static bool is_piece(const cs_parcel *parcel) {
    return parcel->packet.kind == CS_PIECE;
}

static bool is_long(const cs_packet *packet) {
    return packet->bytes > CS_INLINE_PAYLOAD || packet->kind == CS_PIECE;
}

static int payload_tag(const cs_parcel *parcel) {
    return is_piece(parcel) ? CS_PIECE_TAG : CS_PAYLOAD_TAG;
}

static char *payload_of(cs_parcel *parcel) {
    return is_piece(parcel) ? parcel->data : cs_parcel_payload(parcel);
}

/* Packets must arrive in order and all, so any failure is the end of the link. */
static void lose(cs_channel *channel, int peer, collshim_status status) {
    if (status != COLLSHIM_ERROR_PEER_LOST && !channel->trouble) {
        channel->trouble = status;
        channel->troubles_cause = cs_error_save();
    }
    cs_log(CS_LOG_DEBUG, "rank %d cannot reach rank %d: %s", channel->rank, peer,
           collshim_last_error());
    cs_channel_lose(channel, peer);
}

/* Returns whether the transport is done with the parcel's memory. */
static bool release_transfers(const cs_channel *channel, const cs_parcel *parcel) {
    bool safe = true;
    for (int i = 0; i < 2; i++) {
        if (parcel->transfers[i]) {
            safe &= channel->transport->release(channel->transport->context, parcel->transfers[i]);
        }
    }
    return safe;
}

static void discard(cs_channel *channel, cs_parcel *parcel) {
    if (!is_piece(parcel)) {
        release_transfers(channel, parcel) ? free(parcel) : cs_process_park(parcel);
    } else if (release_transfers(channel, parcel)) {
        cs_piece_release(channel, parcel);
    } else {
        cs_piece_abandon(channel, parcel);
    }
}

static collshim_status send_packet(cs_channel *channel, cs_parcel *parcel) {
    const collshim_transport *transport = channel->transport;
    cs_packet *packet = &parcel->packet;
    int tag = cs_wire_tag(channel, packet);
    packet->cell = channel->endpoints[parcel->peer].turns_out[tag]++ % CS_TURNS;
    size_t bytes = sizeof *packet + (is_long(packet) ? 0 : packet->bytes);
    return transport->send(transport->context, parcel->peer, tag, packet, bytes,
                           &parcel->transfers[0]);
}

collshim_status cs_wire_send_payload(const cs_channel *channel, cs_parcel *parcel) {
    const collshim_transport *transport = channel->transport;
    return transport->send(transport->context, parcel->peer, payload_tag(parcel),
                           payload_of(parcel), parcel->packet.bytes, &parcel->transfers[1]);
}

static void note_sending(cs_channel *channel, cs_parcel *parcel, collshim_status status) {
    TAILQ_INSERT_TAIL(&channel->sending, parcel, link);
    channel->endpoints[parcel->peer].in_flight++;
    if (status != COLLSHIM_OK) {
        channel->endpoints[parcel->peer].bereft |= cs_carries_message(&parcel->packet);
        lose(channel, parcel->peer, status);
    }
}

void cs_wire_send(cs_channel *channel, cs_parcel *parcel) {
    collshim_status status = send_packet(channel, parcel);
    if (status == COLLSHIM_OK && is_long(&parcel->packet)) {
        status = cs_wire_send_payload(channel, parcel);
    }
    note_sending(channel, parcel, status);
}

void cs_wire_announce_piece(cs_channel *channel, cs_parcel *piece, collshim_status sent) {
    cs_endpoint *endpoint = &channel->endpoints[piece->peer];
    if (endpoint->presence == CS_PRESENT) {
        note_sending(channel, piece, sent == COLLSHIM_OK ? send_packet(channel, piece) : sent);
    } else { /* it went while the piece was being filled */
        endpoint->bereft = true;
        discard(channel, piece);
    }
}

typedef enum outcome { UNDER_WAY, DONE, BROKEN } outcome;

static outcome poll_parcel(cs_channel *channel, cs_parcel *parcel) {
    const collshim_transport *transport = channel->transport;
    for (int i = 0; i < 2; i++) {
        bool done = true;
        if (parcel->transfers[i] &&
            transport->test(transport->context, parcel->transfers[i], &done) != COLLSHIM_OK) {
            return BROKEN;
        }
        if (!done) {
            return UNDER_WAY;
        }
        if (parcel->transfers[i]) {
            transport->release(transport->context, parcel->transfers[i]);
            parcel->transfers[i] = NULL;
        }
    }
    return DONE;
}

/* Each look at a send that never ends would take a turn on a wait thread. */
static outcome poll_send(cs_channel *channel, cs_parcel *parcel) {
    cs_endpoint *receiver = &channel->endpoints[parcel->peer];
    if (receiver->is_silent && !receiver->is_probed) {
        return UNDER_WAY;
    }
    outcome result = poll_parcel(channel, parcel);
    receiver->is_probed = false;
    receiver->is_silent &= result == UNDER_WAY;
    return result;
}

static void retire_sent(cs_channel *channel) {
    for (cs_parcel *parcel = TAILQ_FIRST(&channel->sending), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        outcome result = poll_send(channel, parcel);
        if (result == BROKEN) {
            channel->endpoints[parcel->peer].bereft |= cs_carries_message(&parcel->packet);
            lose(channel, parcel->peer, COLLSHIM_ERROR_PEER_LOST);
        }
        if (result != UNDER_WAY) {
            TAILQ_REMOVE(&channel->sending, parcel, link);
            channel->endpoints[parcel->peer].in_flight--;
            channel->moved = true;
            discard(channel, parcel);
        }
    }
}

static void receive_payload(cs_channel *channel, cs_parcel *parcel) {
    const collshim_transport *transport = channel->transport;
    collshim_status status =
        transport->recv(transport->context, parcel->peer, payload_tag(parcel), payload_of(parcel),
                        parcel->packet.bytes, &parcel->transfers[1]);
    if (status != COLLSHIM_OK) {
        lose(channel, parcel->peer, status);
    }
}

/* Takes the packet in the inbox. False if that must be tried again later. */
static bool take(cs_channel *channel, const cs_packet *packet) {
    cs_endpoint *sender = &channel->endpoints[packet->source];
    if (sender->presence == CS_LOST) {
        return true;
    }
    if (!is_long(packet) && (!sender->arriving || cs_overtakes(packet))) {
        channel->deliver(channel->context, packet);
        return true;
    }
    cs_parcel *parcel = packet->kind == CS_PIECE ? cs_piece_new(channel, packet->source, packet)
                                                 : cs_parcel_new(packet, packet->bytes);
    if (!parcel) {
        return false;
    }
    if (!is_long(packet)) {
        memcpy(cs_parcel_payload(parcel), cs_payload(packet), packet->bytes);
    } else if (!is_piece(parcel)) {
        receive_payload(channel, parcel);
    }
    TAILQ_INSERT_TAIL(&channel->arriving, parcel, link);
    sender->arriving++;
    return true;
}

/* A peer's pieces get a few buffers, in order, so it cannot send faster than they are read. */
static void receive_pieces(cs_channel *channel) {
    cs_parcel *parcel;
    TAILQ_FOREACH (parcel, &channel->arriving, link) {
        const cs_endpoint *sender = &channel->endpoints[parcel->peer];
        if (is_piece(parcel) && !parcel->data && sender->presence != CS_LOST &&
            sender->buffers_from < CS_WIRE_PARCELS_PER_PEER) {
            if (!cs_piece_add_buffer(channel, parcel)) {
                return;
            }
            receive_payload(channel, parcel);
        }
    }
}

static bool follows_another(const cs_parcel *parcel) {
    const cs_parcel *before = parcel;
    while ((before = TAILQ_PREV(before, cs_parcels, link)) && before->peer != parcel->peer) {
    }
    return before;
}

static void deliver(cs_channel *channel, cs_parcel *parcel, bool is_whole) {
    if (is_whole && is_piece(parcel)) {
        cs_piece_deliver(channel, parcel);
        return;
    }
    if (is_whole) {
        channel->deliver(channel->context, &parcel->packet);
    }
    discard(channel, parcel);
}

static void deliver_arrived(cs_channel *channel) {
    for (cs_parcel *parcel = TAILQ_FIRST(&channel->arriving), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        cs_endpoint *sender = &channel->endpoints[parcel->peer];
        bool lacks_buffer = is_piece(parcel) && !parcel->data && sender->presence != CS_LOST;
        outcome result =
            lacks_buffer || follows_another(parcel) ? UNDER_WAY : poll_parcel(channel, parcel);
        if (result == BROKEN) {
            lose(channel, parcel->peer, COLLSHIM_ERROR_PEER_LOST);
        }
        if (result != UNDER_WAY) {
            TAILQ_REMOVE(&channel->arriving, parcel, link);
            sender->arriving--;
            channel->moved = true;
            deliver(channel, parcel, result == DONE && sender->presence != CS_LOST);
        }
    }
}

static void empty_inbox(cs_channel *channel, int tag) {
    for (int taken = 0; taken < PACKETS_PER_PASS; taken++) {
        const cs_packet *packet = cs_inboxes_peek(channel, tag);
        if (!packet || !take(channel, packet)) {
            break;
        }
        cs_inboxes_consume(channel, tag);
        channel->moved = true;
    }
}

void cs_wire_progress(cs_channel *channel) {
    empty_inbox(channel, CS_PACKET_TAG);
    if (channel->has_urgent_tag) {
        empty_inbox(channel, CS_URGENT_TAG);
    }
    receive_pieces(channel);
    deliver_arrived(channel);
    retire_sent(channel);
}

static void discard_all(cs_channel *channel, cs_parcels *parcels) {
    for (cs_parcel *parcel = TAILQ_FIRST(parcels), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        discard(channel, parcel);
    }
}

void cs_wire_close(cs_channel *channel) {
    discard_all(channel, &channel->sending);
    discard_all(channel, &channel->arriving);
    for (int tag = CS_PACKET_TAG; tag <= CS_URGENT_TAG; tag++) {
        cs_inboxes_close(channel, tag);
    }
}
