#include "fallback/try.h"
#include "lib/shm/algorithms.h"

static void take_trays(cs_team *team, size_t piece) {
    for (int peer = 0; peer < team->size; peer++) {
        if (peer != team->rank) {
            team->sources[peer] = cs_team_tray(team, peer, team->rank, team->step, piece);
        }
    }
}

/* Reduces the peers' sources with this rank's own data, which never passes through shared memory.
 * Returns where the result lies: in the output if it is kept there whole, or else in spare memory.
 */
static inline const char *reduce(cs_team *team, const cs_call *call, size_t send_offset,
                                 size_t recv_offset, size_t bytes) {
    const cs_side *recv = &call->recv;
    team->sources[team->rank] = cs_view_borrow(&call->send.view, send_offset, team->spare, bytes);
    char *direct = recv->bytes ? cs_view_at(&recv->view, recv->base + recv_offset, bytes) : NULL;
    char *result = direct ? direct : team->spare + team->chunk;
    cs_reduce(&call->reduction, result, team->sources, team->size, cs_elements(call, bytes));
    if (!direct) {
        cs_part_write(recv, 0, recv_offset, bytes, result);
    }
    return result;
}

collshim_status cs_team_reduce_whole(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->chunk, call->largest);
    bool keeps = cs_flows(call, team->rank, team->rank);
    bool sends = !keeps || call->pattern == COLLSHIM_OP_ALL_REDUCE;
    size_t offset = 0;
    do {
        size_t bytes = cs_piece_of(call->largest, offset, piece);
        if (sends) {
            cs_team_stage(team, call, 0, offset, piece,
                          cs_team_notice(team, team->rank, team->step + 1, piece));
        }
        CS_TRY(cs_team_step(team, call));
        if (keeps && bytes) {
            for (int rank = 0; rank < team->size; rank++) {
                team->sources[rank] = cs_team_notice(team, rank, team->step, piece);
            }
            reduce(team, call, call->send.base + offset, offset, bytes);
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}

/* A result goes back in the lines that its input came in, which are in the right cache. */
collshim_status cs_team_reduce_halves(cs_team *team, const cs_call *call) {
    size_t total = call->largest;
    size_t half = cs_min(team->portion, cs_round_up(cs_divide_up(total, 2), CS_LINE));
    int me = team->rank;
    int peer = 1 - me;
    for (size_t offset = 0; offset < total; offset += 2 * half) {
        size_t mine = offset + half * (size_t)me;
        size_t theirs = offset + half * (size_t)peer;
        cs_team_stage(team, call, 0, theirs, half, cs_team_notice(team, me, team->step + 1, half));
        CS_TRY(cs_team_step(team, call));
        size_t bytes = cs_piece_of(total, mine, half);
        if (bytes) {
            take_trays(team, half);
            const char *result = reduce(team, call, call->send.base + mine, mine, bytes);
            memcpy(cs_team_notice(team, me, team->step + 1, half), result, bytes);
        }
        CS_TRY(cs_team_step(team, call));
        cs_team_unstage(call, 0, theirs, half, cs_team_notice(team, peer, team->step, half));
    }
    return COLLSHIM_OK;
}

/* A step carries the inputs to this round's slices in the trays, and the results of the round
 * before on the boards. */
collshim_status cs_team_reduce_slices(cs_team *team, const cs_call *call) {
    size_t total = call->largest;
    size_t even = cs_round_up(cs_divide_up(total, (size_t)team->size), CS_LINE);
    size_t slice = cs_min(team->portion, even);
    size_t round = slice * (size_t)team->size;
    int me = team->rank;

    for (size_t offset = 0; offset < total + round; offset += round) {
        for (int peer = cs_team_next(team, me); peer != me; peer = cs_team_next(team, peer)) {
            cs_part_read(&call->send, 0, offset + slice * (size_t)peer, slice,
                         cs_team_tray(team, me, peer, team->step + 1, slice));
        }
        CS_TRY(cs_team_step(team, call));
        for (int peer = cs_team_next(team, me); offset && peer != me;
             peer = cs_team_next(team, peer)) {
            cs_team_unstage(call, 0, offset - round + slice * (size_t)peer, slice,
                            cs_team_board(team, peer, team->step, slice));
        }
        size_t mine = offset + slice * (size_t)me;
        size_t bytes = cs_piece_of(total, mine, slice);
        if (bytes) {
            /* memcpy claims whole lines without reading them, which a kernel's stores do not. */
            take_trays(team, slice);
            memcpy(cs_team_board(team, me, team->step + 1, slice),
                   reduce(team, call, call->send.base + mine, mine, bytes), bytes);
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_team_reduce_parts(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->portion, call->largest);
    size_t offset = 0;
    do {
        cs_team_fill_trays(team, call, offset, piece);
        CS_TRY(cs_team_step(team, call));
        size_t bytes = cs_piece_of(call->recv.bytes, offset, piece);
        if (bytes) {
            take_trays(team, piece);
            reduce(team, call, cs_part_offset(&call->send, team->rank) + offset, offset, bytes);
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}
