/* MPI's default error handler ends the job, so no call here needs a check. */
#include "bench/mpi/plugin.h"

#include "bench/support.h"
#include "mpi_abi/mpi.h"

#include <limits.h>

static MPI_Datatype type;
static MPI_Op reduction;

static const char *open_mpi(const bench_job *job) {
    (void)job;
    collshim_library_info library = {.struct_size = sizeof library};
    require(collshim_query_library(&library));
    return library.mpi_version;
}

/* MPI has no type for the narrow floats, so they are moved as integers and not reduced. */
static MPI_Datatype type_of(const bench_call *call) {
    MPI_Datatype byte = bench_reduces(call) ? MPI_DATATYPE_NULL : MPI_UINT8_T;
    MPI_Datatype half = bench_reduces(call) ? MPI_DATATYPE_NULL : MPI_UINT16_T;
    const MPI_Datatype types[] = {
        [COLLSHIM_BOOL] = MPI_C_BOOL,
        [COLLSHIM_INT8] = MPI_INT8_T,
        [COLLSHIM_UINT8] = MPI_UINT8_T,
        [COLLSHIM_INT16] = MPI_INT16_T,
        [COLLSHIM_UINT16] = MPI_UINT16_T,
        [COLLSHIM_INT32] = MPI_INT32_T,
        [COLLSHIM_UINT32] = MPI_UINT32_T,
        [COLLSHIM_INT64] = MPI_INT64_T,
        [COLLSHIM_UINT64] = MPI_UINT64_T,
        [COLLSHIM_FLOAT16] = half,
        [COLLSHIM_BFLOAT16] = half,
        [COLLSHIM_FLOAT32] = MPI_FLOAT,
        [COLLSHIM_FLOAT64] = MPI_DOUBLE,
        [COLLSHIM_COMPLEX64] = MPI_C_FLOAT_COMPLEX,
        [COLLSHIM_COMPLEX128] = MPI_C_DOUBLE_COMPLEX,
        [COLLSHIM_FLOAT8_E4M3] = byte,
        [COLLSHIM_FLOAT8_E5M2] = byte,
    };
    return types[call->dtype];
}

static MPI_Op reduction_of(const bench_call *call) {
    const bool logical = call->dtype == COLLSHIM_BOOL;
    switch (call->redop) {
    case COLLSHIM_SUM:
        return logical ? MPI_LOR : MPI_SUM;
    case COLLSHIM_PRODUCT:
        return logical ? MPI_LAND : MPI_PROD;
    case COLLSHIM_MIN:
        return logical ? MPI_LAND : MPI_MIN;
    case COLLSHIM_MAX:
        return logical ? MPI_LOR : MPI_MAX;
    case COLLSHIM_BAND:
        return logical ? MPI_LAND : MPI_BAND;
    case COLLSHIM_BOR:
        return logical ? MPI_LOR : MPI_BOR;
    case COLLSHIM_BXOR:
        return logical ? MPI_LXOR : MPI_BXOR;
    default:
        return MPI_OP_NULL;
    }
}

static bool prepare(const bench_call *call) {
    type = type_of(call);
    reduction = reduction_of(call);
    const bool sends_to_itself = call->operation->id == COLLSHIM_OP_SEND && call->job->size == 1;
    return type != MPI_DATATYPE_NULL && reduction != MPI_OP_NULL && call->bytes <= INT_MAX &&
           !sends_to_itself;
}

static void run_point_to_point(const bench_call *call) {
    const int rank = call->job->rank, size = call->job->size, count = (int)call->count;
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    if (call->operation->id == COLLSHIM_OP_RECV) {
        MPI_Sendrecv(call->send, count, type, next, 0, call->recv, count, type, previous, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank == call->root) {
        MPI_Send(call->send, count, type, next, 0, MPI_COMM_WORLD);
    } else if (previous == call->root) {
        MPI_Recv(call->recv, count, type, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void run(const bench_call *call) {
    void *recv = call->recv, *send = call->send == recv ? MPI_IN_PLACE : call->send;
    const int count = (int)call->count;
    switch (call->operation->id) {
    case COLLSHIM_OP_ALL_REDUCE:
        MPI_Allreduce(send, recv, count, type, reduction, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_REDUCE:
        MPI_Reduce(send, recv, count, type, reduction, call->root, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_BROADCAST:
        MPI_Bcast(recv, count, type, call->root, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_ALL_GATHER:
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
        MPI_Allgather(send, count, type, recv, count, type, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_GATHER:
        MPI_Gather(send, count, type, recv, count, type, call->root, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_SCATTER:
        MPI_Scatter(send, count, type, recv, count, type, call->root, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_REDUCE_SCATTER:
    case COLLSHIM_OP_REDUCE_SCATTER_TENSOR:
        MPI_Reduce_scatter_block(send, recv, count, type, reduction, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_ALL_TO_ALL:
    case COLLSHIM_OP_ALL_TO_ALL_SINGLE:
        MPI_Alltoall(send, count, type, recv, count, type, MPI_COMM_WORLD);
        break;
    case COLLSHIM_OP_BARRIER:
        MPI_Barrier(MPI_COMM_WORLD);
        break;
    default:
        run_point_to_point(call);
    }
}

/* The least that an all_reduce between two hosts must send: all of the bytes, each way. Pieces
 * under MPI's eager limit fill the link; a larger message's handshake waits behind the peer's. */
static void swap_across_link(const bench_call *call) {
    enum { PIECE_BYTES = 60 << 10, WINDOW = 32 };
    const int rank = call->job->rank, last = call->job->size - 1;
    for (size_t at = 0; at < call->bytes && (rank == 0 || rank == last);) {
        MPI_Request requests[2 * WINDOW];
        int posted = 0;
        for (; posted < 2 * WINDOW && at < call->bytes; at += PIECE_BYTES) {
            const int bytes =
                call->bytes - at < PIECE_BYTES ? (int)(call->bytes - at) : PIECE_BYTES;
            MPI_Irecv(call->recv + at, bytes, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD,
                      &requests[posted++]);
            MPI_Isend(call->send + at, bytes, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD,
                      &requests[posted++]);
        }
        MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
    }
}

static const bench_contender mpi_contender = {
    .name = "mpi",
    .needs_mpi = true,
    .open = open_mpi,
    .prepare = prepare,
    .run = run,
};

static const bench_contender link_contender = {
    .name = "link",
    .needs_mpi = true,
    .is_yardstick = true,
    .run = swap_across_link,
};

static int was_running;

static void start(void) {
    int provided;
    MPI_Initialized(&was_running);
    if (!was_running) {
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    }
}

static void barrier(void) {
    MPI_Barrier(MPI_COMM_WORLD);
}

static void finish(void) {
    if (!was_running) {
        MPI_Finalize();
    }
}

const bench_mpi bench_mpi_plugin = {start, barrier, finish, &mpi_contender, &link_contender};
