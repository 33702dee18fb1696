/* MPI's own collectives, for the calls that it gets right. */
#include "base/error.h"
#include "base/tables.h"
#include "lib/mpi/internal.h"

#include <stdlib.h>

typedef struct native_comm {
    cs_mpi_handle comm;
    int rank;
    int size;
    int room[]; /* counts and displacements of both sides */
} native_comm;

/* Only integers give the same bits however MPI goes about it. Its floating-point results follow a
 * rank's rounding mode, the pieces that a buffer is cut into, and its choice of algorithm. Open MPI
 * also saturates 8- and 16-bit sums in vector lanes, and orders unsigned numbers as signed. */
static bool reduces_rightly(collshim_dtype dtype, collshim_redop redop) {
    const cs_type *type = &cs_types[dtype];
    switch (redop) {
    case COLLSHIM_SUM:
    case COLLSHIM_PRODUCT:
        return type->kind == CS_INTEGER && type->size >= 4;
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

/* Writes a count for each rank in `unit`s, and after those their displacements. */
static int *lay_out(const native_comm *ranks, const size_t *counts, size_t unit, int *room) {
    for (int rank = 0, offset = 0; rank < ranks->size; offset += room[rank++]) {
        room[rank] = (int)(counts[rank] * unit);
        room[ranks->size + rank] = offset;
    }
    return room;
}

static collshim_status run(void *context, const collshim_native_call *call) {
    native_comm *ranks = context;
    size_t unit = cs_operations[call->operation].reduces ? 1 : cs_types[call->dtype].size;
    cs_mpi_collective mpi = {.operation = call->operation,
                             .dtype = call->dtype,
                             .redop = call->redop,
                             .root = call->root,
                             .in_place = !call->send && call->operation != COLLSHIM_OP_SCATTER &&
                                         call->operation != COLLSHIM_OP_ALL_TO_ALL,
                             .send = call->send,
                             .recv = call->recv,
                             .count = (int)(call->count * unit)};
    if (call->send_counts) {
        mpi.send_counts = lay_out(ranks, call->send_counts, unit, ranks->room);
        mpi.send_offsets = mpi.send_counts + ranks->size;
    }
    if (call->recv_counts) {
        mpi.recv_counts =
            lay_out(ranks, call->recv_counts, unit, ranks->room + 2 * (size_t)ranks->size);
        mpi.recv_offsets = mpi.recv_counts + ranks->size;
        mpi.count = mpi.recv_counts[ranks->rank];
    }
    const char *routine;
    int code = cs_mpi_routines->collective(&mpi, ranks->comm, &routine);
    return cs_mpi_check(code, routine);
}

static collshim_status open_comm(void *context, const int *ranks, int count, int tag,
                                 void **opened) {
    native_comm *made = malloc(sizeof *made + 4 * (size_t)count * sizeof(int));
    if (!made) {
        return cs_no_memory();
    }
    made->size = count;
    collshim_status status = CS_MPI(Comm_create_group, ((const cs_mpi *)context)->parent, ranks,
                                    count, tag, &made->comm);
    if (status != COLLSHIM_OK) {
        free(made);
        return status;
    }
    *opened = made;
    cs_mpi_routines->Comm_rank(made->comm, &made->rank);
    return CS_MPI(Comm_set_errhandler, made->comm, false);
}

static void close_comm(void *context) {
    cs_mpi_routines->Comm_free(&((native_comm *)context)->comm);
    free(context);
}

void cs_mpi_add_collectives(collshim_transport *transport) {
    transport->offers = cs_mpi_offers;
    transport->team_open = open_comm;
    transport->team_run = run;
    transport->team_close = close_comm;
}
