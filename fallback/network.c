#include "fallback/network.h"

#include <stdlib.h>

enum { SMALLEST_LANE = 64 << 10, LARGEST_LANE = 4 << 20 };

size_t cs_lane_bytes(int nodes, int widest, size_t message_bytes) {
    size_t wanted = cs_max((size_t)nodes, CS_WINDOW) * message_bytes;
    size_t line_per_rank = (size_t)nodes * (size_t)widest * CS_LINE;
    return cs_max(cs_clamp(wanted, SMALLEST_LANE, LARGEST_LANE), line_per_rank);
}

collshim_status cs_network_open(cs_network *net) {
    size_t nodes = (size_t)net->layout->nodes;
    net->node = net->layout->node_of[net->rank];
    net->suspect = -1;

    size_t half = CS_LANES * net->lane_bytes;
    net->scratch = calloc(2, half + CS_ENVELOPE_ROOM);
    net->sources = calloc(nodes, sizeof *net->sources);
    net->counts = calloc(4 * (size_t)net->size + CS_LANES * (nodes + 1), sizeof *net->counts);
    if (!net->scratch || !net->sources || !net->counts) {
        return collshim_set_error(COLLSHIM_ERROR_NO_MEMORY, "out of memory for a group's scratch");
    }
    for (size_t i = 0; i < CS_LANES; i++) {
        net->lanes[i].out = net->scratch + i * net->lane_bytes;
        net->lanes[i].in = net->lanes[i].out + half;
        net->lanes[i].bounds = net->counts + 4 * (size_t)net->size + i * (nodes + 1);
    }
    return COLLSHIM_OK;
}

void cs_network_abandon(cs_network *net) {
    for (cs_lane *lane = net->lanes; lane < net->lanes + CS_LANES; lane++) {
        while (lane->pending) {
            void *handle = lane->transfers[--lane->pending].handle;
            net->scratch_lost |= !net->transport->release(net->transport->context, handle);
        }
    }
}

void cs_network_close(cs_network *net) {
    if (!net->scratch_lost) {
        free(net->scratch);
    }
    free(net->sources);
    free(net->counts);
}

static collshim_status track(cs_network *net, cs_lane *lane, cs_transfer transfer,
                             collshim_status started) {
    if (started == COLLSHIM_OK) {
        lane->transfers[lane->pending++] = transfer;
    } else {
        net->suspect = transfer.peer;
    }
    return started;
}

collshim_status cs_lane_send(cs_network *net, cs_lane *lane, int peer, const char *data,
                             size_t bytes) {
    if (!bytes) {
        return COLLSHIM_OK;
    }
    cs_transfer transfer = {.peer = peer};
    int tag = net->tags[peer] + (int)(lane - net->lanes);
    collshim_status started = net->transport->send(net->transport->context, net->world_ranks[peer],
                                                   tag, data, bytes, &transfer.handle);
    return track(net, lane, transfer, started);
}

collshim_status cs_lane_recv(cs_network *net, cs_lane *lane, int peer, char *data, size_t bytes) {
    if (!bytes) {
        return COLLSHIM_OK;
    }
    cs_transfer transfer = {.peer = peer};
    int tag = net->tags[net->rank] + (int)(lane - net->lanes);
    collshim_status started = net->transport->recv(net->transport->context, net->world_ranks[peer],
                                                   tag, data, bytes, &transfer.handle);
    return track(net, lane, transfer, started);
}

collshim_status cs_lane_poll(cs_network *net, cs_lane *lane) {
    const collshim_transport *transport = net->transport;
    for (int i = lane->pending - 1; i >= 0; i--) {
        bool done = false;
        collshim_status status =
            transport->test(transport->context, lane->transfers[i].handle, &done);
        if (status != COLLSHIM_OK) {
            net->suspect = lane->transfers[i].peer;
            return status;
        }
        if (done) {
            transport->release(transport->context, lane->transfers[i].handle);
            lane->transfers[i] = lane->transfers[--lane->pending];
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_on_node(cs_network *net, const cs_call *whole, cs_call step) {
    step.signature = whole->signature;
    step.dtype = whole->dtype;
    step.element = whole->element;
    step.reduction = whole->reduction;
    return net->hooks.run_on_node(net->hooks.context, &step);
}

cs_side cs_pieces_of_node(cs_network *net, const cs_side *parts, const cs_lane *lane) {
    size_t *sizes = net->counts;
    size_t *offsets = net->counts + net->size;
    cs_side side = {.sizes = sizes, .offsets = offsets};
    for (int place = 0; place < net->layout->sizes[net->node]; place++) {
        size_t part = cs_part_bytes(parts, cs_ranks_of(net->layout, net->node)[place]);
        offsets[place] = side.bytes;
        sizes[place] = cs_piece_of(part, lane->offset, lane->piece);
        side.bytes += sizes[place];
    }
    return side;
}

int cs_place_in_node(const cs_layout *layout, int rank) {
    const int *ranks = cs_ranks_of(layout, layout->node_of[rank]);
    int place = 0;
    while (ranks[place] != rank) {
        place++;
    }
    return place;
}
