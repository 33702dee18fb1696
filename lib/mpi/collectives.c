/* MPI's own collectives, for the calls that it gets right. */
#include "base/error.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <stdlib.h>

typedef struct native_comm {
    MPI_Comm comm;
    int size;
    int room[]; /* counts and displacements of both sides */
} native_comm;

/* Open MPI saturates 8- and 16-bit sums in vector lanes, orders unsigned numbers as signed, treats
 * a NaN in MIN and MAX by rank and length, and has no 16-bit floats. Its complex products may use
 * FMA. So all of those are composed. */
static bool reduces_rightly(collshim_dtype dtype, collshim_redop redop) {
    const cs_type *type = &cs_types[dtype];
    bool wide_number = (type->kind == CS_INTEGER && type->size >= 4) || type->kind == CS_REAL;
    switch (redop) {
    case COLLSHIM_SUM:
        return wide_number || type->kind == CS_COMPLEX;
    case COLLSHIM_PRODUCT:
        return wide_number;
    case COLLSHIM_MIN:
    case COLLSHIM_MAX:
        return dtype == COLLSHIM_INT32 || dtype == COLLSHIM_INT64;
    case COLLSHIM_BAND:
    case COLLSHIM_BOR:
    case COLLSHIM_BXOR:
        return type->kind == CS_INTEGER;
    default:
        return false;
    }
}

const char *cs_mpi_offers(collshim_operation operation, collshim_dtype dtype,
                          collshim_redop redop) {
    /* No barrier: the agreement that comes before every call already is one. */
    static const char *const routines[CS_PUBLIC_OPERATIONS] = {
        [COLLSHIM_OP_ALL_REDUCE] = "MPI_Allreduce",
        [COLLSHIM_OP_REDUCE] = "MPI_Reduce",
        [COLLSHIM_OP_BROADCAST] = "MPI_Bcast",
        [COLLSHIM_OP_ALL_GATHER] = "MPI_Allgather",
        [COLLSHIM_OP_GATHER] = "MPI_Gather",
        [COLLSHIM_OP_SCATTER] = "MPI_Scatter",
        [COLLSHIM_OP_REDUCE_SCATTER] = "MPI_Reduce_scatter_block",
        [COLLSHIM_OP_ALL_TO_ALL] = "MPI_Alltoall"};
    return cs_operations[operation].reduces && !reduces_rightly(dtype, redop) ? NULL
                                                                              : routines[operation];
}

static MPI_Datatype type_of(collshim_dtype dtype) {
    switch (dtype) {
    case COLLSHIM_INT16:
    case COLLSHIM_UINT16:
        return MPI_UINT16_T;
    case COLLSHIM_INT32:
        return MPI_INT32_T;
    case COLLSHIM_UINT32:
        return MPI_UINT32_T;
    case COLLSHIM_INT64:
        return MPI_INT64_T;
    case COLLSHIM_UINT64:
        return MPI_UINT64_T;
    case COLLSHIM_FLOAT32:
        return MPI_FLOAT;
    case COLLSHIM_FLOAT64:
        return MPI_DOUBLE;
    case COLLSHIM_COMPLEX64:
        return MPI_C_FLOAT_COMPLEX;
    case COLLSHIM_COMPLEX128:
        return MPI_C_DOUBLE_COMPLEX;
    default:
        return MPI_UINT8_T;
    }
}

static MPI_Op op_of(collshim_redop redop) {
    MPI_Op ops[CS_REDOPS] = {
        [COLLSHIM_SUM] = MPI_SUM,  [COLLSHIM_PRODUCT] = MPI_PROD, [COLLSHIM_MIN] = MPI_MIN,
        [COLLSHIM_MAX] = MPI_MAX,  [COLLSHIM_BAND] = MPI_BAND,    [COLLSHIM_BOR] = MPI_BOR,
        [COLLSHIM_BXOR] = MPI_BXOR};
    return ops[redop];
}

/* Writes a count for each rank in `unit`s, and after those their displacements. */
static int *lay_out(const native_comm *ranks, const size_t *counts, size_t unit, int *room) {
    for (int rank = 0, offset = 0; rank < ranks->size; offset += room[rank++]) {
        room[rank] = (int)(counts[rank] * unit);
        room[ranks->size + rank] = offset;
    }
    return room;
}

static collshim_status reduce(native_comm *ranks, const collshim_native_call *call,
                              const void *send) {
    MPI_Datatype type = type_of(call->dtype);
    MPI_Op op = op_of(call->redop);
    int count = (int)call->count;
    switch (call->operation) {
    case COLLSHIM_OP_ALL_REDUCE:
        return CS_MPI(MPI_Allreduce, send, call->recv, count, type, op, ranks->comm);
    case COLLSHIM_OP_REDUCE:
        return CS_MPI(MPI_Reduce, send, call->recv, count, type, op, call->root, ranks->comm);
    default:
        return call->send_counts ? CS_MPI(MPI_Reduce_scatter, send, call->recv,
                                          lay_out(ranks, call->send_counts, 1, ranks->room), type,
                                          op, ranks->comm)
                                 : CS_MPI(MPI_Reduce_scatter_block, send, call->recv, count, type,
                                          op, ranks->comm);
    }
}

static collshim_status move_unevenly(native_comm *ranks, const collshim_native_call *call,
                                     const void *send) {
    size_t element = cs_types[call->dtype].size;
    int size = ranks->size;
    const int *in = lay_out(ranks, call->recv_counts, element, ranks->room);
    if (call->operation == COLLSHIM_OP_ALL_GATHER) {
        int rank;
        MPI_Comm_rank(ranks->comm, &rank);
        return CS_MPI(MPI_Allgatherv, send, in[rank], MPI_BYTE, call->recv, in, in + size, MPI_BYTE,
                      ranks->comm);
    }
    const int *out = lay_out(ranks, call->send_counts, element, ranks->room + 2 * (size_t)size);
    return CS_MPI(MPI_Alltoallv, send, out, out + size, MPI_BYTE, call->recv, in, in + size,
                  MPI_BYTE, ranks->comm);
}

static collshim_status run(void *context, const collshim_native_call *call) {
    native_comm *ranks = context;
    bool in_place = !call->send && call->operation != COLLSHIM_OP_SCATTER &&
                    call->operation != COLLSHIM_OP_ALL_TO_ALL;
    const void *send = in_place ? MPI_IN_PLACE : call->send;
    if (cs_operations[call->operation].reduces) {
        return reduce(ranks, call, send);
    }
    if (call->recv_counts) {
        return move_unevenly(ranks, call, send);
    }
    int bytes = (int)(call->count * cs_types[call->dtype].size);
    void *recv = call->recv;
    switch (call->operation) {
    case COLLSHIM_OP_BROADCAST:
        return CS_MPI(MPI_Bcast, recv, bytes, MPI_BYTE, call->root, ranks->comm);
    case COLLSHIM_OP_ALL_GATHER:
        return CS_MPI(MPI_Allgather, send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, ranks->comm);
    case COLLSHIM_OP_GATHER:
        return CS_MPI(MPI_Gather, send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, call->root,
                      ranks->comm);
    case COLLSHIM_OP_SCATTER:
        return CS_MPI(MPI_Scatter, send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, call->root,
                      ranks->comm);
    default:
        return CS_MPI(MPI_Alltoall, send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, ranks->comm);
    }
}

collshim_status cs_mpi_create_comm(const cs_mpi *mpi, const int *ranks, int count, int tag,
                                   MPI_Comm *comm) {
    MPI_Group all;
    MPI_Group members;
    CS_TRY(CS_MPI(MPI_Comm_group, mpi->parent, &all));
    collshim_status status = CS_MPI(MPI_Group_incl, all, count, ranks, &members);
    MPI_Group_free(&all);
    CS_TRY(status);
    status = CS_MPI(MPI_Comm_create_group, mpi->parent, members, tag, comm);
    MPI_Group_free(&members);
    return status;
}

static collshim_status open_comm(void *context, const int *ranks, int count, int tag,
                                 void **opened) {
    native_comm *made = malloc(sizeof *made + 4 * (size_t)count * sizeof(int));
    if (!made) {
        return cs_no_memory();
    }
    made->size = count;
    collshim_status status = cs_mpi_create_comm(context, ranks, count, tag, &made->comm);
    if (status != COLLSHIM_OK) {
        free(made);
        return status;
    }
    *opened = made;
    return CS_MPI(MPI_Comm_set_errhandler, made->comm, MPI_ERRORS_RETURN);
}

static void close_comm(void *context) {
    MPI_Comm_free(&((native_comm *)context)->comm);
    free(context);
}

void cs_mpi_add_collectives(collshim_transport *transport) {
    transport->offers = cs_mpi_offers;
    transport->team_open = open_comm;
    transport->team_run = run;
    transport->team_close = close_comm;
}
