/* mpi4py calls the forms for large counts if it finds their names, as it always does under this
 * library. So they have to work on an MPI that lacks them. */
#ifndef PRELOAD_LARGE_COUNTS_H
#define PRELOAD_LARGE_COUNTS_H

#include "preload/plugin/call.h"

/* Turns the call into its plain form, or returns false. Free `*lists` once it is over. */
bool narrow_counts(mpi_call *call, int **lists);

#endif
