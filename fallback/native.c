/* Brings a call into the dense form that a transport's own collectives take. */
#include "base/staging.h"
#include "base/try.h"
#include "fallback/agreement.h"
#include "fallback/compositions.h"

#include <limits.h>

/* Layouts may differ by rank and native calls may not, so the agreement gathers these. */
enum { NEEDS_FLATTENING = 1, IN_PLACE = 2, HAS_FAILED = 4 };

/* A blocking call cannot be left, so one that might outlast this many seconds goes in pieces.
 * Between those the ranks can agree to stop. */
static const double LONGEST_CALL = 0.25;
enum { SAFE_BYTES = 1 << 20 }; /* on any link */

static size_t bytes_moved(const cs_network *net, const cs_call *call, size_t piece) {
    bool has_parts = cs_sends_parts(call->pattern) || cs_receives_parts(call->pattern);
    return piece * (size_t)(has_parts ? net->size : 1);
}

static bool may_last_long(const cs_network *net, const cs_call *call) {
    size_t bytes = bytes_moved(net, call, call->largest);
    return bytes > SAFE_BYTES && (double)bytes > LONGEST_CALL * net->native_rate;
}

static bool usable_as_it_is(const cs_side *side, size_t element) {
    return !side->view.spans && side->bytes <= INT_MAX &&
           (uintptr_t)side->view.dense % cs_min(element, sizeof(double)) == 0;
}

static uint32_t layout_flags(const cs_call *call) {
    bool has_in_place_form =
        call->pattern == COLLSHIM_OP_ALL_REDUCE || call->pattern == COLLSHIM_OP_ALL_GATHER;
    if (!usable_as_it_is(&call->send, call->element) ||
        !usable_as_it_is(&call->recv, call->element) || (call->in_place && !has_in_place_form)) {
        return NEEDS_FLATTENING;
    }
    return call->in_place ? IN_PLACE : 0;
}

static const size_t *count_parts(const cs_network *net, const cs_call *call, const cs_side *side,
                                 size_t offset, size_t piece, size_t *counts) {
    for (int rank = 0; rank < net->size; rank++) {
        counts[rank] = cs_piece_of(cs_part_bytes(side, rank), offset, piece) / call->element;
    }
    return counts;
}

static collshim_status run_piece(cs_network *net, const cs_call *call, size_t offset, size_t piece,
                                 const void *send, void *recv) {
    collshim_native_call native = {.struct_size = sizeof native,
                                   .operation = call->pattern,
                                   .dtype = call->dtype,
                                   .redop = call->redop,
                                   .root = call->root,
                                   .send = send,
                                   .recv = recv,
                                   .count =
                                       cs_piece_of(call->largest, offset, piece) / call->element};
    if (call->uneven && cs_sends_parts(call->pattern)) {
        native.send_counts = count_parts(net, call, &call->send, offset, piece, net->counts);
    }
    if (call->uneven && cs_receives_parts(call->pattern)) {
        native.recv_counts =
            count_parts(net, call, &call->recv, offset, piece, net->counts + net->size);
    }
    size_t bytes = bytes_moved(net, call, native.count * call->element);
    double start = cs_now();
    CS_TRY(net->hooks.run_native(net->hooks.context, &native));
    if (bytes >= SAFE_BYTES / 4) {
        net->native_rate = (double)bytes / (cs_now() - start);
    }
    return COLLSHIM_OK;
}

static collshim_status agree_to_go_on(cs_network *net, const cs_call *call) {
    uint32_t flags = net->hooks.has_failed(net->hooks.context) ? HAS_FAILED : 0;
    CS_TRY(cs_agree_between_nodes(net, call, false, &flags));
    return flags & HAS_FAILED ? COLLSHIM_ERROR_PEER_LOST : COLLSHIM_OK;
}

static collshim_status run_flattened(cs_network *net, const cs_call *call, size_t piece) {
    int send_parts = cs_sends_parts(call->pattern) ? net->size : 1;
    int recv_parts = cs_receives_parts(call->pattern) ? net->size : 1;
    bool broadcast = call->pattern == COLLSHIM_OP_BROADCAST;
    char *send = net->flights[0].out;
    char *recv = broadcast ? send : net->flights[0].in;
    bool sends = !broadcast || net->rank == call->root;
    bool receives = !broadcast || net->rank != call->root;

    for (size_t offset = 0, agreed_at = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        if (bytes_moved(net, call, offset - agreed_at) >= SAFE_BYTES) {
            CS_TRY(agree_to_go_on(net, call));
            agreed_at = offset;
        }
        char *next = send;
        for (int part = 0; sends && part < send_parts; part++) {
            next += cs_part_read(&call->send, part, offset, piece, next);
        }
        CS_TRY(run_piece(net, call, offset, piece, send, recv));
        next = recv;
        for (int part = 0; receives && part < recv_parts; part++) {
            next += cs_part_write(&call->recv, part, offset, piece, next);
        }
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}

collshim_status cs_run_natively(cs_network *net, const cs_call *call, size_t piece) {
    uint32_t flags = layout_flags(call) | (may_last_long(net, call) ? NEEDS_FLATTENING : 0);
    CS_TRY(cs_agree_between_nodes(net, call, false, &flags));
    if (flags & NEEDS_FLATTENING) {
        return run_flattened(net, call, piece);
    }
    CS_TRY(cs_await_input(call, 0, SIZE_MAX));
    if (flags & IN_PLACE) {
        cs_copy_own(call, net->rank, 0, call->largest);
    }
    return run_piece(net, call, 0, call->largest, flags & IN_PLACE ? NULL : call->send.view.dense,
                     call->recv.view.dense);
}
