#include "lib/api/overlap.h"

#include <stdlib.h>

/* Only tensors that interleave come near this, and a copy is then the cheaper way. */
enum { MOST_COMPARISONS = 1 << 20 };

typedef struct range {
    uintptr_t start;
    uintptr_t end;
} range;

static size_t span_count(const cs_side *side) {
    return side->view.spans ? side->view.span_count : 1;
}

static cs_span span_of(const cs_side *side, size_t index) {
    return side->view.spans
               ? side->view.spans[index]
               : (cs_span){.data = side->view.dense, .bytes = side->bytes, .run = side->bytes};
}

static range range_of(const cs_span *span) {
    cs_reach reach = cs_reach_of(span);
    return (range){(uintptr_t)span->data - reach.below, (uintptr_t)span->data + reach.above};
}

static range dense_range(const cs_side *side) {
    return (range){(uintptr_t)side->view.dense, (uintptr_t)side->view.dense + side->bytes};
}

static inline range range_at(const cs_side *side, size_t index) {
    if (!side->view.spans) {
        return dense_range(side);
    }
    const cs_span *span = &side->view.spans[index];
    return span->bytes ? range_of(span) : (range){0};
}

static bool meet(range a, range b) {
    return cs_max(a.start, b.start) < cs_min(a.end, b.end);
}

static bool identical(const cs_span *a, const cs_span *b) {
    return a->data == b->data && a->bytes == b->bytes && a->run == b->run && a->dims == b->dims &&
           (!a->dims || !memcmp(a->axes, b->axes, (size_t)a->dims * sizeof *a->axes));
}

static bool is_part(const cs_span *part, const cs_span *whole, int rank) {
    return !part->dims && !whole->dims && part->data == whole->data + (size_t)rank * part->bytes;
}

static bool same_splits(const cs_call *call, int size) {
    for (int rank = 0; rank < size; rank++) {
        if (cs_part_bytes(&call->send, rank) != cs_part_bytes(&call->recv, rank)) {
            return false;
        }
    }
    return true;
}

/* Whether input `i` and output `j`, which meet, hold the same elements in the same roles. */
static bool in_place(const cs_call *call, int rank, int size, bool listed, size_t i, size_t j) {
    cs_span input = span_of(&call->send, i);
    cs_span output = span_of(&call->recv, j);
    bool splits = cs_sends_parts(call->pattern);
    bool joins = cs_receives_parts(call->pattern);
    if (splits == joins) {
        return i == j && identical(&input, &output) && (!splits || same_splits(call, size));
    }
    const cs_side *parts = splits ? &call->send : &call->recv;
    if (listed && !parts->view.spans) {
        const cs_span *single = splits ? &output : &input;
        return !single->dims && single->data == parts->view.dense + cs_part_offset(parts, rank);
    }
    if (listed) {
        return (splits ? i : j) == (size_t)rank && identical(&input, &output);
    }
    return i == j && (splits ? is_part(&output, &input, rank) : is_part(&input, &output, rank));
}

typedef struct placed {
    range bounds;
    size_t index;
    bool output;
} placed;

static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const placed *)a)->bounds.start;
    uintptr_t second = ((const placed *)b)->bounds.start;
    return (first > second) - (first < second);
}

static placed *place(const cs_side *side, bool output, placed *next) {
    for (size_t index = 0; index < span_count(side); index++) {
        cs_span span = span_of(side, index);
        if (span.bytes) {
            *next++ = (placed){range_of(&span), index, output};
        }
    }
    return next;
}

/* In order of address, a tensor can only meet those that start before it ends. */
static cs_overlap sweep(const cs_call *call, int rank, int size, bool listed, placed *all) {
    const placed *end = place(&call->recv, true, place(&call->send, false, all));
    qsort(all, (size_t)(end - all), sizeof *all, by_start);
    cs_overlap found = CS_APART;
    size_t comparisons = 0;
    for (const placed *a = all; a < end; a++) {
        for (const placed *b = a + 1; b < end && meet(a->bounds, b->bounds); b++) {
            size_t input = a->output ? b->index : a->index;
            size_t output = a->output ? a->index : b->index;
            bool crosses = a->output != b->output;
            if (++comparisons > MOST_COMPARISONS ||
                (crosses && !in_place(call, rank, size, listed, input, output))) {
                return CS_ALIASED;
            }
            found = crosses ? CS_IN_PLACE : found;
        }
    }
    return found;
}

/* Where a side is one tensor, this is quicker than sorting. */
static cs_overlap compare_all(const cs_call *call, int rank, int size, bool listed) {
    cs_overlap found = CS_APART;
    for (size_t i = 0; i < span_count(&call->send); i++) {
        for (size_t j = 0; j < span_count(&call->recv); j++) {
            if (meet(range_at(&call->send, i), range_at(&call->recv, j))) {
                if (!in_place(call, rank, size, listed, i, j)) {
                    return CS_ALIASED;
                }
                found = CS_IN_PLACE;
            }
        }
    }
    return found;
}

cs_overlap cs_overlap_of(const cs_call *call, int rank, int size, bool listed) {
    if (!call->send.bytes || !call->recv.bytes) {
        return CS_APART;
    }
    if (!call->send.view.spans && !call->recv.view.spans) {
        return !meet(dense_range(&call->send), dense_range(&call->recv)) ? CS_APART
               : in_place(call, rank, size, listed, 0, 0)                ? CS_IN_PLACE
                                                                         : CS_ALIASED;
    }
    if (span_count(&call->send) == 1 || span_count(&call->recv) == 1) {
        return compare_all(call, rank, size, listed);
    }
    placed few[16];
    size_t count = span_count(&call->send) + span_count(&call->recv);
    placed *all = count <= sizeof few / sizeof *few ? few : malloc(count * sizeof *all);
    cs_overlap found = all ? sweep(call, rank, size, listed, all) : CS_ALIASED;
    if (all != few) {
        free(all);
    }
    return found;
}
