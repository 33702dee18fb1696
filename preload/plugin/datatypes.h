/* MPI's datatypes and reductions, in collshim's terms. */
#ifndef PRELOAD_DATATYPES_H
#define PRELOAD_DATATYPES_H

#include "mpi_abi/mpi.h"
#include "mpi_abi/profiling.h"

#include <collshim.h>

typedef struct datatype {
    MPI_Datatype handle;
    size_t size;
    const struct predefined *predefined; /* NULL for the others */
} datatype;

typedef struct mpi_reduction {
    const char *name;
    bool is_served;
    bool is_logical; /* the operands must first become 0 or 1 */
    collshim_redop redop;
    collshim_dtype dtype; /* uint8 for a type that collshim lacks */
} mpi_reduction;

/* These fill in field by field: copying a struct that was just built stalls the processor. */
void read_datatype(MPI_Datatype handle, datatype *type);
void read_reduction(MPI_Op op, const datatype *type, mpi_reduction *reduction);

/* Whether an array of them lies in memory as it would be packed. Errors go to `comm`. */
bool is_dense(const datatype *type, MPI_Comm comm);

ptrdiff_t extent_of(const datatype *type);

#endif
