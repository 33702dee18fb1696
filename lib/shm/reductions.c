#include "base/try.h"
#include "lib/shm/algorithms.h"

static void take_pair_slots(cs_shm_group *shm, size_t piece) {
    for (int peer = 0; peer < shm->size; peer++) {
        if (peer != shm->rank) {
            shm->sources[peer] = cs_pair_slot(shm, peer, shm->rank, shm->step, piece);
        }
    }
}

/* Reduces the peers' sources with this rank's own data, which never passes through shared memory.
 * Returns where the result lies: in the output if it is kept there whole, or else in spare memory.
 * A `refill` with no source copies the result. */
static inline const char *reduce(cs_shm_group *shm, const cs_call *call, size_t send_offset,
                                 size_t recv_offset, size_t bytes, cs_refill refill) {
    const cs_side *recv = &call->recv;
    shm->sources[shm->rank] = cs_view_borrow(&call->send.view, send_offset, shm->spare, bytes);
    char *direct = recv->bytes ? cs_view_at(&recv->view, recv->base + recv_offset, bytes) : NULL;
    char *result = direct ? direct : shm->spare + shm->chunk;
    refill.from = refill.from ? refill.from : result;
    call->reduction.kernel(result, shm->sources, shm->size, cs_elements(call, bytes),
                           &call->reduction.scaling, refill.to ? &refill : NULL);
    if (!direct) {
        cs_part_write(recv, 0, recv_offset, bytes, result);
    }
    return result;
}

/* Reduces a piece of this rank's part. Returns whether it has also staged the next piece. */
static inline bool reduce_piece(cs_shm_group *shm, const cs_call *call, size_t offset, size_t piece,
                                size_t bytes) {
    cs_refill refill = {.from = cs_shm_refill(shm, call, offset, offset + piece, piece)};
    refill.to = refill.from ? cs_shm_notice(shm, shm->rank, shm->step + 1, piece) : NULL;
    reduce(shm, call, cs_part_offset(&call->send, cs_send_part(call, shm->rank)) + offset, offset,
           bytes, refill);
    return refill.to;
}

collshim_status cs_shm_reduce_whole(cs_shm_group *shm, const cs_call *call) {
    size_t piece = cs_min(shm->chunk, call->largest);
    bool keeps = cs_flows(call, shm->rank, shm->rank);
    bool sends = !keeps || call->pattern == COLLSHIM_OP_ALL_REDUCE;
    bool staged = false;
    size_t offset = 0;
    do {
        size_t bytes = cs_piece_of(call->largest, offset, piece);
        if (sends && !staged) {
            cs_shm_stage(shm, call, 0, offset, piece,
                         cs_shm_notice(shm, shm->rank, shm->step + 1, piece));
        }
        CS_TRY(cs_step(shm, call));
        if (keeps && bytes) {
            for (int rank = 0; rank < shm->size; rank++) {
                shm->sources[rank] = cs_shm_notice(shm, rank, shm->step, piece);
            }
            staged = reduce_piece(shm, call, offset, piece, bytes);
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}

/* A result goes back in the lines that its input came in, which are in the right cache. */
collshim_status cs_shm_reduce_halves(cs_shm_group *shm, const cs_call *call) {
    size_t total = call->largest;
    size_t half = cs_min(shm->pair_slot_bytes, cs_round_up(cs_divide_up(total, 2), CS_LINE));
    int me = shm->rank;
    int peer = 1 - me;
    const char *refill = NULL;
    for (size_t offset = 0; offset < total; offset += 2 * half) {
        size_t mine = offset + half * (size_t)me;
        size_t theirs = offset + half * (size_t)peer;
        if (!refill) {
            cs_shm_stage(shm, call, 0, theirs, half, cs_shm_notice(shm, me, shm->step + 1, half));
        }
        CS_TRY(cs_step(shm, call));
        size_t bytes = cs_piece_of(total, mine, half);
        if (bytes) {
            take_pair_slots(shm, half);
            reduce(shm, call, call->send.base + mine, mine, bytes,
                   (cs_refill){.to = cs_shm_notice(shm, me, shm->step + 1, half)});
        }
        CS_TRY(cs_step(shm, call));
        refill = cs_shm_refill(shm, call, theirs, theirs + 2 * half, half);
        cs_shm_unstage(call, 0, theirs, half, cs_shm_notice(shm, peer, shm->step, half), refill);
    }
    return COLLSHIM_OK;
}

/* A step carries the inputs to this round's slices in the trays, and the results of the round
 * before on the boards. */
collshim_status cs_shm_reduce_slices(cs_shm_group *shm, const cs_call *call) {
    size_t total = call->largest;
    size_t even = cs_round_up(cs_divide_up(total, (size_t)shm->size), CS_LINE);
    size_t slice = cs_min(shm->pair_slot_bytes, even);
    size_t round = slice * (size_t)shm->size;
    int me = shm->rank;

    for (size_t offset = 0; offset < total + round; offset += round) {
        for (int peer = cs_shm_next(shm, me); peer != me; peer = cs_shm_next(shm, peer)) {
            cs_part_read(&call->send, 0, offset + slice * (size_t)peer, slice,
                         cs_pair_slot(shm, me, peer, shm->step + 1, slice));
        }
        CS_TRY(cs_step(shm, call));
        for (int peer = cs_shm_next(shm, me); offset && peer != me; peer = cs_shm_next(shm, peer)) {
            cs_shm_unstage(call, 0, offset - round + slice * (size_t)peer, slice,
                           cs_rank_slot(shm, peer, shm->step, slice), NULL);
        }
        size_t mine = offset + slice * (size_t)me;
        size_t bytes = cs_piece_of(total, mine, slice);
        if (bytes) {
            /* memcpy claims whole lines without reading them, which a kernel's stores do not. */
            take_pair_slots(shm, slice);
            memcpy(cs_rank_slot(shm, me, shm->step + 1, slice),
                   reduce(shm, call, call->send.base + mine, mine, bytes, (cs_refill){0}), bytes);
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_shm_reduce_parts(cs_shm_group *shm, const cs_call *call) {
    size_t piece = cs_min(shm->pair_slot_bytes, call->largest);
    bool staged = false;
    size_t offset = 0;
    do {
        if (!staged) {
            cs_shm_fill_pair_slots(shm, call, offset, piece);
        }
        CS_TRY(cs_step(shm, call));
        size_t bytes = cs_piece_of(call->recv.bytes, offset, piece);
        staged = false;
        if (bytes) {
            take_pair_slots(shm, piece);
            staged = reduce_piece(shm, call, offset, piece, bytes);
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}
