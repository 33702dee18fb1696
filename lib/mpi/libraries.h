/* MPI libraries as the dynamic linker sees them. A handle is one of dlopen(). */
#ifndef CS_MPI_LIBRARIES_H
#define CS_MPI_LIBRARIES_H

#include <collshim.h>

typedef enum cs_mpi_abi {
    CS_ABI_OPEN_MPI,
    CS_ABI_MPICH,
    CS_ABI_STANDARD,
    CS_ABI_UNKNOWN
} cs_mpi_abi;

/* The most that any ABI's MPI_Get_library_version writes. */
enum { CS_MPI_VERSION_BYTES = 8192 };

/* The path of the MPI that is in the process, or NULL. It is "" if that is the program itself. Two
 * MPIs take each other's calls and handles, and crash far from the cause, so they are an error. */
collshim_status cs_mpi_in_process(const char **path);

cs_mpi_abi cs_mpi_abi_of(void *handle);

/* The first clause of its version, on one line. */
void cs_mpi_read_version(void *handle, char version[CS_MPI_VERSION_BYTES]);

#endif
