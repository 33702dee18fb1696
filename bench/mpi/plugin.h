/* All that the benchmark asks of MPI. It is built for each ABI, so that the program links none. */
#ifndef BENCH_MPI_PLUGIN_H
#define BENCH_MPI_PLUGIN_H

#include "bench/bench.h"

typedef struct bench_mpi {
    void (*start)(void); /* unless collshim has */
    void (*barrier)(void);
    void (*finish)(void);
    const bench_contender *native; /* MPI's own blocking call */
    const bench_contender *link;   /* the first and the last rank swap the bytes */
} bench_mpi;

#define BENCH_MPI_SYMBOL "bench_mpi_plugin"
extern const bench_mpi bench_mpi_plugin;

#endif
