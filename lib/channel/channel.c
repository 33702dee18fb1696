#include "lib/channel/channel.h"

#include "base/error.h"
#include "lib/channel/inboxes.h"
#include "lib/channel/pieces.h"
#include "lib/channel/wire.h"

#include <stdlib.h>

enum { CELL_FROM_BYTES = 1 << 10 };

_Static_assert(sizeof(cs_packet) + CS_MESSAGE_BYTES <= CS_SMALLEST_RECORD_LIMIT,
               "every ring takes an error message");

_Static_assert(sizeof(cs_packet) == CS_RECORD_HEAD, "a payload starts on a line");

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
    cs_pieces_close(channel);
    cs_rings_close(&channel->rings);
    free(channel->endpoints);
    channel->endpoints = NULL;
}

size_t cs_channel_limit(const cs_channel *channel, int peer) {
    if (channel->endpoints[peer].place < 0) {
        return CS_WIRE_PAYLOAD_LIMIT;
    }
    return cs_min((channel->rings.record_limit - sizeof(cs_packet)) / CS_LINE * CS_LINE,
                  channel->rings.cells.bytes);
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

bool cs_channel_takes_repeats(const cs_channel *channel, int peer) {
    const cs_endpoint *endpoint = &channel->endpoints[peer];
    const cs_parcel *first = TAILQ_FIRST(&endpoint->queue);
    return endpoint->in_flight < 2 * CS_WIRE_PARCELS_PER_PEER &&
           !(first && first->packet.is_urgent);
}

/* Puts a message's payload in a cell instead, if that is faster and one can be spared. */
static void move_to_cell(cs_rings *rings, int place, cs_packet *packet, const cs_view *payload,
                         size_t offset) {
    if (!cs_carries_message(packet) || cs_payload_bytes(packet) < CELL_FROM_BYTES ||
        !cs_rings_reserve(rings, place, sizeof *packet)) {
        return;
    }
    cs_cell cell = cs_cells_take(&rings->cells, place, false);
    if (cell.owner >= 0) {
        cs_rings_fill(rings, place, cs_cell_data(&rings->cells, cell), payload, offset,
                      packet->bytes);
        cs_cell_lend(&rings->cells, cell, place);
        packet->cell = cs_cell_number(cell, rings->place);
    }
}

static bool write_to_ring(cs_channel *channel, cs_endpoint *endpoint, cs_packet packet,
                          const cs_view *payload, size_t offset) {
    cs_rings *rings = &channel->rings;
    move_to_cell(rings, endpoint->place, &packet, payload, offset);
    size_t bytes = cs_payload_bytes(&packet);
    cs_packet *record = cs_rings_reserve(rings, endpoint->place, sizeof packet + bytes);
    if (!record) {
        return false;
    }
    if (bytes) {
        cs_rings_fill(rings, endpoint->place, (char *)(record + 1), payload, offset, bytes);
    }
    *record = packet;
    cs_rings_commit(rings, endpoint->place, sizeof packet + bytes);
    cs_rings_claim(rings, endpoint->place, bytes);
    if (cs_carries_message(&packet)) {
        endpoint->messages_end = rings->ends[endpoint->place].written;
    }
    return true;
}

static void flush(cs_channel *channel, cs_endpoint *endpoint) {
    /* A send that fails empties the queue, so the head is read anew each time. */
    cs_parcel *parcel;
    while ((parcel = TAILQ_FIRST(&endpoint->queue))) {
        /* A funneled transport may not be moved again before the program blocks in MPI. */
        bool unbounded = channel->funneled && endpoint->place < 0;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE moves the head
        cs_packet packet = parcel->packet;
        if (!unbounded && !link_has_room(channel, endpoint, cs_payload_bytes(&packet))) {
            return;
        }
        TAILQ_REMOVE(&endpoint->queue, parcel, link);
        channel->queued--;
        channel->moved = true;
        if (endpoint->place < 0) {
            cs_wire_send(channel, parcel);
        } else {
            cs_view payload = cs_view_of(cs_parcel_payload(parcel));
            write_to_ring(channel, endpoint, packet, &payload, 0);
            free(parcel);
        }
    }
}

static void enqueue(cs_channel *channel, cs_endpoint *endpoint, cs_parcel *parcel) {
    cs_parcel *overtaken = cs_overtakes(&parcel->packet) ? TAILQ_FIRST(&endpoint->queue) : NULL;
    while (overtaken && cs_overtakes(&overtaken->packet)) {
        overtaken = TAILQ_NEXT(overtaken, link);
    }
    if (overtaken) {
        TAILQ_INSERT_BEFORE(overtaken, parcel, link);
    } else {
        TAILQ_INSERT_TAIL(&endpoint->queue, parcel, link);
    }
    channel->queued++;
    flush(channel, endpoint);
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
        write_to_ring(channel, endpoint, *packet, payload, offset)) {
        return COLLSHIM_OK;
    }
    size_t bytes = cs_payload_bytes(packet);
    cs_parcel *parcel = cs_parcel_new(packet, bytes);
    if (!parcel) {
        return cs_no_memory();
    }
    parcel->peer = peer;
    if (bytes) {
        cs_view_read(payload, offset, cs_parcel_payload(parcel), bytes);
    }
    if (endpoint->place < 0 && cs_overtakes(packet)) {
        cs_wire_send(channel, parcel);
    } else {
        enqueue(channel, endpoint, parcel);
    }
    return COLLSHIM_OK;
}

collshim_status cs_channel_take_piece(cs_channel *channel, int peer, const cs_packet *packet,
                                      cs_parcel **piece) {
    *piece = NULL;
    if (!cs_channel_has_room(channel, peer, 0)) {
        return COLLSHIM_OK;
    }
    cs_parcel *taken = cs_piece_new(channel, peer, packet);
    if (!taken) {
        return cs_no_memory();
    }
    taken->packet.source = channel->rank;
    cs_cells *cells = &channel->rings.cells;
    int place = channel->endpoints[peer].place;
    cs_cell cell;
    if (place < 0) {
        cs_piece_add_buffer(channel, taken);
    } else if ((cell = cs_cells_take(cells, place, true)).owner >= 0) {
        taken->packet.cell = cs_cell_number(cell, cells->place);
        taken->data = cs_cell_data(cells, cell);
    }
    if (taken->data) {
        *piece = taken;
        return COLLSHIM_OK;
    }
    cs_piece_release(channel, taken);
    return place < 0 ? cs_no_memory() : COLLSHIM_OK;
}

collshim_status cs_channel_fill(const cs_channel *channel, cs_parcel *piece,
                                const cs_view *message) {
    const cs_packet *packet = &piece->packet;
    int place = channel->endpoints[piece->peer].place;
    if (place < 0) {
        cs_view_read(message, packet->value, piece->data, packet->bytes);
        return cs_wire_send_payload(channel, piece);
    }
    cs_rings_fill(&channel->rings, place, piece->data, message, packet->value, packet->bytes);
    return COLLSHIM_OK;
}

collshim_status cs_channel_post_piece(cs_channel *channel, cs_parcel *piece,
                                      collshim_status filled) {
    cs_endpoint *endpoint = &channel->endpoints[piece->peer];
    if (endpoint->place < 0) {
        cs_wire_announce_piece(channel, piece, filled);
        return COLLSHIM_OK;
    }
    collshim_status status = COLLSHIM_OK;
    if (endpoint->presence != CS_PRESENT) { /* it went while the piece was being filled */
        endpoint->bereft = true;
    } else {
        cs_cell_lend(&channel->rings.cells, cs_piece_cell(channel, piece), endpoint->place);
        cs_view cell = cs_view_of(piece->data);
        status = cs_channel_post(channel, piece->peer, &piece->packet, &cell, 0);
        piece->data = status == COLLSHIM_OK ? NULL : piece->data;
    }
    cs_piece_release(channel, piece);
    return status;
}

bool cs_channel_lacks_cells(cs_channel *channel, int peer) {
    int place = channel->endpoints[peer].place;
    return place >= 0 && cs_channel_has_room(channel, peer, 0) &&
           cs_cells_stuck(&channel->rings.cells, place);
}

const atomic_size_t *cs_channel_next_word(const cs_channel *channel, int peer) {
    int place = peer == channel->rank ? -1 : channel->endpoints[peer].place;
    return place < 0 ? NULL : cs_rings_next_word(&channel->rings, place);
}

/* False if that must be tried again later. */
static bool deliver_cell(cs_channel *channel, const cs_packet *packet) {
    cs_parcel *piece = cs_piece_new(channel, packet->source, packet);
    if (piece) {
        cs_cell cell = cs_piece_cell(channel, piece);
        cs_cell_accept(&channel->rings.cells, cell);
        piece->data = cs_cell_data(&channel->rings.cells, cell);
        cs_piece_deliver(channel, piece);
    }
    return piece;
}

/* Stops after one record, since looking for another costs a cache miss, which a receive that has
 * just completed should not wait for. It reads on past pieces, which are copied later, so that
 * nothing waits behind them. Returns whether the ring was empty. */
static bool read_ring(cs_channel *channel, int place) {
    for (int taken = 0; taken <= 2 * CS_CELLS_PER_PEER; taken++) {
        const cs_packet *packet = cs_rings_peek(&channel->rings, place);
        if (!packet) {
            return !taken;
        }
        bool is_piece = packet->kind == CS_PIECE;
        channel->endpoints[packet->source].is_silent = false;
        cs_rings_gauge(&channel->rings, place, packet->bytes);
        if (!packet->cell) {
            channel->deliver(channel->context, packet);
        } else if (!deliver_cell(channel, packet)) {
            break;
        }
        cs_rings_consume(&channel->rings, place);
        channel->moved = true;
        if (!is_piece) {
            break;
        }
    }
    return false;
}

bool cs_channel_progress(cs_channel *channel) {
    channel->moved = false;
    for (int place = 0; (place = cs_rings_next_active(&channel->rings, place)) >= 0; place++) {
        read_ring(channel, place);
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
        if (endpoint->presence != CS_LOST && !endpoint->is_silent &&
            (endpoint->in_flight || endpoint->arriving || !TAILQ_EMPTY(&endpoint->queue))) {
            return true;
        }
    }
    return false;
}

cs_endpoint *cs_channel_in_doubt(cs_channel *channel) {
    const cs_parcel *parcel;
    TAILQ_FOREACH (parcel, &channel->sending, link) {
        cs_endpoint *endpoint = &channel->endpoints[parcel->peer];
        if (endpoint->presence == CS_LOST && endpoint->owed && !endpoint->bereft &&
            cs_carries_message(&parcel->packet)) {
            return endpoint;
        }
    }
    return NULL;
}

void cs_channel_check_node(cs_channel *channel) {
    for (int place = 0; place < channel->node->size; place++) {
        int peer = channel->node->neighbours[place].rank;
        cs_endpoint *endpoint = &channel->endpoints[peer];
        bool is_present = endpoint->presence == CS_PRESENT;
        if (peer == channel->rank ||
            (!is_present && !cs_cells_are_with(&channel->rings.cells, place)) ||
            cs_node_alive(channel->node, place) || !read_ring(channel, place)) {
            continue; /* its last packets may say that it left in good order */
        }
        cs_cells_recall(&channel->rings.cells, place);
        if (is_present) {
            endpoint->bereft |= !cs_rings_consumed(&channel->rings, place, endpoint->messages_end);
            cs_channel_lose(channel, peer);
        }
    }
}

void cs_channel_unblock(cs_channel *channel, int tag, double seconds) {
    if (channel->has_urgent_tag) {
        cs_inboxes_unblock(channel, tag, seconds);
    }
}

void cs_channel_probe_silent(cs_channel *channel) {
    for (int peer = 0; peer < channel->size; peer++) {
        channel->endpoints[peer].is_probed = true;
    }
}

cs_bell *cs_channel_bell(cs_channel *channel) {
    return has_rings(channel) ? cs_rings_bell(&channel->rings, channel->node->place)
                              : &channel->own_bell;
}
