/* MPI libraries as the dynamic linker sees them. */
#ifndef CS_MPI_LIBRARIES_H
#define CS_MPI_LIBRARIES_H

#include "lib/launch/launch.h"

/* Says what an MPI's library may be called. */
typedef enum cs_mpi_family { CS_OPEN_MPI, CS_MPICH } cs_mpi_family;

typedef enum cs_mpi_abi {
    CS_ABI_OPEN_MPI,
    CS_ABI_MPICH,
    CS_ABI_STANDARD,
    CS_ABI_UNKNOWN
} cs_mpi_abi;

/* The most that any ABI's MPI_Get_library_version writes. */
enum { CS_MPI_VERSION_BYTES = 8192 };

typedef struct cs_mpi_library {
    void *handle;     /* of dlopen(); NULL if it is not open */
    const char *path; /* the linker's own, while it is open; "" for the program itself */
    cs_mpi_abi abi;
    cs_mpi_family family;
    unsigned protocols;                 /* that it speaks to a process manager */
    char version[CS_MPI_VERSION_BYTES]; /* its first clause, on one line */
} cs_mpi_library;

/* The path of the MPI that is in the process, or NULL. Two MPIs take each other's calls and
 * handles, and crash far from the cause, so they are an error. */
collshim_status cs_mpi_in_process(const char **path);

/* Opens it with its symbols kept private, and finds out what it is. */
collshim_status cs_mpi_library_open(const char *name, cs_mpi_library *mpi);
void cs_mpi_library_close(cs_mpi_library *mpi);

/* Before MPI_Init: sets what it needs to talk to a manager that serves only `protocols`. */
void cs_mpi_library_prepare(const cs_mpi_library *mpi, unsigned protocols);

/* Works for an unknown ABI too. */
bool cs_mpi_library_started(const cs_mpi_library *mpi);

#endif
