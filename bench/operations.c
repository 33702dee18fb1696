#include "bench/operations.h"

/* clang-format off */
static const bench_operation operations[] = {
    /*                                                             rooted  parts: send, recv */
    {"all_reduce",             COLLSHIM_OP_ALL_REDUCE,             false, false, false, TO_ALL,  2},
    {"reduce",                 COLLSHIM_OP_REDUCE,                 true,  false, false, TO_ROOT, 0},
    {"broadcast",              COLLSHIM_OP_BROADCAST,              true,  false, false, TO_ALL,  0},
    {"all_gather",             COLLSHIM_OP_ALL_GATHER,             false, false, true,  TO_ALL,  1},
    {"all_gather_into_tensor", COLLSHIM_OP_ALL_GATHER_INTO_TENSOR, false, false, true,  TO_ALL,  1},
    {"gather",                 COLLSHIM_OP_GATHER,                 true,  false, true,  TO_ROOT, 1},
    {"scatter",                COLLSHIM_OP_SCATTER,                true,  true,  false, TO_ALL,  1},
    {"reduce_scatter",         COLLSHIM_OP_REDUCE_SCATTER,         false, true,  false, TO_ALL,  1},
    {"reduce_scatter_tensor",  COLLSHIM_OP_REDUCE_SCATTER_TENSOR,  false, true,  false, TO_ALL,  1},
    {"all_to_all",             COLLSHIM_OP_ALL_TO_ALL,             false, true,  true,  TO_ALL,  1},
    {"all_to_all_single",      COLLSHIM_OP_ALL_TO_ALL_SINGLE,      false, true,  true,  TO_ALL,  1},
    {"barrier",                COLLSHIM_OP_BARRIER,                false, false, false, TO_NONE, 0},
    {"send",                   COLLSHIM_OP_SEND,        true,  false, false, TO_NEXT_AFTER_ROOT, 0},
    {"sendrecv",               COLLSHIM_OP_RECV,                   false, false, false, TO_ALL,  0},
};
/* clang-format on */

const bench_operation *operation_at(int index) {
    return (size_t)index < LENGTH(operations) ? &operations[index] : NULL;
}

bench_call call_of_size(bench_call call, size_t bytes) {
    const bench_operation *operation = call.operation;
    const size_t parts = operation->send_per_rank || operation->recv_per_rank ? call.job->size : 1;
    const size_t element = collshim_dtype_size(call.dtype);
    call.count = bytes < parts * element ? 1 : bytes / (parts * element);
    if (operation->receivers == TO_NONE || bytes == 0) {
        call.count = 0;
    }
    call.part_bytes = call.count * element;
    call.bytes = call.part_bytes * parts;
    return call;
}

double bus_factor(const bench_call *call) {
    const double ranks = call->job->size;
    return call->operation->bus_trips ? call->operation->bus_trips * (ranks - 1) / ranks : 1;
}
