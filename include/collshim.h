/* collshim: collectives for CPU clusters.
 *
 * These rules hold for every call unless its own comment says otherwise.
 *
 * Errors     A call returns COLLSHIM_OK or a status that collshim_last_error() explains. A call
 *            refused for its own arguments sends nothing and leaves the group usable. A mismatch,
 *            a timeout, a lost peer or an abort fails the group: later calls return that error.
 * Sizes      Counts are in elements. Zero is valid everywhere, and its buffer may be NULL.
 * Structs    The caller sets `struct_size` to the size of each struct that it passes, in or out.
 * Requests   With a NULL `request` a call blocks. Otherwise it returns at once, progresses by
 *            itself, and stores a handle that the caller must pass to collshim_request_destroy().
 * Ownership  Buffers stay the caller's, and must be left alone until the call completes. Tensor
 *            descriptions, shapes, count lists and strings are copied, and may go when the call
 *            returns.
 * Overlap    `send` and `recv` may overlap. The in-place layouts named below cost nothing; any
 *            other overlap costs a temporary copy of `send`.
 * Order      All ranks of a group make the same collective calls in the same order. Strides,
 *            in-place use, and blocking or not may differ between ranks.
 * Threads    Any thread may make any call. A group's collectives run in the order issued.
 *            If the program starts MPI below MPI_THREAD_MULTIPLE, that level binds these calls
 *            too, and those that use MPI progress only during calls to the library.
 *            Handles do not survive fork(): the child gets COLLSHIM_ERROR_FORKED.
 */
#ifndef COLLSHIM_H
#define COLLSHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COLLSHIM_VERSION_MAJOR 0
#define COLLSHIM_VERSION_MINOR 2
#define COLLSHIM_VERSION_PATCH 0

/* Past a limit a call is refused at once with COLLSHIM_ERROR_LIMIT. */
#define COLLSHIM_MAX_GROUPS 4096   /* live groups that descend from one world, itself included */
#define COLLSHIM_MAX_PENDING 65536 /* incomplete collectives of a group; likewise its messages */
#define COLLSHIM_MAX_TENSORS 65536 /* tensors in one coalesced call */
#define COLLSHIM_MAX_DIMS 64       /* dimensions of one tensor */
#define COLLSHIM_MAX_SHRINK_RANKS 2048 /* of a group that is shrunk */

#define COLLSHIM_ANY_SOURCE (-1)

typedef struct collshim_group collshim_group;
typedef struct collshim_request collshim_request;

typedef enum collshim_status {
    COLLSHIM_OK = 0,
    COLLSHIM_ERROR_ARGUMENT = 1,    /* the caller's arguments */
    COLLSHIM_ERROR_UNSUPPORTED = 2, /* see collshim_query_capability() */
    COLLSHIM_ERROR_LAUNCH = 3,      /* the settings, or the way the job was started */
    COLLSHIM_ERROR_MISMATCH = 4,    /* ranks made different calls */
    COLLSHIM_ERROR_TIMEOUT = 5,
    COLLSHIM_ERROR_PEER_LOST = 6, /* a rank died, left, or cannot be reached */
    COLLSHIM_ERROR_ABORTED = 7,   /* by collshim_group_abort() on some rank */
    COLLSHIM_ERROR_CANCELLED = 8, /* a send or receive that group_destroy ended unmatched */
    COLLSHIM_ERROR_LIMIT = 9,
    COLLSHIM_ERROR_NO_MEMORY = 10,
    COLLSHIM_ERROR_FORKED = 11,
    COLLSHIM_ERROR_SYSTEM = 12,  /* the operating system, MPI or Gloo */
    COLLSHIM_ERROR_LEFT_OUT = 13 /* of a shrink: the others have gone on, or may */
} collshim_status;

typedef enum collshim_dtype {
    COLLSHIM_BOOL = 0, /* one byte; any value but 0 is true */
    COLLSHIM_INT8 = 1,
    COLLSHIM_UINT8 = 2,
    COLLSHIM_INT16 = 3,
    COLLSHIM_UINT16 = 4,
    COLLSHIM_INT32 = 5,
    COLLSHIM_UINT32 = 6,
    COLLSHIM_INT64 = 7,
    COLLSHIM_UINT64 = 8,
    COLLSHIM_FLOAT16 = 9,
    COLLSHIM_BFLOAT16 = 10,
    COLLSHIM_FLOAT32 = 11,
    COLLSHIM_FLOAT64 = 12,
    COLLSHIM_COMPLEX64 = 13,
    COLLSHIM_COMPLEX128 = 14,
    COLLSHIM_FLOAT8_E4M3 = 15, /* float8 is moved, not reduced */
    COLLSHIM_FLOAT8_E5M2 = 16
} collshim_dtype;

typedef enum collshim_redop {
    COLLSHIM_SUM = 0,
    COLLSHIM_AVG = 1,
    COLLSHIM_PRODUCT = 2,
    COLLSHIM_MIN = 3,
    COLLSHIM_MAX = 4,
    COLLSHIM_BAND = 5,
    COLLSHIM_BOR = 6,
    COLLSHIM_BXOR = 7,
    COLLSHIM_PREMUL_SUM = 8 /* the sum of factor * x; only in calls that take a `factor` */
} collshim_redop;

typedef enum collshim_operation {
    COLLSHIM_OP_ALL_REDUCE = 0,
    COLLSHIM_OP_REDUCE = 1,
    COLLSHIM_OP_BROADCAST = 2,
    COLLSHIM_OP_ALL_GATHER = 3,
    COLLSHIM_OP_ALL_GATHER_INTO_TENSOR = 4,
    COLLSHIM_OP_GATHER = 5,
    COLLSHIM_OP_SCATTER = 6,
    COLLSHIM_OP_REDUCE_SCATTER = 7,
    COLLSHIM_OP_REDUCE_SCATTER_TENSOR = 8,
    COLLSHIM_OP_ALL_TO_ALL = 9,
    COLLSHIM_OP_ALL_TO_ALL_SINGLE = 10,
    COLLSHIM_OP_BARRIER = 11,
    COLLSHIM_OP_SEND = 12,
    COLLSHIM_OP_RECV = 13
} collshim_operation;

typedef enum collshim_backend {
    COLLSHIM_BACKEND_AUTO = 0, /* shm inside a node, MPI or Gloo between nodes */
    COLLSHIM_BACKEND_MPI = 1,
    COLLSHIM_BACKEND_SHM = 2,
    COLLSHIM_BACKEND_GLOO = 3, /* libgloo, or the transport in collshim_config */
    COLLSHIM_BACKEND_LOCAL = 4,
    COLLSHIM_BACKEND_MOCK = 5,    /* acts as if every peer made the same call with the same data */
    COLLSHIM_BACKEND_SHM_GLOO = 6 /* as auto, but starts MPI only if the ranks cannot else meet */
} collshim_backend;

/* The calling thread's last error. The text lasts until that thread's next failing call. */
const char *collshim_last_error(void);

/* ---- Groups ---------------------------------------------------------------------------------- */

/* A field left zero takes its value from the environment, or else the default. */
typedef struct collshim_config {
    size_t struct_size;
    collshim_backend backend; /* COLLSHIM_BACKEND */
    int rank;                 /* read only when `size` is given */
    int size;
    double timeout;        /* seconds that a wait may last; COLLSHIM_TIMEOUT */
    double warn_after;     /* seconds before a stall is reported; COLLSHIM_WARN_AFTER */
    const char *trace_dir; /* folder for flight records; COLLSHIM_TRACE_DIR */
    /* A framework's own ways to find and reach peers, used where there is no MPI job in place of
     * the built-in rendezvous and libgloo. With a rendezvous, the shm and gloo backends start no
     * MPI. See collshim/backend.h. */
    const struct collshim_rendezvous *rendezvous;
    const struct collshim_transport *transport;
    /* The most threads that a large call may use, the caller's included; COLLSHIM_THREADS. */
    size_t threads;
    /* A framework's thread pool, used in place of the library's own. It calls `body(argument)` on
     * 1 to `threads` threads at once, and returns when all have. Only a thread that is blocked in a
     * call or a wait calls it. `pool` must last as long as the job. */
    void (*run_in_parallel)(void *pool, int threads, void (*body)(void *), void *argument);
    void *pool;
} collshim_config;

/* Finds the job's other ranks and makes the group of all of them. Every rank calls it. `config`
 * may be NULL. Starts MPI if the job needs it and nobody has. May be called again, for another
 * independent world. */
collshim_status collshim_init(const collshim_config *config, collshim_group **world);

/* Makes a group of `count` distinct ranks of `parent`; ranks[i] becomes rank i. Only the members
 * call it, all with the same list, and in the same order as their other calls to it. `timeout`
 * is the seconds that this call and the group's waits may last, or zero for the parent's. If a
 * member does not come, the parent fails. If one cannot make the group, all get its error, here or
 * in their first call on it, and the parent stays usable. The new group may outlive its parent. */
collshim_status collshim_group_create(collshim_group *parent, const int *ranks, int count,
                                      double timeout, collshim_group **group);

/* Finishes pending collectives and sends, cancels unmatched receives, tells the peers, and frees
 * the handle whatever it returns. It returns the error of a failed request, or a mismatch found
 * after a call that did not wait for its peers, unless an earlier call has returned it.
 * A world's last group waits until completed sends have arrived, and says if they may not have.
 * Peers need not call it at the same time. Other threads may be waiting in calls on the group, but
 * may not be starting one. NULL is ignored. Once it has waited a second for a collective, a peer's
 * wait for a call that this rank has not started fails the group. */
collshim_status collshim_group_destroy(collshim_group *group);

/* Promises that this rank will start no more calls on the group, and returns at once. Call it on
 * each of several groups before destroying the first, since a peer may be waiting in another. */
collshim_status collshim_group_begin_destroy(collshim_group *group);

/* Fails the group on every rank with COLLSHIM_ERROR_ABORTED, which releases the threads that wait
 * in it. `reason` may be NULL. The group must still be destroyed. */
collshim_status collshim_group_abort(collshim_group *group, const char *reason);

/* COLLSHIM_OK, or the error with which the group has failed. It sends nothing, and does not wait.
 */
collshim_status collshim_group_status(collshim_group *group);

/* A blocking collective that makes the group eager, for good. On one node, a rank that only sends
 * in a call of up to 4 KiB then returns without waiting: the root of a broadcast or scatter, and
 * the others in a gather or reduce. It may get 64 calls ahead, so a mismatch can show that many
 * calls late, or when the group is destroyed. */
collshim_status collshim_group_make_eager(collshim_group *group);

/* A blocking collective that gives the group another tuning than COLLSHIM_TUNING's: `text` is what
 * such a file would hold, or NULL for none. If it cannot run in this group, that is
 * COLLSHIM_ERROR_UNSUPPORTED on every rank. No other thread may use the group meanwhile. */
collshim_status collshim_group_set_tuning(collshim_group *group, const char *text);

/* Sets the seconds, above zero, that this rank's later waits in the group may last. */
collshim_status collshim_group_set_timeout(collshim_group *group, double timeout);

/* Makes the group's next collective #1 in messages, flight records and collshim_shrink_info. It is
 * for a framework that has made collectives of its own to set up. Every rank calls it at the same
 * place, with no collective pending. It sends nothing. */
collshim_status collshim_group_restart_numbering(collshim_group *group);

/* Writes this rank's flight record of the group into `folder`, which is made if it is missing.
 * NULL means the configured folder. `collshim trace` reads the records. */
collshim_status collshim_group_write_trace(collshim_group *group, const char *folder);

/* Each returns -1 for NULL. */
int collshim_group_rank(const collshim_group *group);
int collshim_group_size(const collshim_group *group);

/* ---- After a failure -------------------------------------------------------------------------
 * Both calls block, and leave the old group to be destroyed. */

typedef struct collshim_shrink_info {
    size_t struct_size;
    int lost_count;
    const int *lost; /* ranks of the old group, in order; lasts as long as the new group */
    /* The old group's collectives up to this number succeeded on every survivor, and on this one.
     * The first is 1. */
    uint64_t completed_on_all;
    uint64_t completed_here;
} collshim_shrink_info;

/* The members that call this agree on who is left, and get a group of those in their old order. It
 * fails `group` if that has not failed. A member is left out if it is dead, silent for 5 s, or has
 * not called within `timeout` seconds, or with zero about twice the group's timeout. Either, if
 * shorter, also shortens the 5 s. One that dies as the call ends may be counted in: the new group
 * then fails, and can be shrunk in turn. `info` may be NULL.
 *
 * COLLSHIM_ERROR_LEFT_OUT means that the others have gone on without this rank, or that it cannot
 * reach a majority of those that may be alive. With `allow_minority` it goes on in the second case,
 * and so may the other side of a cut network. A call that has failed may be made again. */
collshim_status collshim_group_shrink(collshim_group *group, double timeout, bool allow_minority,
                                      collshim_shrink_info *info, collshim_group **survivors);

/* As collshim_group_create(), for a program that knows who is left. It works whether or not
 * `parent` has failed, and does not fail it. Nothing keeps other ranks from going on too. */
collshim_status collshim_group_salvage(collshim_group *parent, const int *ranks, int count,
                                       double timeout, collshim_group **group);

/* ---- Requests -------------------------------------------------------------------------------- */

/* Blocks until the call completes, and returns its status; may be repeated. A `timeout` above
 * zero bounds this wait, in seconds, and fails the group when it runs out. With zero the group's
 * timeout applies. */
collshim_status collshim_request_wait(collshim_request *request, double timeout);

/* Waits for at most `seconds`, above zero. Once `*done` is true, returns the call's status. If the
 * time runs out, the call stays pending and the group usable. A collective keeps its deadline.
 * Unless it was given its own, `seconds` above the group's timeout puts that off by as much. */
collshim_status collshim_request_wait_for(collshim_request *request, double seconds, bool *done);

/* Gives a pending collective a deadline of its own, which holds whether or not anything waits for
 * it. 0 fixes it at the group's present timeout. */
collshim_status collshim_request_set_timeout(collshim_request *request, double timeout);

/* Does not wait for the call. Once `*done` is true, returns the call's status. On finding that a
 * peer is gone, it may take a few seconds to put the report together. */
collshim_status collshim_request_test(collshim_request *request, bool *done);

/* Has `callback` run once when the call completes, or now if it has. It may run on any thread,
 * the library's included, so it must not block or call the library. A wait may return before
 * it has run. One callback per request. This starts no deadline for a send or a receive. */
collshim_status collshim_request_on_completion(collshim_request *request,
                                               void (*callback)(void *argument), void *argument);

/* Frees the handle; a pending call goes on. A request may outlive its group. NULL is ignored. */
void collshim_request_destroy(collshim_request *request);

/* ---- Interruption ----------------------------------------------------------------------------
 * For Ctrl-C. The library handles no signal itself, and a signal handler may call neither. */

/* Has the process's first thread call `check` ten times a second, once a wait has lasted 0.2 s. If
 * it returns true, the wait ends as by collshim_interrupt(0), also in init and destroy; only a wait
 * inside MPI_Init does not. `check` must not call the library. NULL removes it. */
void collshim_set_interrupt_check(bool (*check)(void));

/* Aborts each group in which this process has a call pending, and has begun none for `seconds`.
 * The error on every rank says that this one was interrupted. */
void collshim_interrupt(double seconds);

/* ---- Collectives on dense buffers ------------------------------------------------------------ */

/* `send` and `recv` hold `count` elements. In place: recv == send. */
collshim_status collshim_all_reduce(collshim_group *group, const void *send, void *recv,
                                    size_t count, collshim_dtype dtype, collshim_redop redop,
                                    collshim_request **request);

/* As collshim_all_reduce(), but `recv` is used on `root` alone. */
collshim_status collshim_reduce(collshim_group *group, const void *send, void *recv, size_t count,
                                collshim_dtype dtype, collshim_redop redop, int root,
                                collshim_request **request);

/* `buffer` holds `count` elements: read on `root`, written elsewhere. */
collshim_status collshim_broadcast(collshim_group *group, void *buffer, size_t count,
                                   collshim_dtype dtype, int root, collshim_request **request);

/* `send` holds `count_per_rank` elements and `recv` that many for each rank, in rank order.
 * In place: `send` is this rank's part of `recv`. */
collshim_status collshim_all_gather_into_tensor(collshim_group *group, const void *send, void *recv,
                                                size_t count_per_rank, collshim_dtype dtype,
                                                collshim_request **request);

/* `send` holds `count_per_rank` elements for each rank, and `recv` gets this rank's reduced part.
 * In place: `recv` is this rank's part of `send`. */
collshim_status collshim_reduce_scatter_tensor(collshim_group *group, const void *send, void *recv,
                                               size_t count_per_rank, collshim_dtype dtype,
                                               collshim_redop redop, collshim_request **request);

/* `send` holds send_counts[r] elements for each rank r, back to back, and `recv` gets
 * recv_counts[r] from each. Both lists have one entry per rank, and neither may be NULL. */
collshim_status collshim_all_to_all_single(collshim_group *group, const void *send,
                                           const size_t *send_counts, void *recv,
                                           const size_t *recv_counts, collshim_dtype dtype,
                                           collshim_request **request);

collshim_status collshim_barrier(collshim_group *group, collshim_request **request);

/* A blocking barrier with its own `timeout` in seconds. Its error names the absent ranks. */
collshim_status collshim_monitored_barrier(collshim_group *group, double timeout);

/* ---- Tensors --------------------------------------------------------------------------------- */

/* A buffer and its layout. Elements are taken in row-major order, and only their number has to
 * match between ranks. A tensor that is written may not hold one element twice. Outputs that
 * overlap each other are written in the order of their list, and draw one warning. */
typedef struct collshim_tensor {
    size_t struct_size;
    void *data;             /* the element whose indices are all zero */
    size_t count;           /* with dims == 0: this many elements, back to back */
    int dims;               /* otherwise: the length of `shape` and `strides` */
    const int64_t *shape;   /* elements along each dimension */
    const int64_t *strides; /* in elements; may be negative */
    /* The allocation that must hold every element. With both zero, that is not checked. */
    size_t storage_offset; /* bytes from its start to `data` */
    size_t storage_bytes;
} collshim_tensor;

static inline collshim_tensor collshim_dense(const void *data, size_t count) {
    collshim_tensor tensor = {sizeof tensor, (void *)data, count, 0, NULL, NULL, 0, 0};
    return tensor;
}

/* With dims == 0 the tensor is a scalar. */
static inline collshim_tensor collshim_strided(const void *data, int dims, const int64_t *shape,
                                               const int64_t *strides) {
    collshim_tensor tensor = {sizeof tensor, (void *)data, 1, dims, shape, strides, 0, 0};
    return tensor;
}

/* Refuses or warns as a call would that reads `count` tensors, or writes them. It touches no
 * element, so it also serves for device memory that the caller will stage. */
collshim_status collshim_check_tensors(const collshim_tensor *tensors, size_t count,
                                       collshim_dtype dtype, bool written);

/* ---- Collectives on lists --------------------------------------------------------------------
 * A `_list` has one tensor per rank, and their counts may differ. In place: the single tensor is
 * this rank's entry in the list. `factor` is read for COLLSHIM_PREMUL_SUM alone; it is the same
 * on all ranks, and a whole number for integer types. */

collshim_status collshim_all_gather(collshim_group *group, const collshim_tensor *send,
                                    const collshim_tensor *recv_list, collshim_dtype dtype,
                                    collshim_request **request);

/* Every rank sends the same count. `recv_list` is used on `root` alone. */
collshim_status collshim_gather(collshim_group *group, const collshim_tensor *send,
                                const collshim_tensor *recv_list, collshim_dtype dtype, int root,
                                collshim_request **request);

/* Every rank receives the same count. `send_list` is used on `root` alone. */
collshim_status collshim_scatter(collshim_group *group, const collshim_tensor *send_list,
                                 const collshim_tensor *recv, collshim_dtype dtype, int root,
                                 collshim_request **request);

collshim_status collshim_reduce_scatter(collshim_group *group, const collshim_tensor *send_list,
                                        const collshim_tensor *recv, collshim_dtype dtype,
                                        collshim_redop redop, double factor,
                                        collshim_request **request);

collshim_status collshim_all_to_all(collshim_group *group, const collshim_tensor *send_list,
                                    const collshim_tensor *recv_list, collshim_dtype dtype,
                                    collshim_request **request);

/* ---- Strided and coalesced forms -------------------------------------------------------------
 * A `_coalesced` call does what its dense namesake does for each of `tensors` pairs send[i] and
 * recv[i], as one collective. With one pair it is the strided form, and matches the dense call
 * on another rank. */

collshim_status collshim_all_reduce_coalesced(collshim_group *group, const collshim_tensor *send,
                                              const collshim_tensor *recv, size_t tensors,
                                              collshim_dtype dtype, collshim_redop redop,
                                              double factor, collshim_request **request);

collshim_status collshim_reduce_coalesced(collshim_group *group, const collshim_tensor *send,
                                          const collshim_tensor *recv, size_t tensors,
                                          collshim_dtype dtype, collshim_redop redop, double factor,
                                          int root, collshim_request **request);

collshim_status collshim_broadcast_coalesced(collshim_group *group, const collshim_tensor *buffers,
                                             size_t tensors, collshim_dtype dtype, int root,
                                             collshim_request **request);

collshim_status collshim_all_gather_into_tensor_coalesced(collshim_group *group,
                                                          const collshim_tensor *send,
                                                          const collshim_tensor *recv,
                                                          size_t tensors, collshim_dtype dtype,
                                                          collshim_request **request);

collshim_status collshim_reduce_scatter_tensor_coalesced(
    collshim_group *group, const collshim_tensor *send, const collshim_tensor *recv, size_t tensors,
    collshim_dtype dtype, collshim_redop redop, double factor, collshim_request **request);

/* Each count list adds up to its tensor's count. A NULL list splits the tensor evenly. */
collshim_status collshim_all_to_all_single_strided(collshim_group *group,
                                                   const collshim_tensor *send,
                                                   const size_t *send_counts,
                                                   const collshim_tensor *recv,
                                                   const size_t *recv_counts, collshim_dtype dtype,
                                                   collshim_request **request);

/* ---- Point to point --------------------------------------------------------------------------
 * Messages between two ranks with one `tag` (zero or more) arrive in the order sent, apart from
 * the order of collectives. A send may wait for its receive, except to the rank itself. */

typedef struct collshim_message_info {
    size_t struct_size;
    int source;
    size_t count;
} collshim_message_info;

collshim_status collshim_send(collshim_group *group, const void *buffer, size_t count,
                              collshim_dtype dtype, int destination, int tag,
                              collshim_request **request);

/* `source` may be COLLSHIM_ANY_SOURCE. `info`, if given, is filled on completion, and the message
 * may then be shorter than `count`. Any other difference in count or type is a mismatch. Like
 * the buffer, `info` must last until the call completes. */
collshim_status collshim_recv(collshim_group *group, void *buffer, size_t count,
                              collshim_dtype dtype, int source, int tag,
                              collshim_message_info *info, collshim_request **request);

collshim_status collshim_send_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int destination, int tag,
                                      collshim_request **request);

collshim_status collshim_recv_strided(collshim_group *group, const collshim_tensor *buffer,
                                      collshim_dtype dtype, int source, int tag,
                                      collshim_message_info *info, collshim_request **request);

/* As collshim_recv_strided(), but a message of another type is taken as its bytes if it fills the
 * buffer, or if either type is uint8 and it ends on a whole element. */
collshim_status collshim_recv_any_type(collshim_group *group, const collshim_tensor *buffer,
                                       collshim_dtype dtype, int source, int tag,
                                       collshim_message_info *info, collshim_request **request);

/* ---- Standing in for MPI ---------------------------------------------------------------------
 * For a library that takes a program's calls to MPI, as libcollshim-pmpi.so does. */

/* Says that this thread is in the program's call of `routine`, such as "MPI_Bcast", or with NULL
 * that it no longer is. Messages and flight records give its collectives that name. It may use MPI
 * at any thread level, and its waits poll MPI without sleeping, as MPI's own do. The string must
 * last as long as the process. */
void collshim_stand_in_for(const char *routine);

/* A collective whose data the caller moves by other means. Ranks must agree on all but `context`.
 */
typedef struct collshim_outside_call {
    size_t struct_size;
    collshim_dtype dtype;
    size_t count;          /* or SIZE_MAX if the ranks have none in common */
    const char *reduction; /* its name, which must last as long as the process; or NULL */
    int root;              /* or -1 */
    /* BARRIER; or BROADCAST or GATHER, which in an eager group wait as a small one would, with rank
     * 0 for no root. */
    collshim_operation waits_as;
    /* Or, for a call that has been started: says, without blocking, whether it is over on this
     * rank. */
    bool (*test)(void *context);
    void *context;
} collshim_outside_call;

/* A blocking collective that compares such a call, and the routine that it stands in for, across
 * ranks. With `test` it waits for no rank, but polls until the call is over. A mismatch then shows
 * in a wait that it causes, or a later call. */
collshim_status collshim_check_call(collshim_group *group, const collshim_outside_call *call);

/* A hash that covers every collective of this rank that did not wait for all peers. Ranks that made
 * the same calls have the same one. Take it before destroying the group, to compare the last calls
 * later. No collective may be pending. It sends nothing. */
collshim_status collshim_group_signature(collshim_group *group, uint64_t *signature);

/* ---- Node-shared buffers --------------------------------------------------------------------- */

/* A blocking collective that gives each rank `bytes` (the same on all, above zero) of zeroed,
 * page-aligned memory, which the group's ranks on its node can read. When all of them pass parts
 * of it to one of the group's collectives, peers read it directly, unless a staging copy is faster.
 */
collshim_status collshim_buffer_create(collshim_group *group, size_t bytes, void **buffer);

/* Frees the memory on this rank, before or after its group is destroyed. NULL is ignored. */
collshim_status collshim_buffer_destroy(void *buffer);

/* ---- Queries ---------------------------------------------------------------------------------
 * Strings belong to the library and last as long as the process. Only those about a group need
 * a running job. */

typedef enum collshim_support {
    COLLSHIM_SUPPORT_NONE = 0,
    COLLSHIM_SUPPORT_FALLBACK = 1,
    COLLSHIM_SUPPORT_NATIVE = 2
} collshim_support;

typedef struct collshim_capability {
    size_t struct_size;
    collshim_support support;
    char detail[160]; /* what runs, what it is built from, or why it is unsupported */
} collshim_capability;

/* What the planner does with such a call. `redop` is read only if the operation reduces. */
collshim_status collshim_query_capability(collshim_backend backend, collshim_operation operation,
                                          collshim_dtype dtype, collshim_redop redop,
                                          collshim_capability *capability);

/* A collective in a job that need not be running, whose ranks are spread evenly over its nodes. */
typedef struct collshim_plan_query {
    size_t struct_size;
    collshim_backend backend; /* zero for COLLSHIM_BACKEND */
    int ranks;
    int nodes;
    collshim_operation operation;
    collshim_dtype dtype;
    collshim_redop redop;
    size_t bytes; /* in a rank's buffer; for a call with a part for each rank, in one part */
    /* Last-level caches that a node's ranks are bound to, in order, and threads of each rank. Zero
     * takes COLLSHIM_THREADS if it is a number, else what COLLSHIM_TUNING's file has, else 1. */
    int caches;
    int threads;
    /* A running group as this rank sees it, in place of the fields that describe a job; or NULL. */
    const collshim_group *group;
} collshim_plan_query;

/* What one level does. A node's phase in a plan across nodes is for one of the network's pieces. */
typedef struct collshim_plan_phase {
    size_t struct_size;
    const char *level;          /* "node" or "network" */
    const char *medium;         /* "shm", "mpi" or "gloo" */
    const char *algorithm;      /* as in COLLSHIM_ALGORITHM; NULL past the last phase */
    const char *routine;        /* MPI's own collective, whose cost is left out below; or NULL */
    collshim_operation pattern; /* the collective that this level runs */
    int members;                /* the node's ranks, or the nodes */
    size_t bytes;               /* of that collective, counted as in the query */
    size_t piece;               /* the bytes that it is cut into */
    /* Bounds for the busiest rank. On a node: steps, and bytes copied into shared memory. On the
     * network: messages, and bytes sent. */
    size_t steps;
    size_t moved;
    int lanes; /* equal shares of `bytes`, each on a thread of its own; `steps` are those of one */
    int rails; /* ranks of a node that each carry a share over the network */
    bool chosen; /* a named backend, COLLSHIM_ALGORITHM or a tuning has a say in this call */
} collshim_plan_phase;

/* The phases of the call's plan, numbered from zero in the order that they run. It follows this
 * machine's caches and the settings, and refuses what a job would. `auto` is taken to run over MPI,
 * unless COLLSHIM_MPI is none. */
collshim_status collshim_query_plan(const collshim_plan_query *query, int index,
                                    collshim_plan_phase *phase);

typedef struct collshim_algorithm_info {
    size_t struct_size;
    const char *name;  /* as in COLLSHIM_ALGORITHM; NULL past the last */
    const char *level; /* "node" or "network" */
} collshim_algorithm_info;

/* The algorithms of a collective, numbered from zero. Not all can run in every group. */
collshim_status collshim_query_algorithm(collshim_operation operation, int index,
                                         collshim_algorithm_info *info);

typedef struct collshim_group_info {
    size_t struct_size;
    collshim_backend backend; /* COLLSHIM_BACKEND_AUTO only if it works on two levels */
    const char *name;         /* "shm", "mpi", "shm+gloo", ... */
    const char *reason;       /* why that backend */
    int nodes;                /* sets of ranks that share memory; without shm, one per rank */
    int node;                 /* this rank's set */
    int node_size;
    size_t shared_bytes; /* shared memory per rank, for this group and its world's messages */
    double timeout;
    int threads; /* that a large call uses: the fewest that any rank of this node has */
    /* What this node's ranks are bound to. Ranks that are not bound count as one place together. */
    int packages;
    int caches;        /* of the last level */
    bool out_of_order; /* rank order leaves a package or a cache, and comes back to it */
    bool any_order;    /* the tuning allows sums in the order of the binding */
    bool eager;
} collshim_group_info;

collshim_status collshim_query_group(const collshim_group *group, collshim_group_info *info);

typedef struct collshim_launch_info {
    size_t struct_size;
    const char *launcher; /* "mpirun", "srun", "torchrun", "environment", "none", ... */
    int rank;
    int size;
    bool mpi_job; /* the ranks can meet through the MPI that the library has loaded */
} collshim_launch_info;

/* What collshim_init() would find in the environment, or its error. It may load MPI and ask the
 * launcher's process manager, but starts no job and no MPI. A size that only MPI_Init can tell is
 * an error here. */
collshim_status collshim_query_launch(collshim_launch_info *info);

typedef struct collshim_library_info {
    size_t struct_size;
    const char *version;
    const char *mpi_version; /* of the MPI that the `mpi` backend would use, or "none" */
    const char *kernels;     /* the set in use: "avx512", "avx2" or "portable" */
    bool has_libgloo;
    const char *mpi_path;   /* of that MPI's library, or "" */
    const char *mpi_abi;    /* "openmpi", "mpich", "standard" or "none" */
    const char *mpi_reason; /* how it was found, or what was tried */
    bool has_hwloc;         /* without it, a node counts as one package with one cache */
} collshim_library_info;

collshim_status collshim_query_library(collshim_library_info *info);

typedef struct collshim_setting_info {
    size_t struct_size;
    const char *name; /* of the environment variable */
    const char *choices;
    const char *default_value;
    const char *purpose;
} collshim_setting_info;

/* Settings are numbered from zero; past the last one this returns COLLSHIM_ERROR_ARGUMENT. */
collshim_status collshim_query_setting(int index, collshim_setting_info *info);

/* Lower-case names. Each enum counts up from zero, and the name past its end is NULL. */
const char *collshim_status_name(collshim_status status);
const char *collshim_dtype_name(collshim_dtype dtype);
const char *collshim_redop_name(collshim_redop redop);
const char *collshim_operation_name(collshim_operation operation);
const char *collshim_backend_name(collshim_backend backend);

/* Bytes in one element; 0 for an unknown type. */
size_t collshim_dtype_size(collshim_dtype dtype);

/* Whether the operation takes a collshim_redop. */
bool collshim_operation_reduces(collshim_operation operation);

#ifdef __cplusplus
}
#endif

#endif
