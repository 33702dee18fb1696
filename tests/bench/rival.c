/* A plug-in of collshim-bench that links an MPI itself, as those in bench/peers do. */
#include "bench/bench.h"

#include <mpi.h>

static void run(const bench_call *call) {
    MPI_Allreduce(MPI_IN_PLACE, call->recv, (int)call->count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

const bench_contender bench_plugin = {.name = "rival", .needs_mpi = true, .run = run};
