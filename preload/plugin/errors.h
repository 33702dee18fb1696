#ifndef PRELOAD_ERRORS_H
#define PRELOAD_ERRORS_H

#include "mpi_abi/mpi.h"

#include <stdbool.h>

/* Prints the message, and calls the communicator's error handler with a code that has as much of it
 * as MPI can hold. Returns that code, if the handler returns. */
int raise_error(MPI_Comm comm, const char *routine, const char *message);

bool has_raised_an_error(void);

#endif
