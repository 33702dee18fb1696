/* The group behind each of the program's communicators. Making one takes as long as hundreds of
 * small calls, so only MPI_COMM_WORLD has one from the start. */
#ifndef PRELOAD_COMMUNICATORS_H
#define PRELOAD_COMMUNICATORS_H

#include "preload/plugin/datatypes.h"
#include "preload/plugin/report.h"
#include "preload/routines.h"

#include <sys/queue.h>

/* MPI lets one thread at a time make collective calls on a communicator, so this needs no lock. */
typedef struct communicator {
    MPI_Comm handle;
    int rank;
    int size;
    collshim_group *group;
    outcome why_no_group;
    size_t use; /* while it is LITTLE_USED; the same on all ranks */
    /* With a group. */
    bool spans_nodes;
    bool over_gloo;
    collshim_tensor *tensors; /* room for two for each rank */
    LIST_ENTRY(communicator) link;
} communicator;

/* Collective over MPI_COMM_WORLD. Returns NULL, or what went wrong. */
const char *open_communicators(void);

/* NULL for MPI_COMM_NULL, and whenever the communicators are not open. */
communicator *find_communicator(MPI_Comm handle);

/* Notes a call on one that is LITTLE_USED, and gives it a group once that will pay. That is
 * collective, so it happens only in a call in which `all_wait` anyway, unless the user asks. */
void note_use(communicator *comm, size_t bytes, bool all_wait);

/* As preload_plugin's `release`. */
int release_communicator(mpi_routine routine, void **words);

/* The last collective of MPI_COMM_WORLD. It raises any error, and returns whether all ranks came.
 */
bool close_communicators(void);

#endif
