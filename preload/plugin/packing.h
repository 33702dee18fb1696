/* Dense copies of the sides that collshim cannot work on where they lie. */
#ifndef PRELOAD_PACKING_H
#define PRELOAD_PACKING_H

#include "preload/plugin/call.h"

/* Each moves all of a side's parts, which lie back to back in `packed`. */
bool pack(const mpi_side *side, char *packed, MPI_Comm comm);
bool unpack(const mpi_side *side, char *packed, MPI_Comm comm);

/* Copies a dense side of integers as zeros and ones. */
void copy_as_truths(const mpi_side *side, char *truths);

#endif
