/* What XLA takes for an MPI. jaxlib holds MPItrampoline, which loads the library that
 * MPITRAMPOLINE_LIB names and looks up MPIABI_ constants and routines in it. These are the ones
 * that XLA uses, over collshim; unused.txt has the rest. Handles are words. */
#include <collshim/backend.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_ERROR_STRING = 1024 };

/* XLA ignores what MPI_Comm_split returns, so one that failed tells in each call on it. */
typedef struct communicator {
    collshim_group *group;
    collshim_status failure;
    char message[MAX_ERROR_STRING];
    struct communicator *_Atomic next;
} communicator;

static communicator world; /* heads a list of all, which XLA keeps until the process ends */
static _Atomic int64_t collectives; /* that this process has made, in all its groups */
static atomic_int calls_open;

const int mpiabi_version_major = 2, mpiabi_version_minor = 10, mpiabi_version_patch = 0;
const int mpiwrapper_version_major = 2, mpiwrapper_version_minor = 10, mpiwrapper_version_patch = 0;

communicator *const MPIABI_COMM_WORLD = &world;
const int MPIABI_SUCCESS = COLLSHIM_OK;

const uintptr_t MPIABI_SUM = COLLSHIM_SUM, MPIABI_PROD = COLLSHIM_PRODUCT,
                MPIABI_MIN = COLLSHIM_MIN, MPIABI_MAX = COLLSHIM_MAX;
const uintptr_t MPIABI_BYTE = COLLSHIM_UINT8, MPIABI_INT8_T = COLLSHIM_INT8,
                MPIABI_UINT8_T = COLLSHIM_UINT8, MPIABI_INT16_T = COLLSHIM_INT16,
                MPIABI_UINT16_T = COLLSHIM_UINT16, MPIABI_INT32_T = COLLSHIM_INT32,
                MPIABI_UINT32_T = COLLSHIM_UINT32, MPIABI_INT64_T = COLLSHIM_INT64,
                MPIABI_UINT64_T = COLLSHIM_UINT64, MPIABI_FLOAT = COLLSHIM_FLOAT32,
                MPIABI_DOUBLE = COLLSHIM_FLOAT64, MPIABI_C_COMPLEX = COLLSHIM_COMPLEX64,
                MPIABI_C_DOUBLE_COMPLEX = COLLSHIM_COMPLEX128;

const uintptr_t unused_constant = 0;

void unused_routine(void) {
    fputs("collshim: this jaxlib calls a routine of MPI that collshim does not provide for it. Use "
          "a newer collshim, or an older JAX.\n",
          stderr);
    abort();
}

/* ---- For collshim.jax ---- */

/* Before XLA starts. The group stays the caller's. */
void collshim_xla_attach(collshim_group *group) {
    world.group = group;
}

void collshim_xla_abort(const char *reason) {
    for (communicator *comm = &world; comm; comm = comm->next) {
        collshim_group_abort(comm->group, reason);
    }
}

/* For a process in which XLA has nothing left to run. False if it is waiting in a call. */
bool collshim_xla_leave(void) {
    if (calls_open) {
        return false;
    }
    for (communicator *comm = world.next; comm; comm = comm->next) {
        collshim_group *group = comm->group;
        comm->group = NULL;
        collshim_group_destroy(group);
    }
    return true;
}

static collshim_status gather_bytes(void *group, const void *mine, void *all, size_t bytes,
                                    double timeout) {
    (void)timeout;
    return collshim_all_gather_into_tensor(group, mine, all, bytes, COLLSHIM_UINT8, NULL);
}

/* As collshim_choose_address(), among the attached group. */
collshim_status collshim_xla_choose_address(double timeout, char address[COLLSHIM_ADDRESS_BYTES]) {
    collshim_rendezvous peers = {sizeof peers, world.group, gather_bytes};
    return collshim_choose_address(collshim_group_size(world.group), &peers, timeout, NULL, address,
                                   COLLSHIM_ADDRESS_BYTES);
}

/* ---- Starting, and communicators ---- */

void mpiwrapper_export_fortran_constants_(void) {}

int MPIABI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    (void)argc, (void)argv;
    *provided = required;
    return COLLSHIM_OK;
}

int MPIABI_Finalize(void) {
    return COLLSHIM_OK;
}

/* XLA refuses to make a communicator on any other thread, and collshim does not mind. */
int MPIABI_Is_thread_main(int *flag) {
    *flag = true;
    return COLLSHIM_OK;
}

int MPIABI_Error_string(int code, char *text, int *length) {
    (void)code;
    snprintf(text, MAX_ERROR_STRING, "collshim: %s", collshim_last_error());
    *length = (int)strlen(text);
    return COLLSHIM_OK;
}

int MPIABI_Comm_rank(const communicator *comm, int *rank) {
    *rank = comm->group ? collshim_group_rank(comm->group) : 0;
    return COLLSHIM_OK;
}

int MPIABI_Comm_size(const communicator *comm, int *size) {
    *size = comm->group ? collshim_group_size(comm->group) : 1;
    return COLLSHIM_OK;
}

typedef struct wish {
    int64_t color;
    int64_t key;
    int64_t collectives;
} wish;

/* XLA splits only on the processes that lack their group. If those are not all, they would meet the
 * others' next split, and get groups that XLA did not mean. */
static collshim_status find_members(const wish *all, int size, int64_t color, int *ranks,
                                    int *count) {
    *count = 0;
    bool in_step = true;
    for (int rank = 0; rank < size; rank++) {
        ranks[rank] = -1;
    }
    for (int rank = 0; rank < size; rank++) {
        in_step &= all[rank].collectives == all[0].collectives && all[rank].key < size;
        if (in_step && all[rank].color == color) {
            ranks[all[rank].key] = rank;
            ++*count;
        }
    }
    for (int member = 0; member < *count; member++) {
        in_step &= ranks[member] >= 0;
    }
    return in_step ? COLLSHIM_OK
                   : collshim_set_error(COLLSHIM_ERROR_MISMATCH,
                                        "the processes came to it at different collectives");
}

static collshim_status split(int color, int key, collshim_group **group) {
    int size = collshim_group_size(world.group);
    wish mine = {color, key, collectives};
    wish *all = malloc((size_t)size * (sizeof *all + sizeof(int)));
    if (!all) {
        return collshim_set_error(COLLSHIM_ERROR_NO_MEMORY, "there is no memory");
    }
    int *ranks = (int *)(all + size);
    int count;
    collshim_stand_in_for("MPI_Comm_split");
    collshim_status status = gather_bytes(world.group, &mine, all, sizeof mine, 0);
    collshim_stand_in_for(NULL);
    status = status == COLLSHIM_OK ? find_members(all, size, color, ranks, &count) : status;
    status =
        status == COLLSHIM_OK ? collshim_group_create(world.group, ranks, count, 0, group) : status;
    free(all);
    return status;
}

int MPIABI_Comm_split(const communicator *parent, int color, int key, communicator **made) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static communicator no_memory = {.failure = COLLSHIM_ERROR_NO_MEMORY, "there is no memory"};
    (void)parent;
    communicator *comm = calloc(1, sizeof *comm);
    *made = comm ? comm : &no_memory;
    if (!comm) {
        return no_memory.failure;
    }
    pthread_mutex_lock(&lock);
    calls_open++;
    comm->failure = split(color, key, &comm->group);
    calls_open--;
    comm->next = world.next;
    world.next = comm;
    pthread_mutex_unlock(&lock);
    if (comm->failure != COLLSHIM_OK) {
        snprintf(comm->message, sizeof comm->message,
                 "XLA cannot make a group of devices, which takes every process, each after as "
                 "many collectives. Have all run the same programs, order the devices alike in all "
                 "meshes, and use each mesh axis once before any collective that only some "
                 "processes make. The cause: %.700s",
                 collshim_last_error());
    }
    return comm->failure;
}

int MPIABI_Comm_free(communicator **comm) {
    collshim_status status = collshim_group_destroy((*comm)->group);
    (*comm)->group = NULL;
    return status;
}

/* ---- Moving data ---- */

/* XLA casts its sizes to int. Those that wrap past zero are refused when they are compiled. */
static collshim_status begin_call(const communicator *comm, int count) {
    calls_open++;
    if (comm->failure != COLLSHIM_OK) {
        return collshim_set_error(comm->failure, comm->message);
    }
    return count >= 0 ? COLLSHIM_OK
                      : collshim_set_error(COLLSHIM_ERROR_LIMIT,
                                           "XLA counts in an int on this way, and this array has "
                                           "2^31 elements or bytes, or more. Cut it into pieces.");
}

static int end_call(collshim_status status) {
    calls_open--;
    return status;
}

#define CHECKED(comm, count, call) end_call(begin_call(comm, count) ?: (call))

/* XLA allocates a program's outputs anew for each run, and faulting them in by small pages takes
 * longer than the collective. NumPy gives the same advice for its arrays of this size. */
static void advise_huge_pages(void *output, int64_t count, uintptr_t dtype) {
    const size_t huge_page = 2 << 20;
    size_t bytes = count > 0 ? (size_t)count * collshim_dtype_size(dtype) : 0;
    if (bytes >= 2 * huge_page) {
        size_t skipped = -(uintptr_t)output % huge_page;
        madvise((char *)output + skipped, (bytes - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    }
}

int MPIABI_Allreduce(const void *send, void *recv, int count, uintptr_t dtype, uintptr_t redop,
                     const communicator *comm) {
    collectives++;
    advise_huge_pages(recv, count, dtype);
    return CHECKED(comm, count,
                   collshim_all_reduce(comm->group, send, recv, (size_t)count, dtype, redop, NULL));
}

int MPIABI_Allgather(const void *send, int count, uintptr_t dtype, void *recv, int same_count,
                     uintptr_t same_dtype, const communicator *comm) {
    (void)same_count, (void)same_dtype;
    collectives++;
    int size;
    MPIABI_Comm_size(comm, &size);
    advise_huge_pages(recv, (int64_t)count * size, dtype);
    return CHECKED(
        comm, count,
        collshim_all_gather_into_tensor(comm->group, send, recv, (size_t)count, dtype, NULL));
}

int MPIABI_Reduce_scatter(const void *send, void *recv, const int *equal_counts, uintptr_t dtype,
                          uintptr_t redop, const communicator *comm) {
    collectives++;
    advise_huge_pages(recv, *equal_counts, dtype);
    return CHECKED(comm, *equal_counts,
                   collshim_reduce_scatter_tensor(comm->group, send, recv, (size_t)*equal_counts,
                                                  dtype, redop, NULL));
}

int MPIABI_Isend(const void *data, int count, uintptr_t dtype, int peer, int tag,
                 const communicator *comm, collshim_request **request) {
    return CHECKED(comm, count,
                   collshim_send(comm->group, data, (size_t)count, dtype, peer, tag, request));
}

int MPIABI_Irecv(void *data, int count, uintptr_t dtype, int peer, int tag,
                 const communicator *comm, collshim_request **request) {
    advise_huge_pages(data, count, dtype);
    return CHECKED(
        comm, count,
        collshim_recv(comm->group, data, (size_t)count, dtype, peer, tag, NULL, request));
}

int MPIABI_Wait(collshim_request **request, void *ignored) {
    (void)ignored;
    calls_open++;
    int status = end_call(collshim_request_wait(*request, 0));
    collshim_request_destroy(*request);
    *request = NULL;
    return status;
}

/* XLA builds all_to_all from these. */
int MPIABI_Sendrecv(const void *send, int send_count, uintptr_t send_dtype, int destination,
                    int send_tag, void *recv, int recv_count, uintptr_t recv_dtype, int source,
                    int recv_tag, const communicator *comm, void *ignored) {
    collectives++;
    collshim_request *sending = NULL;
    int status = MPIABI_Isend(send, send_count, send_dtype, destination, send_tag, comm, &sending);
    if (status != COLLSHIM_OK) {
        return status;
    }
    advise_huge_pages(recv, recv_count, recv_dtype);
    status = CHECKED(comm, recv_count,
                     collshim_recv(comm->group, recv, (size_t)recv_count, recv_dtype, source,
                                   recv_tag, NULL, NULL));
    int sent = MPIABI_Wait(&sending, ignored);
    return status != COLLSHIM_OK ? status : sent;
}
