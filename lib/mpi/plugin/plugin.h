/* What an MPI plug-in gives the library: MPI's routines, with handles that have one form under
 * every ABI. A plug-in only translates, and needs nothing from the library. */
#ifndef CS_MPI_PLUGIN_PLUGIN_H
#define CS_MPI_PLUGIN_PLUGIN_H

#include <collshim.h>

/* Goes up with each change to this file. */
enum { CS_MPI_PLUGIN_VERSION = 2 };

enum { CS_MPI_ERROR_BYTES = 1024 };

/* Who may call MPI. MPI_THREAD_SINGLE counts as funneled. */
typedef enum cs_mpi_threads { CS_FUNNELED = 1, CS_SERIALIZED, CS_MULTIPLE } cs_mpi_threads;

/* A communicator or a request. One that a plug-in has written can be compared by `pointer`. */
typedef union cs_mpi_handle {
    void *pointer;
    int integer;
} cs_mpi_handle;

/* Counts are in elements for a reduction, and otherwise in bytes. */
typedef struct cs_mpi_collective {
    collshim_operation operation; /* as in collshim_native_call */
    collshim_dtype dtype;
    collshim_redop redop;
    int root;
    bool in_place;
    const void *send;
    void *recv;
    int count;
    const int *send_counts; /* NULL if the parts are even */
    const int *send_offsets;
    const int *recv_counts;
    const int *recv_offsets;
} cs_mpi_collective;

/* A member that is named after a routine does what that does, and an int result is MPI's
 * code, which is 0 for success. Messages are bytes, and no status is kept. */
typedef struct cs_mpi_plugin {
    int version;
    cs_mpi_handle comm_world, comm_null, request_null;

    int (*Init_thread)(void); /* asks for MPI_THREAD_MULTIPLE */
    int (*Initialized)(int *flag);
    int (*Query_thread)(cs_mpi_threads *level);
    int (*Is_thread_main)(int *flag);
    int (*Finalize)(void);
    int (*Finalized)(int *flag);
    int (*Abort)(int status); /* of MPI_COMM_WORLD */
    int (*Error_string)(int code, char text[CS_MPI_ERROR_BYTES]);
    /* Has MPI_Finalize begin with `hook`, while MPI still works. */
    int (*on_finalize)(void (*hook)(void));
    /* Reads MPI_TAG_UB, and leaves `tag` as it is if there is none. */
    int (*largest_tag)(int *tag);

    int (*Comm_rank)(cs_mpi_handle comm, int *rank);
    int (*Comm_size)(cs_mpi_handle comm, int *size);
    int (*Comm_test_inter)(cs_mpi_handle comm, int *flag);
    int (*Comm_idup)(cs_mpi_handle comm, cs_mpi_handle *copy, cs_mpi_handle *request);
    int (*Comm_split)(cs_mpi_handle comm, int key, cs_mpi_handle *ordered);
    int (*Comm_create_group)(cs_mpi_handle comm, const int *ranks, int count, int tag,
                             cs_mpi_handle *made);
    int (*Comm_set_errhandler)(cs_mpi_handle comm, bool fatal);
    int (*Comm_free)(cs_mpi_handle *comm);

    /* A source may be COLLSHIM_ANY_SOURCE. */
    int (*Isend)(const void *buffer, int bytes, int peer, int tag, cs_mpi_handle comm,
                 cs_mpi_handle *request);
    int (*Irecv)(void *buffer, int bytes, int peer, int tag, cs_mpi_handle comm,
                 cs_mpi_handle *request);
    int (*Iprobe)(int tag, cs_mpi_handle comm, int *flag); /* from any source */
    int (*Ibarrier)(cs_mpi_handle comm, cs_mpi_handle *request);
    int (*Iallgather)(void *in_place, int bytes, cs_mpi_handle comm, cs_mpi_handle *request);
    int (*Test)(cs_mpi_handle *request, int *flag);
    int (*Cancel)(cs_mpi_handle *request);
    int (*Request_free)(cs_mpi_handle *request);

    /* Runs a blocking collective, and names the `routine`. */
    int (*collective)(const cs_mpi_collective *call, cs_mpi_handle comm, const char **routine);

    /* Takes a communicator as a program passed it, where `readable` says that it is the address of
     * memory. False if it cannot be one of this MPI's. */
    bool (*adopt)(void *passed, bool readable, cs_mpi_handle *comm);
    size_t comm_bytes; /* of an MPI_Comm, which starts its cs_mpi_handle */
} cs_mpi_plugin;

/* A plug-in's one symbol. */
#define CS_MPI_PLUGIN_SYMBOL "collshim_mpi_plugin"

#endif
