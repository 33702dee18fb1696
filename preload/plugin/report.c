#include "preload/plugin/report.h"

#include "preload/plugin/call.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define CHECKED "checked, left to MPI: "
#define UNCHECKED "unchecked, left to MPI: "

static const char *const words[OUTCOMES] = {
    [SERVED] = "served",
    [NO_SUCH_CALL] = CHECKED "collshim has no such collective",
    [NO_SUCH_REDUCTION] = CHECKED "collshim has no such reduction for that type",
    [EMPTY] = CHECKED "there was no data",
    [MUST_NOT_WAIT] = CHECKED "collshim's senders would wait, and MPI's do not",
    [BETWEEN_NODES] = CHECKED "the ranks are on several nodes",
    [LARGE_AND_SCATTERED] = CHECKED "large, and of a datatype that needs packing",
    [GPU_MEMORY] = CHECKED "this MPI takes GPU memory",
    [ASKED_NOT_TO] = CHECKED "COLLSHIM_SERVE is none",
    [ONE_RANK] = UNCHECKED "the communicator has one rank",
    [LITTLE_USED] = UNCHECKED "the communicator had been used little so far",
    [INTERCOMMUNICATOR] = UNCHECKED "on an intercommunicator",
    [OTHER_JOB] = UNCHECKED "the communicator has ranks of another MPI_COMM_WORLD",
    [BEING_FREED] = UNCHECKED "the communicator was being freed",
    [NO_GROUP] = UNCHECKED "collshim could make no group for the communicator",
    [BAD_ARGUMENTS] = UNCHECKED "the arguments were not valid",
};

static _Atomic uint64_t calls[ROUTINES][OUTCOMES];
static _Atomic uint64_t nanoseconds;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void tally(routine_id id, outcome how, double began) {
    calls[id][how]++;
    nanoseconds += (uint64_t)(1e9 * (seconds_now() - began));
}

static void print_calls(FILE *out, int size) {
    uint64_t all[ROUTINES][OUTCOMES];
    PMPI_Allreduce((void *)calls, all, ROUTINES * OUTCOMES, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (out) {
        fprintf(out, "collshim: blocking collectives, summed over %d rank%s:\n", size,
                size == 1 ? "" : "s");
    }
    for (int id = 0; out && id < ROUTINES; id++) {
        for (int how = 0; how < OUTCOMES; how++) {
            if (all[id][how]) {
                fprintf(out, "  %-24s %10" PRIu64 "  %s\n", routine_names[id], all[id][how],
                        words[how]);
            }
        }
    }
}

/* The rank that comes last to each call is the one that spends least time in them. */
static void print_waits(FILE *out, int rank, int size, double mine) {
    double least, total;
    PMPI_Allreduce(&mine, &least, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    PMPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    int candidate = mine == least ? rank : size, latecomer;
    PMPI_Allreduce(&candidate, &latecomer, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    if (!out || size == 1) {
        return;
    }
    double others = (total - least) / (size - 1);
    if (others > 1.25 * least + 0.01) {
        fprintf(out,
                "collshim: rank %d kept the others waiting. It spent %.3f s in these calls and "
                "MPI_Finalize, and the others %.3f s on average.\n",
                latecomer, least, others);
    } else {
        fprintf(out,
                "collshim: no rank kept the others waiting. They spent %.3f s in these calls and "
                "MPI_Finalize on average.\n",
                total / size);
    }
}

void print_report(double ended) {
    double seconds = 1e-9 * (double)nanoseconds + seconds_now() - ended;
    int rank, size;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    FILE *out = rank == 0 ? stderr : NULL;
    print_calls(out, size);
    print_waits(out, rank, size, seconds);
}
