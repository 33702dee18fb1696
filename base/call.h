/* The record of one call, as every algorithm sees it: validated, and measured in bytes. */
#ifndef CS_BASE_CALL_H
#define CS_BASE_CALL_H

#include "base/reduction.h"
#include "base/sizes.h"
#include "base/view.h"

#include <collshim.h>

/* What a rank sends or receives: a whole, or one part per rank. */
typedef struct cs_side {
    cs_view view;
    size_t base;           /* where in the view the side begins */
    size_t bytes;          /* in all */
    size_t each;           /* of every part, if `sizes` is NULL */
    const size_t *sizes;   /* of uneven parts */
    const size_t *offsets; /* of uneven parts, from `base` */
} cs_side;

typedef struct cs_call {
    /* Every operation is one of these, which the contract's native calls share:
     *   ALL_REDUCE, REDUCE    whole to whole      ALL_GATHER, GATHER       whole to parts
     *   BROADCAST             whole to whole      REDUCE_SCATTER, SCATTER  parts to whole
     *   BARRIER               nothing             ALL_TO_ALL               parts to parts
     * A side that a rank does not use is empty. */
    collshim_operation pattern;
    collshim_dtype dtype;
    collshim_redop redop;
    int root;
    uint64_t signature; /* equal on all ranks exactly when their calls match */
    size_t element;     /* bytes in one */
    size_t largest;     /* bytes in the largest whole or part that any rank sends to another */
    bool uneven;        /* some rank's parts differ in size */
    bool in_place;
    bool agreed; /* an earlier part of the call has compared all ranks' signatures */
    cs_side send;
    cs_side recv;
    cs_reduction reduction;           /* over all ranks, or on two levels over a node's ranks */
    cs_reduction across;              /* on a network: over the nodes' results */
    const struct cs_staging *staging; /* NULL unless the sides stand in for a device's memory */
} cs_call;

static inline cs_side cs_whole(cs_view view, size_t base, size_t bytes) {
    return (cs_side){.view = view, .base = base, .bytes = bytes, .each = bytes};
}

/* An element's size is a power of two. */
static inline size_t cs_elements(const cs_call *call, size_t bytes) {
    return bytes >> __builtin_ctzl(call->element);
}

static inline size_t cs_part_bytes(const cs_side *side, int rank) {
    return side->sizes ? side->sizes[rank] : side->each;
}

static inline size_t cs_part_offset(const cs_side *side, int rank) {
    return side->base + (side->sizes ? side->offsets[rank] : (size_t)rank * side->each);
}

/* Each copies the piece of a part that starts at `offset`, and returns how many bytes it has.
 * A whole is its own part 0. */
static inline size_t cs_part_read(const cs_side *side, int rank, size_t offset, size_t piece,
                                  char *packed) {
    size_t bytes = cs_piece_of(cs_part_bytes(side, rank), offset, piece);
    cs_view_read(&side->view, cs_part_offset(side, rank) + offset, packed, bytes);
    return bytes;
}

static inline size_t cs_part_write(const cs_side *side, int rank, size_t offset, size_t piece,
                                   const char *packed) {
    size_t bytes = cs_piece_of(cs_part_bytes(side, rank), offset, piece);
    cs_view_write(&side->view, cs_part_offset(side, rank) + offset, packed, bytes);
    return bytes;
}

/* The piece of a whole that starts at `offset`. */
static inline cs_side cs_piece_of_whole(const cs_side *side, size_t offset, size_t piece) {
    return cs_whole(side->view, side->base + offset, cs_piece_of(side->bytes, offset, piece));
}

/* The same of `count` parts: those of `ranks`, or with NULL the first. `room` takes two sizes for
 * each. `base` and `bytes` stay those of the side. */
static inline cs_side cs_piece_of_parts(cs_side side, const int *ranks, int count, size_t offset,
                                        size_t piece, size_t *room) {
    for (int i = 0; i < count; i++) {
        int rank = ranks ? ranks[i] : i;
        room[i] = cs_piece_of(cs_part_bytes(&side, rank), offset, piece);
        room[count + i] = cs_part_offset(&side, rank) - side.base + offset;
    }
    side.sizes = room;
    side.offsets = room + count;
    return side;
}

static inline bool cs_sends_parts(collshim_operation pattern) {
    return pattern == COLLSHIM_OP_SCATTER || pattern == COLLSHIM_OP_REDUCE_SCATTER ||
           pattern == COLLSHIM_OP_ALL_TO_ALL;
}

static inline bool cs_receives_parts(collshim_operation pattern) {
    return pattern == COLLSHIM_OP_GATHER || pattern == COLLSHIM_OP_ALL_GATHER ||
           pattern == COLLSHIM_OP_ALL_TO_ALL;
}

/* Which part of each side goes to or comes from `peer`. */
static inline int cs_send_part(const cs_call *call, int peer) {
    return cs_sends_parts(call->pattern) ? peer : 0;
}

static inline int cs_recv_part(const cs_call *call, int peer) {
    return cs_receives_parts(call->pattern) ? peer : 0;
}

/* Whether data flows from one rank to another. */
static inline bool cs_flows(const cs_call *call, int from, int to) {
    switch (call->pattern) {
    case COLLSHIM_OP_BROADCAST:
        return from == call->root && to != from;
    case COLLSHIM_OP_SCATTER:
        return from == call->root;
    case COLLSHIM_OP_GATHER:
    case COLLSHIM_OP_REDUCE:
        return to == call->root;
    default:
        return true;
    }
}

/* Copies a piece of what `rank` sends to itself, in a call that does not reduce. */
static inline void cs_copy_own(const cs_call *call, int rank, size_t offset, size_t piece) {
    if (cs_flows(call, rank, rank)) {
        int from = cs_send_part(call, rank);
        int to = cs_recv_part(call, rank);
        size_t bytes = cs_min(cs_part_bytes(&call->send, from), cs_part_bytes(&call->recv, to));
        cs_view_copy(&call->recv.view, cs_part_offset(&call->recv, to) + offset, &call->send.view,
                     cs_part_offset(&call->send, from) + offset, cs_piece_of(bytes, offset, piece));
    }
}

#endif
