/* Large calls as a stream of pieces, for which a rank waits only on its neighbours.
 *
 * In a reduction an accumulator passes down the chain of ranks, and each adds its input to it. The
 * last rank, or a broadcast's root, is the source of the result, which relays carry into each
 * package and cache once. A rank writes only to its own two rings, and counts in one flag the
 * pieces that it has added to, and in another those of the result that it has taken. The rings lie
 * over the slots, so a step comes before the stream and after it. */
#include "lib/kernels/carry.h"
#include "lib/shm/algorithms.h"
#include "lib/shm/pieces.h"

enum { ACCUMULATORS = 4, RESULTS = 8, EVERYONE = -1, NOBODY = -1 };

_Static_assert(CS_WIDENING *ACCUMULATORS + RESULTS <=
                   CS_CHUNKS_PER_REGION * CS_STREAMED_PIECES_PER_CHUNK,
               "both rings fit in a region");

typedef struct stream {
    cs_shm_group *shm;
    const cs_call *call;
    cs_carrying_twin kernels;
    size_t piece;
    size_t parts; /* whose pieces take turns */
    size_t count; /* of pieces */
    int before;   /* in the chain */
    int after;
    int source;
    int relay;    /* that this rank takes the result from */
    int readers;  /* for whom it is the relay; their flags are in shm->sources */
    size_t added; /* the next piece of each job */
    size_t taken;
    size_t read; /* pieces that all its readers are known to have taken */
} stream;

static char *accumulator_of(const stream *flow, int rank, size_t index) {
    return cs_shm_region(flow->shm, rank) + CS_FLAGS_ROOM +
           index % ACCUMULATORS * CS_WIDENING * flow->piece;
}

static char *result_of(const stream *flow, int rank, size_t index) {
    return accumulator_of(flow, rank, 0) +
           ((size_t)CS_WIDENING * ACCUMULATORS + index % RESULTS) * flow->piece;
}

static size_t offset_of(const stream *flow, size_t index) {
    return index / flow->parts * flow->piece;
}

static bool has_passed(const stream *flow, int rank, size_t flag, size_t index) {
    return cs_flag_count(cs_named_flag(flow->shm, rank, flag)) > flow->shm->streamed + index;
}

static void pass(const stream *flow, size_t flag, size_t index) {
    cs_shm_group *shm = flow->shm;
    cs_flag_post(&shm->waiter, cs_named_flag(shm, shm->rank, flag), shm->streamed + index + 1, 0);
}

/* Who keeps a piece of the result. One rank alone reads it straight from the source. */
static int keeper_of(const stream *flow, size_t index) {
    switch (flow->call->pattern) {
    case COLLSHIM_OP_REDUCE:
        return flow->call->root;
    case COLLSHIM_OP_REDUCE_SCATTER:
        return (int)(index % flow->parts);
    default:
        return EVERYONE;
    }
}

static bool has_room_for_result(stream *flow, size_t index) {
    if (index < flow->read + RESULTS) {
        return true;
    }
    int keeper = keeper_of(flow, index - RESULTS);
    if (keeper != EVERYONE) {
        return flow->shm->rank != flow->source ||
               has_passed(flow, keeper, CS_TAKEN_FLAG, index - RESULTS);
    }
    uint64_t least = flow->shm->streamed + index;
    for (int reader = 0; reader < flow->readers; reader++) {
        least = cs_min(least, cs_flag_count(flow->shm->sources[reader]));
    }
    flow->read = cs_max(least, flow->shm->streamed) - flow->shm->streamed;
    return index < flow->read + RESULTS;
}

/* An output that is also the input has just been read, so there is no cache to spare it. */
static void keep(const stream *flow, size_t index, const char *result) {
    if (flow->call->in_place) {
        cs_unstage_piece(flow->call, 0, offset_of(flow, index), flow->piece, result);
    } else {
        cs_deliver_piece(flow->shm, flow->call, 0, offset_of(flow, index), flow->piece, result);
    }
    cs_report_output(flow->call, offset_of(flow, index), flow->piece);
}

static void add_input(const stream *flow, size_t index, cs_kernel *kernel, char *out) {
    const cs_call *call = flow->call;
    int part = (int)(index % flow->parts);
    size_t offset = offset_of(flow, index);
    size_t bytes = cs_piece_of(cs_part_bytes(&call->send, part), offset, flow->piece);
    if (!bytes) {
        return;
    }
    const void *sources[2];
    int n = 0;
    if (flow->before != NOBODY) {
        sources[n++] = accumulator_of(flow, flow->before, index);
    }
    sources[n++] = cs_view_borrow(&call->send.view, cs_part_offset(&call->send, part) + offset,
                                  flow->shm->spare, bytes);
    kernel(out, sources, n, cs_elements(call, bytes), &call->reduction.scaling);
}

/* Each of the next three does one piece, and returns false if it has to wait. */

static bool carry(stream *flow) {
    size_t index = flow->added;
    if (index == flow->count ||
        (flow->before != NOBODY && !has_passed(flow, flow->before, CS_ADDED_FLAG, index)) ||
        (index >= ACCUMULATORS &&
         !has_passed(flow, flow->after, CS_ADDED_FLAG, index - ACCUMULATORS))) {
        return false;
    }
    add_input(flow, index, flow->kernels.carry, accumulator_of(flow, flow->shm->rank, index));
    pass(flow, CS_ADDED_FLAG, flow->added++);
    return true;
}

static bool produce(stream *flow) {
    size_t index = flow->taken;
    int me = flow->shm->rank;
    if ((flow->before != NOBODY && !has_passed(flow, flow->before, CS_ADDED_FLAG, index)) ||
        !has_room_for_result(flow, index)) {
        return false;
    }
    char *result = result_of(flow, me, index);
    if (flow->before == NOBODY) {
        cs_part_read(&flow->call->send, 0, offset_of(flow, index), flow->piece, result);
    } else {
        add_input(flow, index, flow->kernels.finish, result);
        pass(flow, CS_ADDED_FLAG, index);
    }
    pass(flow, CS_TAKEN_FLAG, flow->taken++);
    int keeper = keeper_of(flow, index);
    if (flow->before != NOBODY && (keeper == EVERYONE || keeper == me)) {
        keep(flow, index, result);
    }
    return true;
}

static bool take(stream *flow) {
    size_t index = flow->taken;
    if (index >= flow->count || !has_passed(flow, flow->relay, CS_TAKEN_FLAG, index) ||
        !has_room_for_result(flow, index)) {
        return false;
    }
    const char *result = result_of(flow, flow->relay, index);
    if (flow->readers) {
        result = memcpy(result_of(flow, flow->shm->rank, index), result,
                        cs_piece_of(flow->call->largest, offset_of(flow, index), flow->piece));
        pass(flow, CS_TAKEN_FLAG, index);
        keep(flow, index, result);
    } else {
        keep(flow, index, result);
        pass(flow, CS_TAKEN_FLAG, index);
    }
    flow->taken += flow->parts;
    return true;
}

static bool advance(void *argument) {
    stream *flow = argument;
    if (flow->shm->rank == flow->source) {
        return produce(flow);
    }
    bool carried = carry(flow);
    return take(flow) || carried;
}

static void find_relays(stream *flow) {
    cs_shm_group *shm = flow->shm;
    flow->relay = cs_levels_relay(shm->levels, shm->rank, flow->source);
    for (int rank = 0; rank < shm->size; rank++) {
        if (rank != flow->source && cs_levels_relay(shm->levels, rank, flow->source) == shm->rank) {
            shm->sources[flow->readers++] = cs_named_flag(shm, rank, CS_TAKEN_FLAG);
        }
    }
}

static collshim_status run(stream *flow, bool adds) {
    cs_shm_group *shm = flow->shm;
    const cs_call *call = flow->call;
    bool is_source = shm->rank == flow->source;
    flow->parts = cs_sends_parts(call->pattern) ? (size_t)shm->size : 1;
    flow->count = cs_divide_up(call->largest, flow->piece) * flow->parts;
    flow->added = adds && !is_source ? 0 : flow->count;
    flow->relay = flow->source;
    if (keeper_of(flow, 0) == EVERYONE) {
        find_relays(flow);
    }
    while (!is_source && flow->taken < flow->count && keeper_of(flow, flow->taken) != EVERYONE &&
           keeper_of(flow, flow->taken) != shm->rank) {
        flow->taken++;
    }
    CS_TRY(cs_step(shm, call->signature, 0));
    while (flow->added < flow->count || flow->taken < flow->count) {
        if (call->staging) {
            size_t next = is_source ? flow->taken : flow->added;
            CS_TRY(cs_await_input(call, offset_of(flow, next), flow->piece));
        }
        CS_TRY(cs_await(&shm->waiter, advance, flow));
    }
    shm->streamed += flow->count;
    return cs_step(shm, call->signature, 0);
}

static int in_chain(const cs_shm_group *shm, int position) {
    if (position < 0 || position == shm->size) {
        return NOBODY;
    }
    return shm->any_order ? shm->levels->order[position] : position;
}

collshim_status cs_reduce_by_chain(cs_shm_group *shm, const cs_call *call, size_t piece) {
    int position = shm->any_order ? shm->levels->position : shm->rank;
    stream flow = {
        .shm = shm,
        .call = call,
        .kernels = cs_carrying_twin_of(call->reduction.kernel, shm->kernels, shm->common_kernels),
        .piece = piece,
        .before = in_chain(shm, position - 1),
        .after = in_chain(shm, position + 1),
        .source = in_chain(shm, shm->size - 1)};
    return run(&flow, true);
}

collshim_status cs_broadcast_by_relays(cs_shm_group *shm, const cs_call *call, size_t piece) {
    stream flow = {
        .shm = shm, .call = call, .piece = piece, .before = NOBODY, .source = call->root};
    return run(&flow, false);
}
