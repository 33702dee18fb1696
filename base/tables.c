#include "base/tables.h"

#define NAME_IN(names, index)                                                                      \
    ((size_t)(index) < sizeof(names) / sizeof *(names) ? (names)[index] : NULL)

const cs_type cs_types[CS_DTYPES] = {
    [COLLSHIM_BOOL] = {"bool", 1, CS_TRUTH},
    [COLLSHIM_INT8] = {"int8", 1, CS_INTEGER},
    [COLLSHIM_UINT8] = {"uint8", 1, CS_INTEGER},
    [COLLSHIM_INT16] = {"int16", 2, CS_INTEGER},
    [COLLSHIM_UINT16] = {"uint16", 2, CS_INTEGER},
    [COLLSHIM_INT32] = {"int32", 4, CS_INTEGER},
    [COLLSHIM_UINT32] = {"uint32", 4, CS_INTEGER},
    [COLLSHIM_INT64] = {"int64", 8, CS_INTEGER},
    [COLLSHIM_UINT64] = {"uint64", 8, CS_INTEGER},
    [COLLSHIM_FLOAT16] = {"float16", 2, CS_HALF},
    [COLLSHIM_BFLOAT16] = {"bfloat16", 2, CS_HALF},
    [COLLSHIM_FLOAT32] = {"float32", 4, CS_REAL},
    [COLLSHIM_FLOAT64] = {"float64", 8, CS_REAL},
    [COLLSHIM_COMPLEX64] = {"complex64", 8, CS_COMPLEX},
    [COLLSHIM_COMPLEX128] = {"complex128", 16, CS_COMPLEX},
    [COLLSHIM_FLOAT8_E4M3] = {"float8_e4m3", 1, CS_FLOAT8},
    [COLLSHIM_FLOAT8_E5M2] = {"float8_e5m2", 1, CS_FLOAT8},
};

const cs_operation cs_operations[CS_OPERATIONS] = {
    [COLLSHIM_OP_ALL_REDUCE] = {"all_reduce", .pattern = COLLSHIM_OP_ALL_REDUCE, .reduces = true},
    [COLLSHIM_OP_REDUCE] = {"reduce", .pattern = COLLSHIM_OP_REDUCE, .reduces = true,
                            .rooted = true},
    [COLLSHIM_OP_BROADCAST] = {"broadcast", .pattern = COLLSHIM_OP_BROADCAST, .rooted = true},
    [COLLSHIM_OP_ALL_GATHER] = {"all_gather", .pattern = COLLSHIM_OP_ALL_GATHER, .listed = true},
    [COLLSHIM_OP_ALL_GATHER_INTO_TENSOR] = {"all_gather_into_tensor",
                                            .pattern = COLLSHIM_OP_ALL_GATHER, .derived = true},
    [COLLSHIM_OP_GATHER] = {"gather", .pattern = COLLSHIM_OP_GATHER, .rooted = true,
                            .listed = true},
    [COLLSHIM_OP_SCATTER] = {"scatter", .pattern = COLLSHIM_OP_SCATTER, .rooted = true,
                             .listed = true},
    [COLLSHIM_OP_REDUCE_SCATTER] = {"reduce_scatter", .pattern = COLLSHIM_OP_REDUCE_SCATTER,
                                    .reduces = true, .listed = true},
    [COLLSHIM_OP_REDUCE_SCATTER_TENSOR] = {"reduce_scatter_tensor",
                                           .pattern = COLLSHIM_OP_REDUCE_SCATTER, .reduces = true,
                                           .derived = true},
    [COLLSHIM_OP_ALL_TO_ALL] = {"all_to_all", .pattern = COLLSHIM_OP_ALL_TO_ALL, .listed = true},
    [COLLSHIM_OP_ALL_TO_ALL_SINGLE] = {"all_to_all_single", .pattern = COLLSHIM_OP_ALL_TO_ALL},
    [COLLSHIM_OP_BARRIER] = {"barrier", .pattern = COLLSHIM_OP_BARRIER},
    [COLLSHIM_OP_SEND] = {"send", .pattern = COLLSHIM_OP_SEND},
    [COLLSHIM_OP_RECV] = {"recv", .pattern = COLLSHIM_OP_RECV},
    [CS_OP_BUFFER_CREATE] = {"buffer_create", .pattern = COLLSHIM_OP_ALL_GATHER},
    [CS_OP_TO_MPI_COMM] = {"group_to_mpi_comm", .pattern = COLLSHIM_OP_BARRIER},
    [CS_OP_MAKE_EAGER] = {"group_make_eager", .pattern = COLLSHIM_OP_BARRIER},
    [CS_OP_CHECK_CALL] = {"check_call", .pattern = COLLSHIM_OP_BARRIER},
    [CS_OP_COUNT_EXCHANGE] = {"count_exchange", .pattern = COLLSHIM_OP_ALL_GATHER},
};

const char *collshim_redop_name(collshim_redop redop) {
    static const char *const names[CS_REDOPS] = {"sum",  "avg", "product", "min",       "max",
                                                 "band", "bor", "bxor",    "premul_sum"};
    return NAME_IN(names, redop);
}

const char *collshim_backend_name(collshim_backend backend) {
    static const char *const names[] = {"auto", "mpi", "shm", "gloo", "local", "mock", "shm+gloo"};
    return NAME_IN(names, backend);
}

const char *collshim_status_name(collshim_status status) {
    static const char *const names[] = {
        "ok",      "argument",  "unsupported", "launch",    "mismatch", "timeout", "peer_lost",
        "aborted", "cancelled", "limit",       "no_memory", "forked",   "system",  "left_out"};
    return NAME_IN(names, status);
}

const char *collshim_dtype_name(collshim_dtype dtype) {
    return (unsigned)dtype < CS_DTYPES ? cs_types[dtype].name : NULL;
}

size_t collshim_dtype_size(collshim_dtype dtype) {
    return (unsigned)dtype < CS_DTYPES ? cs_types[dtype].size : 0;
}

const char *collshim_operation_name(collshim_operation operation) {
    return (unsigned)operation < CS_PUBLIC_OPERATIONS ? cs_operations[operation].name : NULL;
}

bool collshim_operation_reduces(collshim_operation operation) {
    return (unsigned)operation < CS_PUBLIC_OPERATIONS && cs_operations[operation].reduces;
}
