#include "base/try.h"
#include "lib/shm/algorithms.h"
#include "lib/shm/stream.h"

collshim_status cs_shm_barrier(cs_shm_group *shm, const cs_call *call) {
    return cs_step(shm, call);
}

static bool streams(const cs_shm_group *shm, const cs_call *call) {
    return call->recv.bytes >= shm->stream_from && !call->recv.view.spans;
}

static void stream(const cs_call *call, int peer, size_t offset, size_t piece, const char *data) {
    const cs_side *recv = &call->recv;
    int part = cs_recv_part(call, peer);
    size_t bytes = cs_piece_of(cs_part_bytes(recv, part), offset, piece);
    char *target = recv->view.dense + cs_part_offset(recv, part) + offset;
    if (bytes && target != data) {
        cs_stream(target, data, bytes);
    }
}

/* Returns whether it has also staged the next piece. */
static inline bool store(const cs_shm_group *shm, const cs_call *call, int peer, size_t offset,
                         size_t piece, char *shared) {
    if (streams(shm, call)) {
        stream(call, peer, offset, piece, shared);
        return false;
    }
    const char *refill = cs_shm_refill(shm, call, offset, offset + piece, piece);
    cs_shm_unstage(call, cs_recv_part(call, peer), offset, piece, shared, refill);
    return refill;
}

/* Done between posting and awaiting, where it is free if a peer is late. */
static inline void keep_own(const cs_shm_group *shm, const cs_call *call, size_t offset,
                            size_t piece) {
    if (!streams(shm, call) || call->send.view.spans) {
        cs_copy_own(call, shm->rank, offset, piece);
    } else if (cs_flows(call, shm->rank, shm->rank)) {
        size_t start = cs_part_offset(&call->send, cs_send_part(call, shm->rank)) + offset;
        stream(call, shm->rank, offset, piece, call->send.view.dense + start);
    }
}

collshim_status cs_shm_publish(cs_shm_group *shm, const cs_call *call) {
    size_t piece = cs_min(shm->chunk, call->largest);
    bool is_root = shm->rank == call->root;
    bool sends = call->pattern == COLLSHIM_OP_ALL_GATHER ||
                 is_root == (call->pattern == COLLSHIM_OP_BROADCAST);
    bool staged = false;
    size_t offset = 0;
    do {
        if (sends && !staged) {
            cs_shm_stage(shm, call, 0, offset, piece,
                         cs_shm_notice(shm, shm->rank, shm->step + 1, piece));
        }
        cs_step_post(shm, call);
        keep_own(shm, call, offset, piece);
        CS_TRY(cs_step_await(shm, call));
        for (int peer = cs_shm_next(shm, shm->rank); peer != shm->rank;
             peer = cs_shm_next(shm, peer)) {
            if (cs_flows(call, peer, shm->rank)) {
                staged = store(shm, call, peer, offset, piece,
                               cs_shm_notice(shm, peer, shm->step, piece));
            }
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}

collshim_status cs_shm_deal(cs_shm_group *shm, const cs_call *call) {
    size_t piece = cs_min(shm->pair_slot_bytes, call->largest);
    bool staged = false;
    size_t offset = 0;
    do {
        if (!staged) {
            cs_shm_fill_pair_slots(shm, call, offset, piece);
        }
        cs_step_post(shm, call);
        keep_own(shm, call, offset, piece);
        CS_TRY(cs_step_await(shm, call));
        for (int peer = cs_shm_next(shm, shm->rank); peer != shm->rank;
             peer = cs_shm_next(shm, peer)) {
            if (cs_flows(call, peer, shm->rank)) {
                staged = store(shm, call, peer, offset, piece,
                               cs_pair_slot(shm, peer, shm->rank, shm->step, piece));
            }
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}
