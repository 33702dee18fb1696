/* The contract that a backend fills in: a rendezvous to find peers, and a transport to move bytes.
 * Everything else is composed from these. Pass them in collshim_config; the structs are copied.
 *
 * A function here that fails returns collshim_set_error(...). None may throw or call the library
 * in any other way, except that `connect` may call collshim_choose_address(). */
#ifndef COLLSHIM_BACKEND_H
#define COLLSHIM_BACKEND_H

#include <collshim.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies `message` into the calling thread's collshim_last_error(), and returns `status`. */
collshim_status collshim_set_error(collshim_status status, const char *message);

/* Used only until collshim_init() returns, and only on its thread. */
typedef struct collshim_rendezvous {
    size_t struct_size;
    void *context;
    /* Gathers `bytes` from every rank into `all`, in rank order. Every rank calls it equally often
     * with equal sizes. After `timeout` seconds it fails, naming the absent ranks if it can. */
    collshim_status (*exchange)(void *context, const void *mine, void *all, size_t bytes,
                                double timeout);
} collshim_rendezvous;

/* A collective on dense buffers, for a transport that has its own. All ranks have agreed on it. */
typedef struct collshim_native_call {
    size_t struct_size;
    /* ALL_REDUCE, REDUCE, BROADCAST, ALL_GATHER, GATHER, SCATTER, REDUCE_SCATTER or ALL_TO_ALL */
    collshim_operation operation;
    collshim_dtype dtype;
    collshim_redop redop;
    int root;
    const void *send; /* NULL on all ranks for an ALL_REDUCE or ALL_GATHER in place */
    void *recv;       /* the buffer of a BROADCAST */
    size_t count;     /* per rank; no buffer exceeds INT_MAX bytes */
    /* One count per rank for a side whose parts are uneven, else NULL. Parts lie back to back. */
    const size_t *send_counts;
    const size_t *recv_counts;
} collshim_native_call;

/* Ranks are those of the world. Several threads may call at once, on different transfers.
 * COLLSHIM_ERROR_PEER_LOST means that the connection to a peer is gone, and any other error that
 * this rank has failed. */
typedef struct collshim_transport {
    size_t struct_size;
    void *context;
    int max_tag; /* at least 32767 */

    /* Called by all ranks or none: a job that fits in one node's shared memory never connects. */
    collshim_status (*connect)(void *context, int rank, int size,
                               const collshim_rendezvous *rendezvous, double timeout);
    /* The last call, made once if `connect` succeeded, after every transfer has been released. */
    void (*disconnect)(void *context);

    /* Start a transfer of one byte or more with another rank, without blocking. Messages from one
     * rank with one tag match receives in order. A message may be shorter than its receive, and is
     * never longer. One receive at a time has COLLSHIM_ANY_SOURCE as `peer`, on its own tag. */
    collshim_status (*send)(void *context, int peer, int tag, const void *buffer, size_t bytes,
                            void **transfer);
    collshim_status (*recv)(void *context, int peer, int tag, void *buffer, size_t bytes,
                            void **transfer);

    /* A transport that can be polled gives `test`. One that cannot gives `wait`, which the library
     * calls on threads of its own and which has no deadline, and `interrupt`, which another thread
     * calls, perhaps repeatedly, to make that `wait` return. */
    collshim_status (*test)(void *context, void *transfer, bool *done);
    collshim_status (*wait)(void *context, void *transfer);
    void (*interrupt)(void *context, void *transfer);

    /* Frees a transfer, abandoning it if it is incomplete. Returns whether its buffer is safe from
     * further use by the transport. The library never reuses one that is not. */
    bool (*release)(void *context, void *transfer);

    /* Optional, all four or none: the transport's own blocking collectives.
     * `offers` names the routine that gives the right result for such a call, or returns NULL.
     * `team_open` is called by all of `ranks` together, with a `tag` that is theirs alone. */
    const char *(*offers)(collshim_operation operation, collshim_dtype dtype, collshim_redop redop);
    collshim_status (*team_open)(void *context, const int *ranks, int count, int tag, void **team);
    collshim_status (*team_run)(void *team, const collshim_native_call *call);
    void (*team_close)(void *team);

    /* Optional: ends the whole job, when one of those collectives is stuck past its deadline. */
    void (*abort_job)(void *context);

    /* Optional: an interrupted `wait` returns COLLSHIM_ERROR_CANCELLED and leaves its transfer
     * under way, to be waited for again. Transfers then take turns on a fixed number of threads.
     * Otherwise the library adds threads when all that it has are stuck. Such a transport must also
     * take several receives from any source at a time, and touch no buffer after `disconnect`. */
    bool resumable;
} collshim_transport;

#define COLLSHIM_ADDRESS_BYTES 64

/* For the `connect` of a transport over IP, which passes on `size`, `rendezvous` and `timeout`.
 * Writes the numeric address that this rank should listen on into `address`, whose `capacity` is
 * COLLSHIM_ADDRESS_BYTES or more. `host` is the name or address at which this rank reached the
 * others, such as MASTER_ADDR; it may be NULL or empty. GLOO_SOCKET_IFNAME wins over it.
 * Called by all ranks, which try their networks over TCP. If none works, it fails on all. */
collshim_status collshim_choose_address(int size, const collshim_rendezvous *rendezvous,
                                        double timeout, const char *host, char *address,
                                        size_t capacity);

/* For dense host buffers that stand in for a device's memory. The library runs a call piece by
 * piece, so the copies from and to the device overlap it. Peers cannot tell, and need not do the
 * same. These run on whichever threads run the call, and the middle two on several at once. They
 * may be given any dense buffer of the call. An error fails the group. */
typedef struct collshim_staging {
    size_t struct_size;
    void *context; /* must last until the call completes */
    /* The call's turn has come, and every earlier one in its group has ended. */
    collshim_status (*begin)(void *context);
    /* Says, without blocking, whether these bytes may be read. The call's deadline covers the wait
     * for the first of them, and the others must then follow by themselves. */
    collshim_status (*test_input)(void *context, const void *data, size_t bytes, bool *arrived);
    /* These bytes will not change again. No byte is reported twice, and some may never be. */
    void (*output_is_final)(void *context, const void *data, size_t bytes);
    /* All output is final. Not called if the call fails. */
    collshim_status (*end)(void *context);
} collshim_staging;

/* Has the collectives that this thread starts from now on use `staging`, or with NULL none. It does
 * not apply to sends and receives. */
collshim_status collshim_set_staging(const collshim_staging *staging);

#ifdef __cplusplus
}
#endif

#endif
