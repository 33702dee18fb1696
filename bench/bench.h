/* What collshim-bench measures, and the interface of each implementation that it times. */
#ifndef BENCH_H
#define BENCH_H

#include <collshim.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef struct bench_job {
    collshim_group *group;
    int rank, size;
    bool has_mpi; /* MPI is running, and MPI_COMM_WORLD has the group's ranks */
} bench_job;

typedef enum bench_receivers { TO_ALL, TO_ROOT, TO_NEXT_AFTER_ROOT, TO_NONE } bench_receivers;

typedef struct bench_operation {
    const char *name;
    collshim_operation id; /* SEND is one message from the root; RECV is a shift round the ring */
    bool rooted;
    bool send_per_rank, recv_per_rank; /* the buffer has a part for each rank, not just one */
    bench_receivers receivers;
    int bus_trips; /* nccl-tests' busbw is algbw * bus_trips * (n - 1) / n; with 0 it is algbw */
} bench_operation;

/* One call, to be repeated. */
typedef struct bench_call {
    const bench_job *job;
    const bench_operation *operation;
    collshim_dtype dtype;
    collshim_redop redop;
    size_t count;      /* elements in one part */
    size_t part_bytes; /* and their size */
    size_t bytes;      /* of the larger buffer */
    char *send, *recv; /* equal if the call is in place */
    int root;
} bench_call;

/* collshim or a rival. A shared object can add one by defining `bench_plugin`. Every function is
 * called on all ranks, and ends the process if it fails. */
typedef struct bench_contender {
    const char *name;
    bool needs_mpi;
    bool on_float32;   /* works on the same bytes as float32, whatever the type under test */
    bool is_yardstick; /* does not carry out the operation, so it has no result to verify */
    const char *(*open)(const bench_job *job); /* returns its version; optional */
    bool (*prepare)(const bench_call *call);   /* untimed; false if it lacks the call; optional */
    void (*run)(const bench_call *call);
    void (*close)(void); /* optional */
} bench_contender;

static inline bool bench_reduces(const bench_call *call) {
    return collshim_operation_reduces(call->operation->id);
}

#endif
