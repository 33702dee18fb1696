/* One rank of a job, under any launcher: worker [--own-mpi] SCENARIO...
 * With --own-mpi the program starts and finalizes MPI, as an MPI application does. */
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
        fputs("usage: worker [--own-mpi] SCENARIO...\n", stderr);
        return 2;
    }
    bool own_mpi = strcmp(argv[1], "--own-mpi") == 0;
    int level = 0;
    CHECK(!own_mpi || MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) == MPI_SUCCESS);

    scenarios_run(&(member){.init = init}, argv + 1 + own_mpi,
                  (const scenario *[]){fault_scenarios, mpi_scenarios, process_scenarios,
                                       size_scenarios, stack_scenarios, NULL});

    int finalized = 0;
    MPI_Finalized(&finalized);
    return own_mpi && !finalized ? MPI_Finalize() : 0;
}
