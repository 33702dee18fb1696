/* Each argument is one rank's calls, with commas between them; the last serves for the other ranks.
 *
 *   RETURN=1  errors are returned, and printed      COPY=used or new  on such a copy of the world
 */
#include "support.h"

static double in[1 << 17], out[1 << 19];

static int call(const char *name, MPI_Comm comm) {
    const int ones[4] = {1, 1, 1, 1}, offsets[4] = {0, 1, 2, 3};
#define IS(word) (strcmp(name, word) == 0)
    return IS("barrier")     ? MPI_Barrier(comm)
           : IS("allreduce") ? MPI_Allreduce(in, out, 3, MPI_DOUBLE, MPI_SUM, comm)
           : IS("of_longs")  ? MPI_Allreduce(in, out, 3, MPI_LONG, MPI_SUM, comm)
           : IS("of_none")   ? MPI_Allreduce(in, out, 0, MPI_DOUBLE, MPI_SUM, comm)
           : IS("lor")       ? MPI_Allreduce(in, out, 3, MPI_LONG, MPI_LOR, comm)
           : IS("max")       ? MPI_Allreduce(in, out, 3, MPI_LONG, MPI_MAX, comm)
           : IS("minloc")    ? MPI_Allreduce(in, out, 1, MPI_2INT, MPI_MINLOC, comm)
           : IS("bcast0")    ? MPI_Bcast(in, 4, MPI_DOUBLE, 0, comm)
           : IS("bcast1")    ? MPI_Bcast(in, 4, MPI_DOUBLE, 1, comm)
           : IS("large")     ? MPI_Bcast(in, LENGTH(in), MPI_DOUBLE, 0, comm)
           : IS("reduce0")   ? MPI_Reduce(in, out, 3, MPI_DOUBLE, MPI_MAX, 0, comm)
           : IS("gatherv0")  ? MPI_Gatherv(in, 1, MPI_INT, out, ones, offsets, MPI_INT, 0, comm)
           : IS("scan")      ? MPI_Scan(in, out, 3, MPI_DOUBLE, MPI_SUM, comm)
           : IS("lopsided")  ? MPI_Allgather(in, 1, MPI_INT, out, 2, MPI_INT, comm)
                             : MPI_SUCCESS;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm = MPI_COMM_WORLD;
    if (getenv("RETURN")) {
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    }
    const char *copy = getenv("COPY");
    if (copy) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        comm = strcmp(copy, "used") == 0 ? well_used(comm) : comm;
    }
    char *calls = argv[rank + 1 < argc ? rank + 1 : argc - 1];
    for (char *name = strtok(calls, ","); name; name = strtok(NULL, ",")) {
        int code = strcmp(name, "free") == 0 ? MPI_Comm_free(&comm) : call(name, comm), length;
        if (code != MPI_SUCCESS) {
            char text[MPI_MAX_ERROR_STRING];
            MPI_Error_string(code, text, &length);
            /* MPICH unbuffers stdout, and printf() would then write the line in pieces. */
            dprintf(STDOUT_FILENO, "rank %d got from %s: %s\n", rank, name, text);
        }
    }
    return MPI_Finalize();
}
