/* The part of <mpi.h> that collshim uses, for the ABI that FOR_OPEN_MPI or FOR_MPICH names, or else
 * for the standard one. An ABI does not change, so code for it builds with no MPI installed. */
#ifndef MPI_ABI_MPI_H
#define MPI_ABI_MPI_H

#if defined(FOR_OPEN_MPI)
#include "mpi_abi/open_mpi.h"
#elif defined(FOR_MPICH)
#include "mpi_abi/mpich.h"
#else
#include "mpi_abi/standard.h"
#endif

#include "mpi_abi/routines.h"

#endif
