#include "lib/shm/algorithms.h"
#include "lib/shm/pieces.h"

collshim_status cs_barrier_by_flags(cs_shm_group *shm, const cs_call *call, size_t piece) {
    return cs_step(shm, call->signature, piece);
}

collshim_status cs_copy_by_rank_slots(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    int me = shm->rank;
    bool sends = call->pattern == COLLSHIM_OP_ALL_GATHER ||
                 (me == call->root) == (call->pattern == COLLSHIM_OP_BROADCAST);
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        if (sends) {
            cs_part_read(&call->send, 0, offset, piece,
                         cs_rank_slot(shm, me, shm->step + 1, piece));
        }
        cs_step_post(shm, call->signature, piece);
        cs_keep_own_piece(shm, call, offset, piece);
        CS_TRY(cs_step_await(shm, call->signature));
        for (int peer = cs_shm_next(shm, me); peer != me; peer = cs_shm_next(shm, peer)) {
            if (cs_flows(call, peer, me)) {
                cs_deliver_piece(shm, call, peer, offset, piece,
                                 cs_rank_slot(shm, peer, shm->step, piece));
            }
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}

collshim_status cs_copy_by_pair_slots(cs_shm_group *shm, const cs_call *call, size_t piece) {
    piece = cs_min(piece, call->largest);
    int me = shm->rank;
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        cs_fill_pair_slots(shm, call, offset, piece);
        cs_step_post(shm, call->signature, piece);
        cs_keep_own_piece(shm, call, offset, piece);
        CS_TRY(cs_step_await(shm, call->signature));
        for (int peer = cs_shm_next(shm, me); peer != me; peer = cs_shm_next(shm, peer)) {
            if (cs_flows(call, peer, me)) {
                cs_deliver_piece(shm, call, peer, offset, piece,
                                 cs_pair_slot(shm, peer, me, shm->step, piece));
            }
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}
