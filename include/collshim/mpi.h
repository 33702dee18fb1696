/* MPI communicators in and out of collshim. The rules at the top of collshim.h apply. */
#ifndef COLLSHIM_MPI_H
#define COLLSHIM_MPI_H

#include <collshim.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* As collshim_init(), for the ranks of the intracommunicator `comm`, which all call it. The group
 * works on its own duplicate. Below MPI_THREAD_MULTIPLE, calls on it count as calls to MPI.
 * MPI_Finalize() closes the group; its handle must still be destroyed. A communicator of another
 * MPI than the one that the process runs is refused. */
collshim_status collshim_init_from_mpi_comm(const collshim_config *config, MPI_Comm comm,
                                            collshim_group **group);

/* A blocking collective that makes a new communicator with the group's ranks, in order. The caller
 * frees it with MPI_Comm_free(). COLLSHIM_ERROR_UNSUPPORTED if the group did not meet over MPI. */
collshim_status collshim_group_to_mpi_comm(collshim_group *group, MPI_Comm *comm);

#ifdef __cplusplus
}
#endif

#endif
