/* One rank of a job, under any launcher: worker [--own-mpi[=LEVEL]] SCENARIO...
 * With --own-mpi the program starts and finalizes MPI, as an MPI application does. LEVEL is
 * single, for a plain MPI_Init, or serialized. */
#include "tests/worker/worker.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

static collshim_status init(member *self, collshim_config config, collshim_group **world) {
    (void)self;
    return collshim_init(&config, world);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("usage: worker [--own-mpi[=LEVEL]] SCENARIO...\n", stderr);
        return 2;
    }
    bool own_mpi = strncmp(argv[1], "--own-mpi", strlen("--own-mpi")) == 0;
    if (own_mpi) {
        start_mpi(argv[1] + strlen("--own-mpi"));
    }

    scenarios_run(&(member){.init = init}, argv + 1 + own_mpi,
                  (const scenario *[]){fault_scenarios, mpi_scenarios, process_scenarios,
                                       size_scenarios, stack_scenarios, beside_mpi_scenarios,
                                       limit_scenarios, random_fault_scenarios, stop_scenarios,
                                       many_group_scenarios, stall_scenarios, survival_scenarios,
                                       NULL});

    int finalized = 0;
    MPI_Finalized(&finalized);
    return own_mpi && !finalized ? MPI_Finalize() : 0;
}
