/* What the algorithms of a node do with one piece, on either side of a step. */
#ifndef CS_SHM_PIECES_H
#define CS_SHM_PIECES_H

#include "base/staging.h"
#include "lib/shm/steps.h"
#include "lib/shm/stream.h"

/* Puts a piece of each peer's part in its pair slot for the next step. */
static inline void cs_fill_pair_slots(const cs_shm_group *shm, const cs_call *call, size_t offset,
                                      size_t piece) {
    for (int peer = 0; peer < shm->size; peer++) {
        if (peer != shm->rank && cs_flows(call, shm->rank, peer)) {
            cs_part_read(&call->send, peer, offset, piece,
                         cs_pair_slot(shm, shm->rank, peer, shm->step + 1, piece));
        }
    }
}

/* Whether the call's output should bypass the cache. */
static inline bool cs_streams_output(const cs_shm_group *shm, const cs_call *call) {
    return call->recv.bytes >= shm->stream_from && !call->recv.view.spans;
}

/* Copies a piece of a part of what the call receives out of shared memory. */
static inline void cs_unstage_piece(const cs_call *call, int part, size_t offset, size_t piece,
                                    const char *shared) {
    const cs_side *recv = &call->recv;
    cs_unstage(&recv->view, cs_part_offset(recv, part) + offset, shared,
               cs_piece_of(cs_part_bytes(recv, part), offset, piece));
}

/* The same for what `peer` sent in a call that only moves data, which may bypass the cache. */
static inline void cs_deliver_piece(const cs_shm_group *shm, const cs_call *call, int peer,
                                    size_t offset, size_t piece, const char *data) {
    const cs_side *recv = &call->recv;
    int part = cs_recv_part(call, peer);
    if (!cs_streams_output(shm, call)) {
        cs_unstage_piece(call, part, offset, piece, data);
        return;
    }
    size_t bytes = cs_piece_of(cs_part_bytes(recv, part), offset, piece);
    char *target = recv->view.dense + cs_part_offset(recv, part) + offset;
    if (bytes && target != data) {
        cs_stream(target, data, bytes);
    }
}

/* Copies a piece of what the rank sends to itself. Between posting and awaiting, that is free if a
 * peer is late. */
static inline void cs_keep_own_piece(const cs_shm_group *shm, const cs_call *call, size_t offset,
                                     size_t piece) {
    if (!cs_streams_output(shm, call) || call->send.view.spans) {
        cs_copy_own(call, shm->rank, offset, piece);
    } else if (cs_flows(call, shm->rank, shm->rank)) {
        size_t start = cs_part_offset(&call->send, cs_send_part(call, shm->rank)) + offset;
        cs_deliver_piece(shm, call, shm->rank, offset, piece, call->send.view.dense + start);
    }
}

/* A piece of a reduction: the peers' sources are in shm->sources, and this rank's own data never
 * passes through shared memory. */
typedef struct cs_reduced {
    char *result; /* in the output if it is kept there whole, or else in spare memory */
    bool spare;
} cs_reduced;

/* Completes the sources with this rank's own, and finds a place for the result. */
static inline cs_reduced cs_begin_reduction(cs_shm_group *shm, const cs_call *call, size_t offset,
                                            size_t bytes) {
    const cs_side *recv = &call->recv;
    size_t own = cs_part_offset(&call->send, cs_send_part(call, shm->rank)) + offset;
    shm->sources[shm->rank] = cs_view_borrow(&call->send.view, own, shm->spare, bytes);
    char *direct = recv->bytes ? cs_view_at(&recv->view, recv->base + offset, bytes) : NULL;
    return (cs_reduced){direct ? direct : shm->spare + shm->chunk, !direct};
}

static inline void cs_end_reduction(const cs_call *call, cs_reduced reduced, size_t offset,
                                    size_t bytes) {
    if (reduced.spare) {
        cs_part_write(&call->recv, 0, offset, bytes, reduced.result);
    }
}

/* Both, with the kernel in between. Returns where the result lies. */
static inline const char *cs_reduce_piece(cs_shm_group *shm, const cs_call *call, size_t offset,
                                          size_t bytes) {
    cs_reduced reduced = cs_begin_reduction(shm, call, offset, bytes);
    cs_reduce(&call->reduction, reduced.result, shm->sources, shm->size, cs_elements(call, bytes));
    cs_end_reduction(call, reduced, offset, bytes);
    return reduced.result;
}

#endif
