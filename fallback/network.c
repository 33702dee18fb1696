#include "fallback/network.h"

#include "base/pages.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_FLIGHT = 64 << 10, LARGEST_FLIGHT = 4 << 20 };

size_t cs_flight_bytes(int nodes, int widest, size_t message_bytes) {
    size_t wanted = cs_max((size_t)nodes, CS_WINDOW) * message_bytes;
    size_t line_per_rank = (size_t)nodes * (size_t)widest * CS_LINE;
    return cs_max(cs_clamp(wanted, SMALLEST_FLIGHT, LARGEST_FLIGHT), line_per_rank);
}

static size_t scratch_bytes(const cs_network *net) {
    return 2 * (CS_FLIGHTS * net->flight_bytes + CS_ENVELOPE_ROOM);
}

collshim_status cs_network_open(cs_network *net) {
    size_t nodes = (size_t)net->layout->nodes;
    net->node = net->layout->node_of[net->rank];
    net->place = cs_place_in_node(net->layout, net->rank);
    net->suspect = -1;

    size_t half = CS_FLIGHTS * net->flight_bytes;
    net->scratch = cs_pages_new(scratch_bytes(net));
    net->sources = calloc(nodes, sizeof *net->sources);
    net->counts = calloc(4 * (size_t)net->size + CS_FLIGHTS * (nodes + 1), sizeof *net->counts);
    if (!net->scratch || !net->sources || !net->counts) {
        return collshim_set_error(COLLSHIM_ERROR_NO_MEMORY, "out of memory for a group's scratch");
    }
    for (size_t i = 0; i < CS_FLIGHTS; i++) {
        net->flights[i].out = net->scratch + i * net->flight_bytes;
        net->flights[i].in = net->flights[i].out + half;
        net->flights[i].bounds = net->counts + 4 * (size_t)net->size + i * (nodes + 1);
    }
    return COLLSHIM_OK;
}

void cs_network_abandon(cs_network *net) {
    for (cs_flight *flight = net->flights; flight < net->flights + CS_FLIGHTS; flight++) {
        while (flight->pending) {
            void *handle = flight->transfers[--flight->pending].handle;
            net->scratch_lost |= !net->transport->release(net->transport->context, handle);
        }
    }
}

void cs_network_close(cs_network *net, _Atomic(cs_lost_scratch *) *lost) {
    cs_lost_scratch *entry;
    if (!net->scratch_lost) {
        cs_pages_free(net->scratch, scratch_bytes(net));
    } else if ((entry = malloc(sizeof *entry))) {
        *entry = (cs_lost_scratch){.pages = net->scratch, .bytes = scratch_bytes(net)};
        entry->next = atomic_exchange(lost, entry);
    }
    free(net->sources);
    free(net->counts);
}

void cs_lost_scratch_free(cs_lost_scratch *list, bool unmap) {
    for (cs_lost_scratch *entry; (entry = list); free(entry)) {
        list = entry->next;
        cs_pages_free(unmap ? entry->pages : NULL, entry->bytes);
    }
}

static collshim_status track(cs_network *net, cs_flight *flight, cs_transfer transfer,
                             collshim_status started) {
    if (started == COLLSHIM_OK) {
        flight->transfers[flight->pending++] = transfer;
    } else {
        net->suspect = transfer.peer;
    }
    return started;
}

collshim_status cs_flight_send(cs_network *net, cs_flight *flight, int peer, const char *data,
                               size_t bytes) {
    if (!bytes) {
        return COLLSHIM_OK;
    }
    cs_transfer transfer = {.peer = peer};
    int tag = net->tags[peer] + (int)(flight - net->flights);
    collshim_status started = net->transport->send(net->transport->context, net->world_ranks[peer],
                                                   tag, data, bytes, &transfer.handle);
    return track(net, flight, transfer, started);
}

collshim_status cs_flight_recv(cs_network *net, cs_flight *flight, int peer, char *data,
                               size_t bytes) {
    if (!bytes) {
        return COLLSHIM_OK;
    }
    cs_transfer transfer = {.peer = peer};
    int tag = net->tags[net->rank] + (int)(flight - net->flights);
    collshim_status started = net->transport->recv(net->transport->context, net->world_ranks[peer],
                                                   tag, data, bytes, &transfer.handle);
    return track(net, flight, transfer, started);
}

collshim_status cs_flight_poll(cs_network *net, cs_flight *flight) {
    const collshim_transport *transport = net->transport;
    for (int i = flight->pending - 1; i >= 0; i--) {
        bool done = false;
        collshim_status status =
            transport->test(transport->context, flight->transfers[i].handle, &done);
        if (status != COLLSHIM_OK) {
            net->suspect = flight->transfers[i].peer;
            return status;
        }
        if (done) {
            transport->release(transport->context, flight->transfers[i].handle);
            flight->transfers[i] = flight->transfers[--flight->pending];
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_on_node(cs_network *net, const cs_call *whole, cs_call step) {
    step.signature = whole->signature;
    step.dtype = whole->dtype;
    step.element = whole->element;
    step.reduction = whole->reduction;
    step.staging = NULL; /* the composition keeps pace with it */
    return net->hooks.run_on_node(net->hooks.context, &step);
}

cs_side cs_pieces_of_node(cs_network *net, const cs_side *parts, const cs_flight *flight) {
    size_t *sizes = net->counts;
    size_t *offsets = net->counts + net->size;
    cs_side side = {.sizes = sizes, .offsets = offsets};
    for (int place = 0; place < net->layout->sizes[net->node]; place++) {
        size_t part = cs_part_bytes(parts, cs_ranks_of(net->layout, net->node)[place]);
        offsets[place] = side.bytes;
        sizes[place] = cs_piece_of(part, flight->offset, flight->piece);
        side.bytes += sizes[place];
    }
    return side;
}

cs_side cs_parts_of_node(cs_network *net, int node, const cs_side *parts, const cs_flight *flight) {
    return cs_piece_of_parts(*parts, cs_ranks_of(net->layout, node), net->layout->sizes[node],
                             flight->offset, flight->piece, net->counts);
}

cs_side cs_shares_of_rails(cs_network *net, cs_view view, const cs_flight *flight, size_t bytes) {
    size_t *sizes = net->counts;
    size_t *offsets = net->counts + net->size;
    size_t share = cs_rail_share(bytes, net->layout->narrowest);
    for (int place = 0; place < net->layout->sizes[net->node]; place++) {
        offsets[place] = cs_min((size_t)place * share, bytes);
        sizes[place] = cs_piece_of(bytes, offsets[place], share);
    }
    return (cs_side){view, flight->offset, bytes, share, sizes, offsets};
}

int cs_place_in_node(const cs_layout *layout, int rank) {
    const int *ranks = cs_ranks_of(layout, layout->node_of[rank]);
    int place = 0;
    while (ranks[place] != rank) {
        place++;
    }
    return place;
}
