/* Collectives that read the peers' node-shared buffers, with no copy on the way. */
#include "base/tables.h"
#include "base/try.h"
#include "lib/shm/algorithms.h"
#include "lib/shm/buffers.h"
#include "lib/shm/pair.h"

/* With nothing staged, a slice only has to stay in the cache that the cores share. */
enum { CHUNKS_PER_SLICE = 4 };

/* Where a rank's data lies. Offsets are from the start of the segment. */
typedef struct whereabouts {
    uint64_t buffer; /* 0 if it is not in one */
    size_t send;
    size_t recv;
} whereabouts;

static const char *find_side(const cs_shm_group *shm, const cs_side *side, cs_buffer *buffer) {
    const char *start = side->bytes ? cs_view_at(&side->view, side->base, side->bytes) : NULL;
    return start && cs_buffers_find(start, side->bytes, buffer) && buffer->header == shm->header
               ? start
               : NULL;
}

static whereabouts locate(const cs_shm_group *shm, const cs_call *call, cs_buffer *buffer) {
    const char *send = find_side(shm, &call->send, buffer);
    const char *recv = send;
    if (send && call->pattern == COLLSHIM_OP_ALL_REDUCE) {
        cs_buffer other;
        recv = find_side(shm, &call->recv, &other);
        recv = recv && other.id == buffer->id ? recv : NULL;
    }
    if (!recv || (cs_operations[call->pattern].reduces && call->recv.view.spans)) {
        return (whereabouts){0};
    }
    const char *base = buffer->segment.base;
    return (whereabouts){buffer->id, (size_t)(send - base), (size_t)(recv - base)};
}

static void reduce_range(cs_shm_group *shm, const cs_call *call, const void **sends,
                         size_t send_offset, size_t recv_offset, size_t bytes) {
    for (int rank = 0; rank < shm->size; rank++) {
        shm->sources[rank] = (const char *)sends[rank] + send_offset;
    }
    cs_reduce(&call->reduction, call->recv.view.dense + call->recv.base + recv_offset, shm->sources,
              shm->size, cs_elements(call, bytes));
}

/* Each rank reduces a slice into its own output, where the others fetch it while it is in cache. */
static collshim_status all_reduce(cs_shm_group *shm, const cs_call *call, const void **sends,
                                  const void **recvs) {
    size_t total = call->largest;
    size_t even = cs_round_up(cs_divide_up(total, (size_t)shm->size), CS_LINE);
    size_t slice = cs_min(CHUNKS_PER_SLICE * shm->chunk, even);
    for (size_t offset = 0; offset < total; offset += slice * (size_t)shm->size) {
        size_t mine = offset + slice * (size_t)shm->rank;
        if (mine < total) {
            reduce_range(shm, call, sends, mine, mine, cs_piece_of(total, mine, slice));
        }
        CS_TRY(cs_step(shm, call->signature, 0));
        for (int peer = 0; peer < shm->size; peer++) {
            size_t theirs = offset + slice * (size_t)peer;
            if (peer != shm->rank && theirs < total) {
                cs_part_write(&call->recv, 0, theirs, slice, (const char *)recvs[peer] + theirs);
            }
        }
    }
    return COLLSHIM_OK;
}

static collshim_status read_peers(cs_shm_group *shm, const cs_call *call, const void **sends,
                                  const void **recvs) {
    if (call->pattern == COLLSHIM_OP_ALL_REDUCE) {
        return all_reduce(shm, call, sends, recvs);
    }
    if (call->pattern == COLLSHIM_OP_REDUCE || call->pattern == COLLSHIM_OP_REDUCE_SCATTER) {
        size_t part = cs_part_offset(&call->send, cs_send_part(call, shm->rank));
        if (call->recv.bytes) {
            reduce_range(shm, call, sends, part - call->send.base, 0, call->recv.bytes);
        }
        return COLLSHIM_OK;
    }
    cs_copy_own(call, shm->rank, 0, call->largest);
    for (int peer = 0; peer < shm->size; peer++) {
        if (peer != shm->rank && cs_flows(call, peer, shm->rank)) {
            cs_part_write(&call->recv, cs_recv_part(call, peer), 0, call->largest, sends[peer]);
        }
    }
    return COLLSHIM_OK;
}

/* Between distant cores the pair slots are faster than a peer's buffer, whose owner must later take
 * each line back. So they are for a copy that is large enough to bypass the cache. */
static bool pays(const cs_shm_group *shm, const cs_call *call) {
    return !cs_pair_is_far(shm) &&
           (cs_operations[call->pattern].reduces || call->recv.bytes < shm->stream_from);
}

collshim_status cs_run_zero_copy(cs_shm_group *shm, const cs_call *call, cs_shm_algorithm *staged,
                                 size_t piece) {
    cs_buffer buffer = {0};
    whereabouts mine =
        !call->staging && pays(shm, call) ? locate(shm, call, &buffer) : (whereabouts){0};
    memcpy(cs_rank_slot(shm, shm->rank, shm->step + 1, sizeof mine), &mine, sizeof mine);
    CS_TRY(cs_step(shm, call->signature, 0));

    const char *base = mine.buffer ? buffer.segment.base : NULL;
    const void **sends = shm->sources + shm->size;
    const void **recvs = sends + shm->size;
    for (int rank = 0; rank < shm->size; rank++) {
        whereabouts theirs = mine;
        if (rank != shm->rank) {
            memcpy(&theirs, cs_rank_slot(shm, rank, shm->step, sizeof theirs), sizeof theirs);
        }
        if (!base || theirs.buffer != mine.buffer) {
            return staged(shm, call, piece);
        }
        sends[rank] = base + theirs.send;
        recvs[rank] = base + theirs.recv;
    }
    CS_TRY(read_peers(shm, call, sends, recvs));
    CS_TRY(cs_step(shm, call->signature, 0));
    /* A peer that gave up on this step has its buffer back, and may have changed what was read.
     * The exchange orders those reads before the peer's own in cs_shm_break(). */
    bool intact = false;
    return atomic_compare_exchange_strong(&shm->header->broken, &intact, false)
               ? COLLSHIM_OK
               : COLLSHIM_ERROR_PEER_LOST;
}
