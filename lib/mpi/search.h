/* Looks for an MPI that the launcher can start and that has a plug-in. */
#ifndef CS_MPI_SEARCH_H
#define CS_MPI_SEARCH_H

#include "base/error.h"
#include "base/plugins.h"
#include "lib/mpi/libraries.h"

typedef struct cs_mpi_choice {
    cs_mpi_library mpi;
    char plugin[CS_PLUGIN_PATH_BYTES];
    char reason[CS_MESSAGE_BYTES * 3 / 4]; /* for that MPI, or for none */
} cs_mpi_choice;

/* As in the names of the plug-ins. */
const char *cs_mpi_abi_name(cs_mpi_abi abi);

/* Opens the library, and finds its plug-in. Close it even if this fails. */
collshim_status cs_mpi_consider(const char *name, cs_mpi_choice *choice);

/* Leaves open the first that speaks one of `protocols`, if there is one. */
void cs_mpi_search(unsigned protocols, cs_mpi_choice *choice);

#endif
