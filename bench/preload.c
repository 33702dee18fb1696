/* Times a plain MPI program's collectives under `collshim run --mpi`, in turns with the MPI
 * underneath, which the PMPI names reach. Build it with mpicc.
 *
 * usage: preload [ROUTINE... | dup | ping-pong] */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CALL(name, ...) (plain ? PMPI_##name : MPI_##name)(__VA_ARGS__)

enum { SMALLEST = 8, LARGEST = 8 << 20, TURNS = 11 };

typedef enum routine {
    ALLREDUCE,
    BCAST,
    ALLGATHER,
    REDUCE,
    GATHER,
    SCATTER,
    ALLTOALL,
    REDUCE_SCATTER_BLOCK,
    ALLGATHERV,
    ALLTOALLV,
    REDUCE_SCATTER,
    GATHERV,
    SCAN,
    BARRIER,
    DUP,
    PING_PONG,
    ROUTINES
} routine;

static const char *const names[ROUTINES] = {"Allreduce",
                                            "Bcast",
                                            "Allgather",
                                            "Reduce",
                                            "Gather",
                                            "Scatter",
                                            "Alltoall",
                                            "Reduce_scatter_block",
                                            "Allgatherv",
                                            "Alltoallv",
                                            "Reduce_scatter",
                                            "Gatherv",
                                            "Scan",
                                            "Barrier",
                                            "dup",
                                            "ping-pong"};

static int rank, size, *counts, *offsets;
static float *input, *output;

static void ping_pong(void) {
    for (int sender = 0; sender < 2 && rank < 2; sender++) {
        if (rank == sender) {
            MPI_Send(input, 2, MPI_FLOAT, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(output, 2, MPI_FLOAT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
}

static int use_once(bool plain) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    CALL(Allreduce, input, output, 2, MPI_FLOAT, MPI_SUM, copy);
    return MPI_Comm_free(&copy);
}

static int run(routine which, bool plain, int n, int root) {
    MPI_Datatype type = MPI_FLOAT;
    switch (which) {
    case ALLREDUCE:
        return CALL(Allreduce, input, output, n, type, MPI_SUM, WORLD);
    case BCAST:
        return CALL(Bcast, rank == root ? input : output, n, type, root, WORLD);
    case ALLGATHER:
        return CALL(Allgather, input, n, type, output, n, type, WORLD);
    case REDUCE:
        return CALL(Reduce, input, output, n, type, MPI_SUM, root, WORLD);
    case GATHER:
        return CALL(Gather, input, n, type, output, n, type, root, WORLD);
    case SCATTER:
        return CALL(Scatter, input, n, type, output, n, type, root, WORLD);
    case ALLTOALL:
        return CALL(Alltoall, input, n, type, output, n, type, WORLD);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, input, output, n, type, MPI_SUM, WORLD);
    case ALLGATHERV:
        return CALL(Allgatherv, input, n, type, output, counts, offsets, type, WORLD);
    case ALLTOALLV:
        return CALL(Alltoallv, input, counts, offsets, type, output, counts, offsets, type, WORLD);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, input, output, counts, type, MPI_SUM, WORLD);
    case GATHERV:
        return CALL(Gatherv, input, n, type, output, counts, offsets, type, root, WORLD);
    case SCAN:
        return CALL(Scan, input, output, n, type, MPI_SUM, WORLD);
    case BARRIER:
        return CALL(Barrier, WORLD);
    case DUP:
        return use_once(plain);
    default:
        ping_pong();
        return MPI_SUCCESS;
    }
}

static void rewrite_input(routine which, int n, int value) {
    bool has_parts = which == SCATTER || which == ALLTOALL || which == ALLTOALLV ||
                     which == REDUCE_SCATTER || which == REDUCE_SCATTER_BLOCK;
    memset(input, value % 64, sizeof *input * (size_t)n * (size_t)(has_parts ? size : 1));
}

/* Microseconds for a call on the slowest rank. The root moves, so that no rank can run ahead.
 * Rewriting the input is timed along with a small call, and kept apart from a large one. */
static double time_turn(routine which, bool plain, int n) {
    bool apart = n >= 2048;
    int calls = apart ? 4 + 2 * (1 << 17) / n : 400;
    double seconds = 0, start = 0;
    for (int call = 0; call < calls; call++) {
        rewrite_input(which, n, 1 + call % 63);
        if (apart || call == 0) {
            PMPI_Barrier(WORLD);
            start = MPI_Wtime();
        }
        run(which, plain, n, call % size);
        if (apart || call == calls - 1) {
            double took = MPI_Wtime() - start;
            PMPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, WORLD);
            seconds += took;
        }
    }
    return 1e6 * seconds / calls;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
    qsort(times, TURNS, sizeof *times, by_value);
    return times[TURNS / 2];
}

static void measure(routine which) {
    double logs = 0, worst = INFINITY;
    int sizes = 0, worst_bytes = 0;
    for (int bytes = SMALLEST; bytes <= (which >= BARRIER ? SMALLEST : LARGEST); bytes *= 2) {
        int n = bytes / (int)sizeof *input;
        for (int peer = 0; peer < size; peer++) {
            counts[peer] = n;
            offsets[peer] = peer * n;
        }
        double plain[TURNS], ours[TURNS];
        for (int turn = 0; turn < TURNS; turn++) {
            plain[turn] = time_turn(which, true, n);
            ours[turn] = time_turn(which, false, n);
        }
        double ratio = median(plain) / median(ours);
        logs += log(ratio);
        sizes++;
        worst_bytes = ratio < worst ? bytes : worst_bytes;
        worst = fmin(worst, ratio);
        if (rank == 0) {
            printf("%-20s %8d %10.2f %10.2f %6.2f\n", names[which], bytes, median(plain),
                   median(ours), ratio);
        }
    }
    if (rank == 0 && sizes > 1) {
        printf("# %s: %.2f on the mean, and %.2f at %d bytes\n", names[which], exp(logs / sizes),
               worst, worst_bytes);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    counts = calloc((size_t)size, sizeof *counts);
    offsets = calloc((size_t)size, sizeof *offsets);
    input = calloc((size_t)size, LARGEST);
    output = calloc((size_t)size, LARGEST);
    if (size < 2 || !counts || !offsets || !input || !output) {
        fputs("this needs two ranks or more, and 16 MiB in each for every rank\n", stderr);
        return MPI_Abort(WORLD, EXIT_FAILURE);
    }
    if (rank == 0) {
        printf("# %-18s %8s %10s %10s %6s\n", "routine", "bytes", "PMPI us", "MPI us", "ratio");
    }
    for (routine which = 0; which < ROUTINES; which++) {
        bool wanted = argc == 1;
        for (int word = 1; word < argc; word++) {
            wanted |= strcmp(argv[word], names[which]) == 0;
        }
        if (wanted) {
            measure(which);
        }
    }
    return MPI_Finalize();
}
