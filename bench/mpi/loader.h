#ifndef BENCH_MPI_LOADER_H
#define BENCH_MPI_LOADER_H

#include "bench/mpi/plugin.h"

/* The plug-in for the MPI that collshim_query_launch() has loaded. Only for an MPI job. */
const bench_mpi *job_mpi(void);

#endif
