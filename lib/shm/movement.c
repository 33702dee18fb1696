#include "fallback/try.h"
#include "lib/shm/algorithms.h"
#include "lib/shm/stream.h"

collshim_status cs_team_barrier(cs_team *team, const cs_call *call) {
    return cs_team_step(team, call);
}

static bool streams(const cs_team *team, const cs_call *call) {
    return call->recv.bytes >= team->stream_from && !call->recv.view.spans;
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
static inline bool store(const cs_team *team, const cs_call *call, int peer, size_t offset,
                         size_t piece, char *shared) {
    if (streams(team, call)) {
        stream(call, peer, offset, piece, shared);
        return false;
    }
    const char *refill = cs_team_refill(team, call, offset, offset + piece, piece);
    cs_team_unstage(call, cs_recv_part(call, peer), offset, piece, shared, refill);
    return refill;
}

/* Done between posting and awaiting, where it is free if a peer is late. */
static inline void keep_own(const cs_team *team, const cs_call *call, size_t offset, size_t piece) {
    if (!streams(team, call) || call->send.view.spans) {
        cs_copy_own(call, team->rank, offset, piece);
    } else if (cs_flows(call, team->rank, team->rank)) {
        size_t start = cs_part_offset(&call->send, cs_send_part(call, team->rank)) + offset;
        stream(call, team->rank, offset, piece, call->send.view.dense + start);
    }
}

collshim_status cs_team_publish(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->chunk, call->largest);
    bool is_root = team->rank == call->root;
    bool sends = call->pattern == COLLSHIM_OP_ALL_GATHER ||
                 is_root == (call->pattern == COLLSHIM_OP_BROADCAST);
    bool staged = false;
    size_t offset = 0;
    do {
        if (sends && !staged) {
            cs_team_stage(team, call, 0, offset, piece,
                          cs_team_notice(team, team->rank, team->step + 1, piece));
        }
        cs_team_post(team, call);
        keep_own(team, call, offset, piece);
        CS_TRY(cs_team_await(team, call));
        for (int peer = cs_team_next(team, team->rank); peer != team->rank;
             peer = cs_team_next(team, peer)) {
            if (cs_flows(call, peer, team->rank)) {
                staged = store(team, call, peer, offset, piece,
                               cs_team_notice(team, peer, team->step, piece));
            }
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}

collshim_status cs_team_deal(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->portion, call->largest);
    bool staged = false;
    size_t offset = 0;
    do {
        if (!staged) {
            cs_team_fill_trays(team, call, offset, piece);
        }
        cs_team_post(team, call);
        keep_own(team, call, offset, piece);
        CS_TRY(cs_team_await(team, call));
        for (int peer = cs_team_next(team, team->rank); peer != team->rank;
             peer = cs_team_next(team, peer)) {
            if (cs_flows(call, peer, team->rank)) {
                staged = store(team, call, peer, offset, piece,
                               cs_team_tray(team, peer, team->rank, team->step, piece));
            }
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}
