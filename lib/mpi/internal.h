/* Shared by the files of this folder. */
#ifndef CS_MPI_INTERNAL_H
#define CS_MPI_INTERNAL_H

#include "lib/mpi/session.h"

struct cs_mpi {
    cs_mpi_handle messages;
    cs_mpi_handle
        parent; /* of groups' communicators, whose creation sends messages with tags of its own */
    cs_mpi_handle roll; /* see cs_mpi_limits; the same for as much of start-up as can be */
    int rank;
    int size;
    double warn_after;
};

/* Refuses a process in which MPI cannot be used. With `may_start`, starts it if need be. */
collshim_status cs_mpi_prepare(bool may_start, const cs_settings *settings);

/* The library's own copy of MPI_COMM_WORLD. Zero unless it started MPI. */
cs_mpi_handle cs_mpi_spare_world(void);

collshim_status cs_mpi_open(cs_mpi_handle comm, const cs_settings *settings, cs_mpi **mpi);

void cs_mpi_add_collectives(collshim_transport *transport);

#endif
