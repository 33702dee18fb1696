#include "lib/channel/pieces.h"

#include "base/process.h"

/* Kept between messages: enough for one stream each way. */
enum { IDLE_BUFFERS = 16 };

cs_parcel *cs_piece_new(cs_channel *channel, int peer, const cs_packet *packet) {
    cs_parcel *piece = cs_spares_take(&channel->spare_pieces, sizeof *piece);
    if (piece) {
        *piece = (cs_parcel){.peer = peer, .packet = *packet};
    }
    return piece;
}

static bool is_incoming(const cs_parcel *piece) {
    return piece->packet.source == piece->peer;
}

bool cs_piece_add_buffer(cs_channel *channel, cs_parcel *piece) {
    piece->data = cs_spares_take(&channel->spare_buffers, CS_WIRE_PIECE_BYTES);
    if (piece->data) {
        channel->buffers_in_use++;
        channel->endpoints[piece->peer].buffers_from += is_incoming(piece);
    }
    return piece->data;
}

static void count_buffer_out(cs_channel *channel, const cs_parcel *piece) {
    channel->endpoints[piece->peer].buffers_from -= is_incoming(piece);
    cs_spares_trim(&channel->spare_buffers, IDLE_BUFFERS + --channel->buffers_in_use);
}

cs_cell cs_piece_cell(const cs_channel *channel, const cs_parcel *piece) {
    int here = channel->rings.place;
    int there = channel->endpoints[piece->peer].place;
    return is_incoming(piece) ? cs_cell_numbered(piece->packet.cell, there, here)
                              : cs_cell_numbered(piece->packet.cell, here, there);
}

void cs_piece_release(cs_channel *channel, cs_parcel *piece) {
    if (piece->data && channel->endpoints[piece->peer].place >= 0) {
        cs_cell cell = cs_piece_cell(channel, piece);
        cs_cell_give_back(&channel->rings.cells, cell);
        cs_bell_ring(cs_rings_bell(&channel->rings, cell.owner));
    } else if (piece->data) {
        cs_spares_put(&channel->spare_buffers, piece->data);
        count_buffer_out(channel, piece);
    }
    cs_spares_put(&channel->spare_pieces, piece);
}

void cs_piece_abandon(cs_channel *channel, cs_parcel *piece) {
    count_buffer_out(channel, piece);
    cs_process_park(piece);
}

void cs_piece_deliver(cs_channel *channel, cs_parcel *piece) {
    channel->delivered_piece = piece;
    channel->deliver(channel->context, &piece->packet);
    if (cs_piece_keep(channel)) {
        cs_piece_release(channel, piece);
    }
}

cs_parcel *cs_piece_keep(cs_channel *channel) {
    cs_parcel *piece = channel->delivered_piece;
    channel->delivered_piece = NULL;
    return piece;
}

void cs_pieces_close(cs_channel *channel) {
    cs_spares_trim(&channel->spare_pieces, 0);
    cs_spares_trim(&channel->spare_buffers, 0);
}
