/* A group as the compositions see it: ranks in nodes, a transport between them, and scratch.
 *
 * A node's lowest rank leads it. With no shared memory every rank is a node, so each algorithm
 * serves one level and two. A rail is the ranks that have the same place in each node, and the
 * leaders are the first. Transfers only ever touch scratch, never a user's buffer: that is what
 * lets a failed call return while the transport still holds one. */
#ifndef CS_FALLBACK_NETWORK_H
#define CS_FALLBACK_NETWORK_H

#include "base/backoff.h"
#include "base/call.h"

#include <collshim/backend.h>

enum {
    CS_FLIGHTS = 4, /* pieces in flight, each on its own tag */
    CS_WINDOW = 8,  /* peers that one flight talks to at a time */
    /* Payload of the first exchange. Under the 64 KiB that Open MPI sends eagerly over TCP. */
    CS_ENVELOPE_BYTES = 60 * 1024,
    CS_ENVELOPE_ROOM = CS_ENVELOPE_BYTES + CS_LINE /* with its header */
};

typedef struct cs_layout {
    int nodes;
    int widest;    /* ranks in the largest node */
    int narrowest; /* in the smallest, and so the number of rails */
    int *node_of;  /* by rank */
    int *sizes;    /* by node */
    int *firsts;   /* by node: where its ranks start in `ranks` */
    int *ranks;    /* ordered by node, then by rank */
} cs_layout;

/* What the library does for the compositions. */
typedef struct cs_network_hooks {
    void *context;
    /* Between two polls: gives up the core, and fails once the wait should end. */
    collshim_status (*pause)(void *context, cs_wait *wait);
    /* Runs a call among this node's ranks, which are numbered from its leader. */
    collshim_status (*run_on_node)(void *context, const cs_call *call);
    /* Runs one of the transport's own collectives, under a watchdog. */
    collshim_status (*run_native)(void *context, const collshim_native_call *call);
    /* Whether the group has failed, on this rank or as it has heard. */
    bool (*has_failed)(void *context);
} cs_network_hooks;

typedef struct cs_transfer {
    void *handle;
    int peer;
} cs_transfer;

/* One piece of a message on its way through the network. */
typedef struct cs_flight {
    size_t offset; /* of the piece */
    size_t piece;  /* its length, before the end of the message cuts it short */
    char *out;
    char *in;
    size_t *bounds; /* node n's block is from bounds[n] to bounds[n + 1] */
    size_t stride;  /* between blocks, when they are exchanged */
    int round;      /* the next to start */
    int pending;
    cs_transfer transfers[2 * CS_WINDOW];
} cs_flight;

typedef struct cs_network {
    /* Set before cs_network_open(). */
    const collshim_transport *transport; /* can be polled */
    cs_network_hooks hooks;
    const cs_layout *layout;
    int rank;
    int size;
    const int *world_ranks;
    const int *tags;     /* by rank: the first of the CS_FLIGHTS tags that it receives on */
    size_t flight_bytes; /* from cs_flight_bytes() */

    int node;
    int place;
    int suspect;    /* the peer of the transfer that failed, or -1 */
    bool disagreed; /* in this leader's latest agreement between nodes */
    char *scratch;  /* every flight's `out` in a row, then every `in`, then two envelopes */
    bool scratch_lost;
    double native_rate;   /* bytes a second in the transport's latest large collective, or 0 */
    const void **sources; /* room for one pointer per node */
    size_t *counts;       /* room for four sizes per rank */
    cs_flight flights[CS_FLIGHTS];
} cs_network;

/* The size of each flight, where one message should carry `message_bytes`. */
size_t cs_flight_bytes(int nodes, int widest, size_t message_bytes);

collshim_status cs_network_open(cs_network *net);

/* Gives up the transfers that a failed call left. */
void cs_network_abandon(cs_network *net);

/* Scratch that the transport may still use goes on the list, which can be freed once it will not.
 */
typedef struct cs_lost_scratch {
    struct cs_lost_scratch *next;
    void *pages;
    size_t bytes;
} cs_lost_scratch;

void cs_network_close(cs_network *net, _Atomic(cs_lost_scratch *) *lost);
void cs_lost_scratch_free(cs_lost_scratch *list, bool unmap);

/* Start a transfer with a rank of the group, unless it is empty. */
collshim_status cs_flight_send(cs_network *net, cs_flight *flight, int peer, const char *data,
                               size_t bytes);
collshim_status cs_flight_recv(cs_network *net, cs_flight *flight, int peer, char *data,
                               size_t bytes);

/* Retires the flight's finished transfers. */
collshim_status cs_flight_poll(cs_network *net, cs_flight *flight);

/* Runs a call among this node's ranks under the signature of `whole`, the call it is a step of. */
collshim_status cs_on_node(cs_network *net, const cs_call *whole, cs_call step);

/* The layout, with no view yet, of the flight's piece of the `parts` of this node's ranks, packed
 * back to back. It lives in net->counts. */
cs_side cs_pieces_of_node(cs_network *net, const cs_side *parts, const cs_flight *flight);

/* The flight's piece of the `parts` of a node's ranks, where it lies. It lives in net->counts. */
cs_side cs_parts_of_node(cs_network *net, int node, const cs_side *parts, const cs_flight *flight);

/* `bytes` of a view from the flight's offset, cut into a part for each rank of this node: a share
 * for those that carry. It lives in net->counts. */
cs_side cs_shares_of_rails(cs_network *net, cs_view view, const cs_flight *flight, size_t bytes);

/* A rank's number within its node. */
int cs_place_in_node(const cs_layout *layout, int rank);

static inline const int *cs_ranks_of(const cs_layout *layout, int node) {
    return layout->ranks + layout->firsts[node];
}

/* That node's rank on this rank's rail. */
static inline int cs_carrier(const cs_network *net, int node) {
    return cs_ranks_of(net->layout, node)[net->place];
}

static inline bool cs_leads(const cs_network *net) {
    return net->place == 0;
}

static inline bool cs_carries(const cs_network *net) {
    return net->place < net->layout->narrowest;
}

/* The most that one rail takes of `bytes`. */
static inline size_t cs_rail_share(size_t bytes, int rails) {
    return cs_min(cs_round_up(cs_divide_up(bytes, (size_t)rails), CS_LINE), bytes);
}

/* The node `distance` places after this one, going round. `distance` may be negative. */
static inline int cs_node_after(const cs_network *net, int distance) {
    int nodes = net->layout->nodes;
    return ((net->node + distance) % nodes + nodes) % nodes;
}

#endif
