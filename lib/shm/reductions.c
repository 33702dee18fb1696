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
 * A `refill` with no source copies the result. */
static inline const char *reduce(cs_team *team, const cs_call *call, size_t send_offset,
                                 size_t recv_offset, size_t bytes, cs_refill refill) {
    const cs_side *recv = &call->recv;
    team->sources[team->rank] = cs_view_borrow(&call->send.view, send_offset, team->spare, bytes);
    char *direct = recv->bytes ? cs_view_at(&recv->view, recv->base + recv_offset, bytes) : NULL;
    char *result = direct ? direct : team->spare + team->chunk;
    refill.from = refill.from ? refill.from : result;
    call->reduction.kernel(result, team->sources, team->size, cs_elements(call, bytes),
                           &call->reduction.scaling, refill.to ? &refill : NULL);
    if (!direct) {
        cs_part_write(recv, 0, recv_offset, bytes, result);
    }
    return result;
}

/* Reduces a piece of this rank's part. Returns whether it has also staged the next piece. */
static inline bool reduce_piece(cs_team *team, const cs_call *call, size_t offset, size_t piece,
                                size_t bytes) {
    cs_refill refill = {.from = cs_team_refill(team, call, offset, offset + piece, piece)};
    refill.to = refill.from ? cs_team_notice(team, team->rank, team->step + 1, piece) : NULL;
    reduce(team, call, cs_part_offset(&call->send, cs_send_part(call, team->rank)) + offset, offset,
           bytes, refill);
    return refill.to;
}

collshim_status cs_team_reduce_whole(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->chunk, call->largest);
    bool keeps = cs_flows(call, team->rank, team->rank);
    bool sends = !keeps || call->pattern == COLLSHIM_OP_ALL_REDUCE;
    bool staged = false;
    size_t offset = 0;
    do {
        size_t bytes = cs_piece_of(call->largest, offset, piece);
        if (sends && !staged) {
            cs_team_stage(team, call, 0, offset, piece,
                          cs_team_notice(team, team->rank, team->step + 1, piece));
        }
        CS_TRY(cs_team_step(team, call));
        if (keeps && bytes) {
            for (int rank = 0; rank < team->size; rank++) {
                team->sources[rank] = cs_team_notice(team, rank, team->step, piece);
            }
            staged = reduce_piece(team, call, offset, piece, bytes);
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
    const char *refill = NULL;
    for (size_t offset = 0; offset < total; offset += 2 * half) {
        size_t mine = offset + half * (size_t)me;
        size_t theirs = offset + half * (size_t)peer;
        if (!refill) {
            cs_team_stage(team, call, 0, theirs, half,
                          cs_team_notice(team, me, team->step + 1, half));
        }
        CS_TRY(cs_team_step(team, call));
        size_t bytes = cs_piece_of(total, mine, half);
        if (bytes) {
            take_trays(team, half);
            reduce(team, call, call->send.base + mine, mine, bytes,
                   (cs_refill){.to = cs_team_notice(team, me, team->step + 1, half)});
        }
        CS_TRY(cs_team_step(team, call));
        refill = cs_team_refill(team, call, theirs, theirs + 2 * half, half);
        cs_team_unstage(call, 0, theirs, half, cs_team_notice(team, peer, team->step, half),
                        refill);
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
                            cs_team_board(team, peer, team->step, slice), NULL);
        }
        size_t mine = offset + slice * (size_t)me;
        size_t bytes = cs_piece_of(total, mine, slice);
        if (bytes) {
            /* memcpy claims whole lines without reading them, which a kernel's stores do not. */
            take_trays(team, slice);
            memcpy(cs_team_board(team, me, team->step + 1, slice),
                   reduce(team, call, call->send.base + mine, mine, bytes, (cs_refill){0}), bytes);
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_team_reduce_parts(cs_team *team, const cs_call *call) {
    size_t piece = cs_min(team->portion, call->largest);
    bool staged = false;
    size_t offset = 0;
    do {
        if (!staged) {
            cs_team_fill_trays(team, call, offset, piece);
        }
        CS_TRY(cs_team_step(team, call));
        size_t bytes = cs_piece_of(call->recv.bytes, offset, piece);
        staged = false;
        if (bytes) {
            take_trays(team, piece);
            staged = reduce_piece(team, call, offset, piece, bytes);
        }
    } while ((offset += piece) < call->largest);
    return COLLSHIM_OK;
}
