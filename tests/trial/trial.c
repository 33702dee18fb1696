#include "tests/support/reference.h"
#include "tests/trial/check.h"
#include "tests/trial/random.h"
#include "tests/trial/run.h"

#include <collshim/backend.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNTOUCHED = 0xa5 };

static const form forms[] = {
    [COLLSHIM_OP_ALL_REDUCE] = {SIDE_ONE, SIDE_ONE, .coalesces = true},
    [COLLSHIM_OP_REDUCE] = {SIDE_ONE, SIDE_ONE, .to_root = true, .coalesces = true},
    [COLLSHIM_OP_BROADCAST] = {SIDE_ONE, SIDE_ONE, .from_root = true, .coalesces = true},
    [COLLSHIM_OP_ALL_GATHER] = {SIDE_ONE, SIDE_LIST, .may_be_uneven = true},
    [COLLSHIM_OP_ALL_GATHER_INTO_TENSOR] = {SIDE_ONE, SIDE_FLAT, .coalesces = true},
    [COLLSHIM_OP_GATHER] = {SIDE_ONE, SIDE_LIST, .to_root = true},
    [COLLSHIM_OP_SCATTER] = {SIDE_LIST, SIDE_ONE, .from_root = true},
    [COLLSHIM_OP_REDUCE_SCATTER] = {SIDE_LIST, SIDE_ONE, .may_be_uneven = true},
    [COLLSHIM_OP_REDUCE_SCATTER_TENSOR] = {SIDE_FLAT, SIDE_ONE, .coalesces = true},
    [COLLSHIM_OP_ALL_TO_ALL] = {SIDE_LIST, SIDE_LIST, .may_be_uneven = true},
    [COLLSHIM_OP_ALL_TO_ALL_SINGLE] = {SIDE_FLAT, SIDE_FLAT, .may_be_uneven = true},
    [COLLSHIM_OP_BARRIER] = {.send = SIDE_NONE, .recv = SIDE_NONE},
    [COLLSHIM_OP_SEND] = {.send = SIDE_ONE, .recv = SIDE_ONE},
    [COLLSHIM_OP_RECV] = {.send = SIDE_ONE, .recv = SIDE_ONE},
};

static bool is_ring(const trial *call) {
    return call->operation >= COLLSHIM_OP_SEND;
}

static const char *describe(const trial *call, int size) {
    static _Thread_local char text[400];
    snprintf(text, sizeof text,
             "%s(%s, %zu, %s, root %d) of %d ranks {seed %" PRIu64
             ", extra tensors %zu, uneven %d, "
             "inexact %d, layouts %d to %d, overlap %d, completion %d, shared %d, staged %d}",
             collshim_operation_name(call->operation), collshim_dtype_name(call->dtype),
             call->count, collshim_redop_name(call->redop), call->root, size, call->seed,
             call->extra_tensors, call->uneven, call->inexact, call->send_layout, call->recv_layout,
             call->overlap, call->completion, call->memory != NULL, call->staged);
    return text;
}

/* ---- Placing the tensors --------------------------------------------------------------------- */

static size_t peer_count(const trial_run *run, const side *part, size_t tensor, int peer) {
    return part == &run->send ? block_count(run, tensor, run->rank, peer)
                              : block_count(run, tensor, peer, run->rank);
}

static size_t view_count(const trial_run *run, const side *part, size_t index) {
    if (part->kind == SIDE_LIST) {
        return peer_count(run, part, 0, (int)index);
    }
    if (part->kind == SIDE_ONE) {
        return peer_count(run, part, index, run->rank);
    }
    size_t total = 0;
    for (int peer = 0; peer < run->size; peer++) {
        total += peer_count(run, part, index, peer);
    }
    return total;
}

static void open_side(const trial_run *run, side *part, side_kind kind) {
    part->kind = kind;
    part->length = kind == SIDE_NONE ? 0 : kind == SIDE_LIST ? (size_t)run->size : run->tensors;
    part->views = allocate(part->length, sizeof *part->views);
}

static void place_side(trial_run *run, side *part, layout kind, size_t start) {
    size_t end = start;
    for (size_t i = 0; i < part->length; i++) {
        size_t element = reference_size(run->call.dtype);
        part->views[i] = view_place(kind, view_count(run, part, i), element, &end);
    }
    run->bytes = end > run->bytes ? end : run->bytes;
}

static void place_in_place(trial_run *run, side *whole, side *single) {
    layout kind = run->call.recv_layout;
    place_side(run, whole, whole->kind == SIDE_FLAT ? kind % LAYOUT_SHAPED : kind, 0);
    for (size_t i = 0; i < single->length; i++) {
        size_t count = view_count(run, single, i);
        single->views[i] = whole->kind == SIDE_FLAT
                               ? view_slice(&whole->views[i], (size_t)run->rank * count, count)
                               : whole->views[whole->kind == SIDE_LIST ? (size_t)run->rank : i];
    }
}

static void place_tensors(trial_run *run) {
    const trial *call = &run->call;
    side *send = &run->send;
    side *recv = &run->recv;
    bool is_root = run->rank == call->root;
    open_side(run, send, run->form->from_root && !is_root ? SIDE_NONE : run->form->send);
    /* A reduce may be given a `recv` that it must leave alone, or none. */
    bool idle = run->form->to_root && !is_root && call->recv_layout == LAYOUT_DENSE;
    open_side(run, recv, idle ? SIDE_NONE : run->form->recv);

    overlap kind = call->operation == COLLSHIM_OP_BROADCAST ? OVERLAP_IN_PLACE : call->overlap;
    if (is_ring(call) || send->kind == SIDE_NONE || recv->kind == SIDE_NONE) {
        kind = OVERLAP_NONE;
    }
    if (kind == OVERLAP_IN_PLACE && send->kind == SIDE_ONE) {
        place_in_place(run, recv, send);
    } else if (kind == OVERLAP_IN_PLACE && recv->kind == SIDE_ONE) {
        place_in_place(run, send, recv);
    } else {
        size_t shift = (1 + call->count / 3) * reference_size(call->dtype);
        place_side(run, send, call->send_layout, kind == OVERLAP_RECV_EARLIER ? shift : 0);
        size_t start = kind == OVERLAP_NONE ? run->bytes : kind == OVERLAP_RECV_LATER ? shift : 0;
        place_side(run, recv, call->recv_layout, start);
    }
}

/* ---- Inputs and results ---------------------------------------------------------------------- */

static void generate(const trial_run *run, const side *part, size_t tensor, int peer, char *out) {
    if (part == &run->send) {
        block_values(run, tensor, run->rank, peer, out);
    } else if (collshim_operation_reduces(run->call.operation)) {
        block_reduced(run, tensor, out);
    } else if (part->kind != SIDE_ONE) {
        block_values(run, tensor, peer, run->rank, out);
    } else {
        int previous = (run->rank + run->size - 1) % run->size;
        block_values(run, tensor, is_ring(&run->call) ? previous : run->call.root, run->rank, out);
    }
}

/* Writes the inputs, or the right results, into the expected image of the arena. */
static void expect_side(trial_run *run, const side *part) {
    char pattern[LONG_PERIOD * LARGEST_ELEMENT];
    int peers = part->kind == SIDE_ONE ? 1 : run->size;
    for (size_t tensor = 0; tensor < run->tensors && part->kind != SIDE_NONE; tensor++) {
        size_t first = 0;
        for (int peer = 0; peer < peers; peer++) {
            const view *target = &part->views[part->kind == SIDE_LIST ? (size_t)peer : tensor];
            size_t count =
                part->kind == SIDE_FLAT ? peer_count(run, part, tensor, peer) : target->count;
            generate(run, part, tensor, peer, pattern);
            view_fill(target, run->expected, first, count, pattern, period_of(run));
            first += part->kind == SIDE_FLAT ? count : 0;
        }
    }
}

static uint64_t leading_bits(const char *element, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, element, size < sizeof bits ? size : sizeof bits);
    return bits;
}

/* Copies the results into the expected image. Those of a failed call may be anything. */
static void accept_results(trial_run *run, bool judge) {
    for (size_t tensor = 0; tensor < run->recv.length; tensor++) {
        const view *result = &run->recv.views[tensor];
        for (size_t i = 0; i < result->count; i++) {
            const char *actual = run->arena + view_offset(result, i);
            char *expected = run->expected + view_offset(result, i);
            CHECK_THAT(!judge || close_enough(run, actual, expected),
                       "wrong result: element %zu of tensor %zu is %#" PRIx64 ", not %#" PRIx64
                       ", in %s",
                       i, tensor, leading_bits(actual, result->element),
                       leading_bits(expected, result->element), describe(&run->call, run->size));
            memcpy(expected, actual, result->element);
        }
    }
}

static bool gets_results(const trial_run *run, collshim_status status) {
    bool refused = status == COLLSHIM_ERROR_ARGUMENT || status == COLLSHIM_ERROR_UNSUPPORTED;
    /* A mock has no root to hear from. */
    bool root_alone = run->form->to_root || (run->mock && run->form->from_root);
    return !refused && (!root_alone || run->rank == run->call.root);
}

static void verify(trial_run *run, collshim_status status) {
    if (gets_results(run, status)) {
        if (status == COLLSHIM_OK) {
            expect_side(run, &run->recv);
        }
        if (memcmp(run->arena, run->expected, run->bytes) == 0) {
            return;
        }
        accept_results(run, status == COLLSHIM_OK);
    }
    CHECK_THAT(memcmp(run->arena, run->expected, run->bytes) == 0,
               "wrong result: an input, a gap or a guard was written in %s",
               describe(&run->call, run->size));
}

static void digest_results(const trial_run *run, uint64_t *digest) {
    for (size_t tensor = 0; tensor < run->recv.length; tensor++) {
        const view *result = &run->recv.views[tensor];
        for (size_t i = 0; i < result->count; i++) {
            const char *element = run->arena + view_offset(result, i);
            for (size_t at = 0; at < result->element; at += sizeof *digest) {
                *digest = random_mix(*digest, leading_bits(element + at, result->element));
            }
        }
    }
}

/* ---- A trial from start to finish ------------------------------------------------------------ */

trial_run *trial_start(collshim_group *group, const trial *call) {
    collshim_group_info info = {.struct_size = sizeof info};
    CHECK_OK(collshim_query_group(group, &info));
    trial_run *run = allocate(1, sizeof *run);
    run->call = *call;
    run->form = &forms[call->operation];
    run->group = group;
    run->rank = collshim_group_rank(group);
    run->size = collshim_group_size(group);
    run->mock = info.backend == COLLSHIM_BACKEND_MOCK;
    run->two_levels = info.backend == COLLSHIM_BACKEND_AUTO;
    run->call.uneven &= !run->mock; /* peers with other counts cannot hold the same data */
    run->tensors = 1 + (run->form->coalesces ? call->extra_tensors : 0);
    place_tensors(run);

    bool fits = call->memory && run->bytes <= call->memory_bytes;
    run->arena = fits ? call->memory : allocate(run->bytes, 1);
    run->expected = allocate(run->bytes, 1);
    memset(run->expected, UNTOUCHED, run->bytes);
    expect_side(run, &run->send);
    memcpy(run->arena, run->expected, run->bytes);
    run->device = call->staged && !is_ring(call) ? device_attach(run) : NULL;
    run->status = issue_call(run);
    CHECK(collshim_set_staging(NULL) == COLLSHIM_OK);
    return run;
}

collshim_status trial_finish(trial_run *run, uint64_t *digest) {
    collshim_status status = await_call(run);
    if (run->device) {
        device_detach(run->device);
    }
    verify(run, status);
    if (digest && gets_results(run, status)) {
        digest_results(run, digest);
    }
    explicit_bzero(run->arena, run->bytes); /* a peer that still reads it gets a wrong result */
    if (run->arena != run->call.memory) {
        free(run->arena);
    }
    free(run->expected);
    free(run->send.views);
    free(run->recv.views);
    free(run);
    return status;
}

void trial_check(collshim_group *group, const trial *call) {
    CHECK_THAT(trial_try(group, call) == COLLSHIM_OK, "%s, in %s", collshim_last_error(),
               describe(call, collshim_group_size(group)));
}

void trial_make_meaningful(trial *call) {
    if (!collshim_operation_reduces(call->operation)) {
        call->redop = COLLSHIM_SUM;
        return;
    }
    if (reference_kind_of(call->dtype) == KIND_OPAQUE) {
        call->dtype = call->dtype == COLLSHIM_FLOAT8_E4M3 ? COLLSHIM_BFLOAT16 : COLLSHIM_FLOAT32;
    }
    while (!reference_reduces(call->dtype, call->redop)) {
        call->redop = (call->redop + 4) % REDOPS;
    }
}

void trial_vary_locally(trial *call, int rank) {
    uint64_t state = random_mix(~call->seed, (uint64_t)rank);
    call->send_layout = random_below(&state, 2) ? random_below(&state, LAYOUTS) : LAYOUT_DENSE;
    call->recv_layout = random_below(&state, 2) ? random_below(&state, LAYOUTS) : LAYOUT_DENSE;
    call->overlap = random_below(&state, 2) ? random_below(&state, OVERLAPS) : OVERLAP_NONE;
    call->completion = random_below(&state, COMPLETIONS);
    call->staged = !random_below(&state, 3);
}
