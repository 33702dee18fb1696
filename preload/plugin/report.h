/* What became of each call, for COLLSHIM_REPORT. */
#ifndef PRELOAD_REPORT_H
#define PRELOAD_REPORT_H

#include "preload/routines.h"

typedef enum outcome {
    SERVED,
    /* Compared across ranks, and then left to MPI. */
    NO_SUCH_CALL,
    NO_SUCH_REDUCTION,
    EMPTY,
    MUST_NOT_WAIT,
    BETWEEN_NODES,
    LARGE_AND_SCATTERED,
    GPU_MEMORY,
    ASKED_NOT_TO,
    /* Left to MPI unchecked. */
    ONE_RANK,
    LITTLE_USED,
    INTERCOMMUNICATOR,
    OTHER_JOB,
    BEING_FREED,
    NO_GROUP,
    BAD_ARGUMENTS,
    OUTCOMES
} outcome;

double seconds_now(void);

/* Notes a call that began at that time. */
void tally(routine_id id, outcome how, double began);

/* Collective over MPI_COMM_WORLD; rank 0 prints. This rank came to its end at `ended`. */
void print_report(double ended);

#endif
