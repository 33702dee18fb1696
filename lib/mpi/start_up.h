/* Waits for MPI's requests during start-up, when there is no control channel yet. */
#ifndef CS_MPI_START_UP_H
#define CS_MPI_START_UP_H

#include "lib/mpi/access.h"

typedef struct cs_mpi_limits {
    double warn_after;
    double timeout;
    bool all_came; /* so only the network can be to blame */
    /* If set, a communicator of the same ranks, on which those that are absent can be found. */
    cs_mpi_handle roll;
} cs_mpi_limits;

void cs_mpi_warn_once(cs_mpi_limits *limits, double waited);

/* If it fails, the request's buffers stay MPI's for good. */
collshim_status cs_mpi_await(cs_mpi_handle *request, cs_mpi_limits limits);

/* Writes `copy` only if it succeeds. */
collshim_status cs_mpi_duplicate(cs_mpi_handle comm, cs_mpi_limits limits, cs_mpi_handle *copy);

/* Makes the exit's wait for the other ranks a short one. */
void cs_mpi_note_trouble(void);
bool cs_mpi_had_trouble(void);

#endif
