/* Built once for each MPI ABI. It is not linked to an MPI: the library loads one before it. */
#include "lib/mpi/plugin/plugin.h"

#include "mpi_abi/mpi.h"

#ifdef FOR_MPICH
#define HANDLE integer
#else
#define HANDLE pointer
#endif

_Static_assert(MPI_MAX_ERROR_STRING <= CS_MPI_ERROR_BYTES, "an error's text must fit");

/* A place for MPI to write a handle to. */
static void *fresh(cs_mpi_handle *handle) {
    handle->pointer = NULL;
    return handle;
}

static int init_thread(void) {
    int level;
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
}

static int query_thread(cs_mpi_threads *threads) {
    int level = 0;
    int code = MPI_Query_thread(&level);
    *threads = level == MPI_THREAD_MULTIPLE     ? CS_MULTIPLE
               : level == MPI_THREAD_SERIALIZED ? CS_SERIALIZED
                                                : CS_FUNNELED;
    return code;
}

static int abort_world(int status) {
    return MPI_Abort(MPI_COMM_WORLD, status);
}

static int error_string(int code, char text[CS_MPI_ERROR_BYTES]) {
    int length;
    return MPI_Error_string(code, text, &length);
}

static void (*finalize_hook)(void);

static int before_finalize(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    finalize_hook();
    return 0;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF. */
static int hook_finalize(void (*hook)(void)) {
    finalize_hook = hook;
    int key;
    int code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL);
    code = code ? code : MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    return code ? code : MPI_Comm_free_keyval(&key);
}

static int largest_tag(int *tag) {
    const int *value;
    int known = 0;
    int code = MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &known);
    *tag = known ? *value : *tag;
    return code;
}

static int comm_rank(cs_mpi_handle comm, int *rank) {
    return MPI_Comm_rank(comm.HANDLE, rank);
}

static int comm_size(cs_mpi_handle comm, int *size) {
    return MPI_Comm_size(comm.HANDLE, size);
}

static int comm_test_inter(cs_mpi_handle comm, int *flag) {
    return MPI_Comm_test_inter(comm.HANDLE, flag);
}

static int comm_idup(cs_mpi_handle comm, cs_mpi_handle *copy, cs_mpi_handle *request) {
    return MPI_Comm_idup(comm.HANDLE, fresh(copy), fresh(request));
}

static int comm_split(cs_mpi_handle comm, int key, cs_mpi_handle *ordered) {
    return MPI_Comm_split(comm.HANDLE, 0, key, fresh(ordered));
}

static int comm_create_group(cs_mpi_handle comm, const int *ranks, int count, int tag,
                             cs_mpi_handle *made) {
    MPI_Group all;
    MPI_Group members;
    int code = MPI_Comm_group(comm.HANDLE, &all);
    if (!code) {
        code = MPI_Group_incl(all, count, ranks, &members);
        MPI_Group_free(&all);
    }
    if (!code) {
        code = MPI_Comm_create_group(comm.HANDLE, members, tag, fresh(made));
        MPI_Group_free(&members);
    }
    return code;
}

static int comm_set_errhandler(cs_mpi_handle comm, bool fatal) {
    return MPI_Comm_set_errhandler(comm.HANDLE, fatal ? MPI_ERRORS_ARE_FATAL : MPI_ERRORS_RETURN);
}

static int comm_free(cs_mpi_handle *comm) {
    return MPI_Comm_free((MPI_Comm *)comm);
}

static int isend(const void *buffer, int bytes, int peer, int tag, cs_mpi_handle comm,
                 cs_mpi_handle *request) {
    return MPI_Isend(buffer, bytes, MPI_BYTE, peer, tag, comm.HANDLE, fresh(request));
}

static int irecv(void *buffer, int bytes, int peer, int tag, cs_mpi_handle comm,
                 cs_mpi_handle *request) {
    int source = peer == COLLSHIM_ANY_SOURCE ? MPI_ANY_SOURCE : peer;
    return MPI_Irecv(buffer, bytes, MPI_BYTE, source, tag, comm.HANDLE, fresh(request));
}

static int iprobe(int tag, cs_mpi_handle comm, int *flag) {
    return MPI_Iprobe(MPI_ANY_SOURCE, tag, comm.HANDLE, flag, MPI_STATUS_IGNORE);
}

static int ibarrier(cs_mpi_handle comm, cs_mpi_handle *request) {
    return MPI_Ibarrier(comm.HANDLE, fresh(request));
}

static int iallgather(void *in_place, int bytes, cs_mpi_handle comm, cs_mpi_handle *request) {
    return MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, in_place, bytes, MPI_BYTE, comm.HANDLE,
                          fresh(request));
}

static int test(cs_mpi_handle *request, int *flag) {
    return MPI_Test((MPI_Request *)request, flag, MPI_STATUS_IGNORE);
}

static int cancel(cs_mpi_handle *request) {
    return MPI_Cancel((MPI_Request *)request);
}

static int request_free(cs_mpi_handle *request) {
    return MPI_Request_free((MPI_Request *)request);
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
    default:
        return MPI_UINT8_T;
    }
}

static MPI_Op op_of(collshim_redop redop) {
    MPI_Op ops[] = {
        [COLLSHIM_SUM] = MPI_SUM,  [COLLSHIM_PRODUCT] = MPI_PROD, [COLLSHIM_MIN] = MPI_MIN,
        [COLLSHIM_MAX] = MPI_MAX,  [COLLSHIM_BAND] = MPI_BAND,    [COLLSHIM_BOR] = MPI_BOR,
        [COLLSHIM_BXOR] = MPI_BXOR};
    return ops[redop];
}

#define RUN(name, ...) (*routine = #name, name(__VA_ARGS__, comm.HANDLE))

static int collective(const cs_mpi_collective *call, cs_mpi_handle comm, const char **routine) {
    const void *send = call->in_place ? MPI_IN_PLACE : call->send;
    void *recv = call->recv;
    int count = call->count;
    MPI_Datatype type = type_of(call->dtype);
    switch (call->operation) {
    case COLLSHIM_OP_ALL_REDUCE:
        return RUN(MPI_Allreduce, send, recv, count, type, op_of(call->redop));
    case COLLSHIM_OP_REDUCE:
        return RUN(MPI_Reduce, send, recv, count, type, op_of(call->redop), call->root);
    case COLLSHIM_OP_REDUCE_SCATTER:
        return call->send_counts
                   ? RUN(MPI_Reduce_scatter, send, recv, call->send_counts, type,
                         op_of(call->redop))
                   : RUN(MPI_Reduce_scatter_block, send, recv, count, type, op_of(call->redop));
    case COLLSHIM_OP_BROADCAST:
        return RUN(MPI_Bcast, recv, count, MPI_BYTE, call->root);
    case COLLSHIM_OP_ALL_GATHER:
        return call->recv_counts ? RUN(MPI_Allgatherv, send, count, MPI_BYTE, recv,
                                       call->recv_counts, call->recv_offsets, MPI_BYTE)
                                 : RUN(MPI_Allgather, send, count, MPI_BYTE, recv, count, MPI_BYTE);
    case COLLSHIM_OP_GATHER:
        return RUN(MPI_Gather, send, count, MPI_BYTE, recv, count, MPI_BYTE, call->root);
    case COLLSHIM_OP_SCATTER:
        return RUN(MPI_Scatter, send, count, MPI_BYTE, recv, count, MPI_BYTE, call->root);
    default:
        return call->recv_counts
                   ? RUN(MPI_Alltoallv, send, call->send_counts, call->send_offsets, MPI_BYTE, recv,
                         call->recv_counts, call->recv_offsets, MPI_BYTE)
                   : RUN(MPI_Alltoall, send, count, MPI_BYTE, recv, count, MPI_BYTE);
    }
}

/* An MPI given another's handle crashes or aborts, so the handle's form has to tell. */
static bool adopt(void *passed, bool readable, cs_mpi_handle *comm) {
#if defined(FOR_OPEN_MPI) /* its objects start with their class */
    comm->pointer = passed;
    return readable && *(void **)passed == *(void **)MPI_COMM_WORLD;
#elif defined(FOR_MPICH)
    const int kind_bits = 0x3c000000;
    *(MPI_Comm *)fresh(comm) = (int)(uintptr_t)passed;
    bool wide = (uintptr_t)passed >> 32;
    return !(wide && readable) && (comm->integer & kind_bits) == (MPI_COMM_WORLD & kind_bits);
#else
    comm->pointer = passed;
    return readable || passed == MPI_COMM_WORLD || passed == MPI_COMM_SELF ||
           passed == MPI_COMM_NULL;
#endif
}

const cs_mpi_plugin collshim_mpi_plugin = {
    .version = CS_MPI_PLUGIN_VERSION,
    .comm_world.HANDLE = MPI_COMM_WORLD,
    .comm_null.HANDLE = MPI_COMM_NULL,
    .request_null.HANDLE = MPI_REQUEST_NULL,
    .Init_thread = init_thread,
    .Initialized = MPI_Initialized,
    .Query_thread = query_thread,
    .Is_thread_main = MPI_Is_thread_main,
    .Finalize = MPI_Finalize,
    .Finalized = MPI_Finalized,
    .Abort = abort_world,
    .Error_string = error_string,
    .on_finalize = hook_finalize,
    .largest_tag = largest_tag,
    .Comm_rank = comm_rank,
    .Comm_size = comm_size,
    .Comm_test_inter = comm_test_inter,
    .Comm_idup = comm_idup,
    .Comm_split = comm_split,
    .Comm_create_group = comm_create_group,
    .Comm_set_errhandler = comm_set_errhandler,
    .Comm_free = comm_free,
    .Isend = isend,
    .Irecv = irecv,
    .Iprobe = iprobe,
    .Ibarrier = ibarrier,
    .Iallgather = iallgather,
    .Test = test,
    .Cancel = cancel,
    .Request_free = request_free,
    .collective = collective,
    .adopt = adopt,
    .comm_bytes = sizeof(MPI_Comm),
};
