#include "lib/shm/pair.h"

#include "base/error.h"
#include "lib/kernels/refill.h"
#include "lib/shm/pieces.h"

#include <stdlib.h>

collshim_status cs_pair_open(cs_shm_group *shm, bool distance_matters) {
    shm->odd_flag.rank_xor = 1;
    shm->odd_flag.offset = 0;
    shm->pair = malloc(sizeof *shm->pair);
    if (!shm->pair) {
        return cs_no_memory();
    }
    *shm->pair = (cs_pair){.distance.matters = distance_matters};
    return COLLSHIM_OK;
}

collshim_status cs_pair_probe(cs_shm_group *shm, const cs_call *call) {
    atomic_size_t *mine = (atomic_size_t *)cs_rank_slot(shm, shm->rank, shm->step + 1, CS_LINE);
    atomic_store_explicit(mine, shm->step, memory_order_relaxed);
    CS_TRY(cs_step(shm, ~call->signature, 0));
    cs_distance_probe(&shm->pair->distance,
                      (atomic_size_t *)cs_rank_slot(shm, 1 - shm->rank, shm->step, CS_LINE), NULL);
    return COLLSHIM_OK;
}

static inline char *outgoing(const cs_shm_group *shm, size_t piece) {
    return cs_pair_slot(shm, shm->rank, 1 - shm->rank, shm->step + 1, piece);
}

static inline char *incoming(const cs_shm_group *shm, size_t piece) {
    return cs_pair_slot(shm, 1 - shm->rank, shm->rank, shm->step, piece);
}

/* Copies a piece of what goes to the peer, if anything does, into the slot for the next step. */
static inline void stage(const cs_shm_group *shm, const cs_call *call, size_t offset,
                         size_t piece) {
    const cs_side *send = &call->send;
    int part = cs_send_part(call, 1 - shm->rank);
    if (cs_flows(call, shm->rank, 1 - shm->rank)) {
        cs_stage(cs_distance_is_far(&shm->pair->distance) && !shm->pair->holds_slot[0], &send->view,
                 cs_part_offset(send, part) + offset, outgoing(shm, piece),
                 cs_piece_of(cs_part_bytes(send, part), offset, piece));
    }
}

static inline void post(cs_shm_group *shm, const cs_call *call, size_t piece) {
    cs_step_post(shm, call->signature, piece);
    if (cs_needs_pair_slots(shm, piece)) {
        bool *holds = shm->pair->holds_slot;
        bool holds_outgoing = holds[0] && !cs_flows(call, shm->rank, 1 - shm->rank);
        holds[0] = holds[1] || cs_flows(call, 1 - shm->rank, shm->rank);
        holds[1] = holds_outgoing;
    }
}

static inline collshim_status step(cs_shm_group *shm, const cs_call *call, size_t piece) {
    post(shm, call, piece);
    return cs_step_await(shm, call->signature);
}

/* Finds the piece at `next` of what goes to the peer, to replace the one at `offset` that came from
 * it. NULL unless both are full and contiguous. */
static inline const char *find_refill(const cs_shm_group *shm, const cs_call *call, size_t offset,
                                      size_t next, size_t piece) {
    int peer = 1 - shm->rank;
    if (next + piece > call->largest || piece <= CS_INLINE_BYTES || call->send.view.spans ||
        call->recv.view.spans || !cs_flows(call, shm->rank, peer)) {
        return NULL;
    }
    int part = cs_send_part(call, peer);
    bool full = next + piece <= cs_part_bytes(&call->send, part) &&
                offset + piece <= cs_part_bytes(&call->recv, cs_recv_part(call, peer));
    return full ? call->send.view.dense + cs_part_offset(&call->send, part) + next : NULL;
}

/* Copies out the peer's piece at `offset`, and in the same pass stages this rank's at `next`.
 * Returns false, having done neither, if that cannot be. */
static inline bool exchange(const cs_shm_group *shm, const cs_call *call, size_t offset,
                            size_t next, size_t piece) {
    const char *refill = find_refill(shm, call, offset, next, piece);
    if (refill) {
        size_t part = cs_part_offset(&call->recv, cs_recv_part(call, 1 - shm->rank));
        cs_fetch(call->recv.view.dense + part + offset, incoming(shm, piece), refill, piece);
    }
    return refill;
}

collshim_status cs_pair_copy(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    int peer = 1 - shm->rank;
    bool staged = false;
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, 2 * piece)); /* the next may refill the slot */
        if (!staged) {
            stage(shm, call, offset, piece);
        }
        post(shm, call, piece);
        cs_keep_own_piece(shm, call, offset, piece);
        CS_TRY(cs_step_await(shm, call->signature));
        if (cs_flows(call, peer, shm->rank)) {
            staged =
                !cs_streams_output(shm, call) && exchange(shm, call, offset, offset + piece, piece);
            if (!staged) {
                cs_deliver_piece(shm, call, peer, offset, piece, incoming(shm, piece));
            }
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}

/* Reduces the incoming slot, and leaves `next` in it, or with NULL the result. */
static void reduce_and_refill(cs_shm_group *shm, const cs_call *call, size_t offset, size_t piece,
                              size_t bytes, const char *next) {
    shm->sources[1 - shm->rank] = incoming(shm, piece);
    cs_reduced reduced = cs_begin_reduction(shm, call, offset, bytes);
    cs_reduce_and_refill(shm->kernels, &call->reduction, reduced.result, shm->sources,
                         call->element, bytes,
                         (cs_refill){outgoing(shm, piece), next ? next : reduced.result});
    cs_end_reduction(call, reduced, offset, bytes);
}

collshim_status cs_pair_reduce(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    const char *refill = NULL;
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, 2 * piece)); /* the next may refill the slot */
        if (!refill) {
            stage(shm, call, offset, piece);
        }
        CS_TRY(step(shm, call, piece));
        size_t bytes = cs_piece_of(call->recv.bytes, offset, piece);
        refill = find_refill(shm, call, offset, offset + piece, piece);
        if (refill) {
            reduce_and_refill(shm, call, offset, piece, bytes, refill);
        } else if (bytes) {
            shm->sources[1 - shm->rank] = incoming(shm, piece);
            cs_reduce_piece(shm, call, offset, bytes);
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}

/* A result goes back in the lines that its input came in, which are in the right cache. */
collshim_status cs_pair_reduce_halves(cs_shm_group *shm, const cs_call *call, size_t piece) {
    bool staged = false;
    for (size_t offset = 0; offset < call->largest; offset += 2 * piece) {
        size_t mine = offset + piece * (size_t)shm->rank;
        size_t theirs = offset + piece * (size_t)(1 - shm->rank);
        CS_TRY(cs_await_input(call, offset, 4 * piece));
        if (!staged) {
            stage(shm, call, theirs, piece);
        }
        CS_TRY(step(shm, call, piece));
        size_t bytes = cs_piece_of(call->largest, mine, piece);
        if (bytes) {
            reduce_and_refill(shm, call, mine, piece, bytes, NULL);
        }
        CS_TRY(step(shm, call, piece));
        staged = exchange(shm, call, theirs, theirs + 2 * piece, piece);
        if (!staged) {
            cs_unstage_piece(call, 0, theirs, piece, incoming(shm, piece));
        }
        cs_report_output(call, offset, 2 * piece);
    }
    return COLLSHIM_OK;
}
