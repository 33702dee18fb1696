#include "lib/shm/algorithms.h"
#include "lib/shm/pieces.h"

static void take_pair_slots(cs_shm_group *shm, size_t piece) {
    for (int peer = 0; peer < shm->size; peer++) {
        if (peer != shm->rank) {
            shm->sources[peer] = cs_pair_slot(shm, peer, shm->rank, shm->step, piece);
        }
    }
}

collshim_status cs_reduce_one_shot(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    bool keeps = cs_flows(call, shm->rank, shm->rank);
    bool sends = !keeps || call->pattern == COLLSHIM_OP_ALL_REDUCE;
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        if (sends) {
            cs_part_read(&call->send, 0, offset, piece,
                         cs_rank_slot(shm, shm->rank, shm->step + 1, piece));
        }
        CS_TRY(cs_step(shm, call->signature, piece));
        if (keeps) {
            for (int rank = 0; rank < shm->size; rank++) {
                shm->sources[rank] = cs_rank_slot(shm, rank, shm->step, piece);
            }
            cs_reduce_piece(shm, call, offset, cs_piece_of(call->largest, offset, piece));
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}

/* A step carries the inputs to this round's slices in the pair slots, and the results of the round
 * before in the rank slots. */
collshim_status cs_reduce_two_shot(cs_shm_group *shm, const cs_call *call, size_t piece) {
    size_t total = call->largest;
    size_t round = piece * (size_t)shm->size;
    int me = shm->rank;
    for (size_t offset = 0; offset < total + round; offset += round) {
        CS_TRY(cs_await_input(call, offset, round));
        for (int peer = cs_shm_next(shm, me); peer != me; peer = cs_shm_next(shm, peer)) {
            cs_part_read(&call->send, 0, offset + piece * (size_t)peer, piece,
                         cs_pair_slot(shm, me, peer, shm->step + 1, piece));
        }
        CS_TRY(cs_step(shm, call->signature, piece));
        for (int peer = cs_shm_next(shm, me); offset && peer != me; peer = cs_shm_next(shm, peer)) {
            cs_unstage_piece(call, 0, offset - round + piece * (size_t)peer, piece,
                             cs_rank_slot(shm, peer, shm->step, piece));
        }
        if (offset) {
            cs_report_output(call, offset - round, round);
        }
        size_t mine = offset + piece * (size_t)me;
        size_t bytes = cs_piece_of(total, mine, piece);
        if (bytes) {
            /* memcpy claims whole lines without reading them, which a kernel's stores do not. */
            take_pair_slots(shm, piece);
            memcpy(cs_rank_slot(shm, me, shm->step + 1, piece),
                   cs_reduce_piece(shm, call, mine, bytes), bytes);
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_reduce_parts(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        cs_fill_pair_slots(shm, call, offset, piece);
        CS_TRY(cs_step(shm, call->signature, piece));
        size_t bytes = cs_piece_of(call->recv.bytes, offset, piece);
        if (bytes) {
            take_pair_slots(shm, piece);
            cs_reduce_piece(shm, call, offset, bytes);
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}
