/* As Darshan and its kind do, it needs to see the start. */
#include <mpi.h>
#include <stdio.h>

int MPI_Init(int *argc, char ***argv) {
    puts("profiler started;");
    return PMPI_Init(argc, argv);
}
