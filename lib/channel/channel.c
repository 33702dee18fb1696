#include "lib/channel/channel.h"

#include "base/error.h"
#include "lib/channel/wire.h"

#include <stdlib.h>

_Static_assert(sizeof(cs_packet) + CS_MESSAGE_BYTES <= CS_SMALLEST_RECORD_LIMIT,
               "every ring takes an error message");

static bool has_rings(const cs_channel *channel) {
    return channel->node->size > 1;
}

collshim_status cs_channel_open(cs_channel *channel) {
    TAILQ_INIT(&channel->sending);
    TAILQ_INIT(&channel->arriving);
    channel->endpoints = calloc((size_t)channel->size, sizeof *channel->endpoints);
    if (!channel->endpoints) {
        return cs_no_memory();
    }
    for (int peer = 0; peer < channel->size; peer++) {
        channel->endpoints[peer].place = -1;
        TAILQ_INIT(&channel->endpoints[peer].queue);
    }
    for (int place = 0; place < channel->node->size; place++) {
        channel->endpoints[channel->node->neighbours[place].rank].place = place;
    }
    const cs_node *node = channel->node;
    return has_rings(channel)
               ? cs_rings_open(&channel->rings, node->segment.base, node->place, node->size)
               : COLLSHIM_OK;
}

void cs_channel_close(cs_channel *channel) {
    if (!channel->endpoints) {
        return;
    }
    if (channel->transport) {
        cs_wire_close(channel);
    }
    for (int peer = 0; peer < channel->size; peer++) {
        cs_parcels_free(&channel->endpoints[peer].queue);
    }
    cs_rings_close(&channel->rings);
    free(channel->endpoints);
    channel->endpoints = NULL;
}

size_t cs_channel_limit(const cs_channel *channel, int peer) {
    if (channel->endpoints[peer].place < 0) {
        return CS_WIRE_PAYLOAD_LIMIT;
    }
    return (channel->rings.record_limit - sizeof(cs_packet)) / CS_LINE * CS_LINE;
}

static bool link_has_room(cs_channel *channel, const cs_endpoint *endpoint, size_t bytes) {
    return endpoint->place < 0 ? endpoint->in_flight < CS_WIRE_PARCELS_PER_PEER
                               : cs_rings_reserve(&channel->rings, endpoint->place,
                                                  sizeof(cs_packet) + bytes) != NULL;
}

bool cs_channel_has_room(cs_channel *channel, int peer, size_t bytes) {
    const cs_endpoint *endpoint = &channel->endpoints[peer];
    return endpoint->presence == CS_PRESENT && TAILQ_EMPTY(&endpoint->queue) &&
           link_has_room(channel, endpoint, bytes);
}

static bool write_to_ring(cs_channel *channel, int place, const cs_packet *packet,
                          const cs_view *payload, size_t offset) {
    size_t bytes = sizeof *packet + packet->bytes;
    cs_packet *record = cs_rings_reserve(&channel->rings, place, bytes);
    if (record) {
        if (packet->bytes) {
            cs_rings_fill(&channel->rings, place, (char *)(record + 1), payload, offset,
                          packet->bytes);
        }
        *record = *packet;
        cs_rings_commit(&channel->rings, place, bytes);
    }
    if (record && cs_carries_message(packet)) {
        channel->endpoints[channel->node->neighbours[place].rank].messages_end =
            channel->rings.ends[place].written;
    }
    return record;
}

static void flush(cs_channel *channel, cs_endpoint *endpoint) {
    /* A send that fails empties the queue, so the head is read anew each time. */
    cs_parcel *parcel;
    while ((parcel = TAILQ_FIRST(&endpoint->queue))) {
        /* A funneled transport may not be moved again before the program blocks in MPI. */
        bool unbounded = channel->funneled && endpoint->place < 0;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE moves the head
        if (!unbounded && !link_has_room(channel, endpoint, parcel->packet.bytes)) {
            return;
        }
        TAILQ_REMOVE(&endpoint->queue, parcel, link);
        channel->queued--;
        channel->moved = true;
        if (endpoint->place < 0) {
            cs_wire_send(channel, parcel);
        } else {
            cs_view payload = cs_view_of(cs_parcel_payload(parcel));
            write_to_ring(channel, endpoint->place, &parcel->packet, &payload, 0);
            free(parcel);
        }
    }
}

collshim_status cs_channel_post(cs_channel *channel, int peer, cs_packet *packet,
                                const cs_view *payload, size_t offset) {
    cs_endpoint *endpoint = &channel->endpoints[peer];
    if (endpoint->farewelled || endpoint->presence == CS_LOST) {
        return COLLSHIM_OK;
    }
    endpoint->farewelled = packet->kind == CS_FAREWELL;
    packet->source = channel->rank;
    if (endpoint->place >= 0 && TAILQ_EMPTY(&endpoint->queue) &&
        write_to_ring(channel, endpoint->place, packet, payload, offset)) {
        return COLLSHIM_OK;
    }
    cs_parcel *parcel = cs_parcel_new(packet, packet->bytes);
    if (!parcel) {
        return cs_no_memory();
    }
    parcel->peer = peer;
    if (packet->bytes) {
        cs_view_read(payload, offset, cs_parcel_payload(parcel), packet->bytes);
    }
    if (endpoint->place < 0 && cs_wire_tag(channel, packet) == CS_URGENT_TAG) {
        cs_wire_send(channel, parcel);
        return COLLSHIM_OK;
    }
    TAILQ_INSERT_TAIL(&endpoint->queue, parcel, link);
    channel->queued++;
    flush(channel, endpoint);
    return COLLSHIM_OK;
}

/* Takes one record at most. Looking for another costs a cache miss, which a receive that has just
 * completed should not wait for. Returns whether the ring was empty. */
static bool read_ring(cs_channel *channel, int place) {
    const cs_packet *packet = cs_rings_peek(&channel->rings, place);
    if (packet) {
        channel->deliver(channel->context, packet);
        cs_rings_consume(&channel->rings, place);
        channel->moved = true;
    }
    return !packet;
}

bool cs_channel_progress(cs_channel *channel) {
    channel->moved = false;
    for (int place = 0; place < channel->node->size; place++) {
        if (place != channel->node->place) {
            read_ring(channel, place);
        }
    }
    if (channel->transport) {
        cs_wire_progress(channel);
    }
    for (int peer = 0; channel->queued && peer < channel->size; peer++) {
        flush(channel, &channel->endpoints[peer]);
    }
    if (channel->trouble) {
        collshim_status status = channel->trouble;
        cs_error_restore(&channel->troubles_cause);
        channel->fail(channel->context, status);
        channel->trouble = COLLSHIM_OK;
    }
    return channel->moved;
}

bool cs_channel_busy(const cs_channel *channel) {
    if (!channel->queued && TAILQ_EMPTY(&channel->sending) && TAILQ_EMPTY(&channel->arriving)) {
        return false;
    }
    for (const cs_endpoint *endpoint = channel->endpoints;
         endpoint < channel->endpoints + channel->size; endpoint++) {
        if (endpoint->presence != CS_LOST &&
            (endpoint->in_flight || endpoint->arriving || !TAILQ_EMPTY(&endpoint->queue))) {
            return true;
        }
    }
    return false;
}

void cs_channel_check_node(cs_channel *channel) {
    for (int place = 0; place < channel->node->size; place++) {
        int peer = channel->node->neighbours[place].rank;
        /* Its last packets may say that it left in good order. */
        if (peer != channel->rank && channel->endpoints[peer].presence == CS_PRESENT &&
            !cs_node_alive(channel->node, place) && read_ring(channel, place)) {
            channel->endpoints[peer].bereft |=
                !cs_rings_consumed(&channel->rings, place, channel->endpoints[peer].messages_end);
            cs_channel_lose(channel, peer);
        }
    }
}

cs_bell *cs_channel_bell(cs_channel *channel) {
    return has_rings(channel) ? cs_rings_bell(&channel->rings, channel->node->place)
                              : &channel->own_bell;
}
