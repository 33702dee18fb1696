/* Shared by the files of this folder. */
#ifndef CS_MPI_INTERNAL_H
#define CS_MPI_INTERNAL_H

#include "lib/mpi/session.h"

struct cs_mpi {
    cs_mpi_handle messages;
    cs_mpi_handle
        parent; /* of groups' communicators, whose creation sends messages with tags of its own */
    int rank;
    int size;
    double warn_after;
};

/* Of a wait at start-up, in seconds. */
typedef struct cs_mpi_limits {
    double warn_after;
    double timeout;
} cs_mpi_limits;

/* Turns what an MPI routine returned into a status. */
collshim_status cs_mpi_check(int code, const char *routine);

#define CS_MPI(routine, ...) cs_mpi_check(cs_mpi_routines->routine(__VA_ARGS__), "MPI_" #routine)

/* Refuses a process in which MPI cannot be used. With `may_start`, starts it if need be. */
collshim_status cs_mpi_prepare(bool may_start, const cs_settings *settings);

/* Polls a request of start-up. If that fails, its buffers stay MPI's for good. */
collshim_status cs_mpi_await(cs_mpi_handle *request, cs_mpi_limits limits);

collshim_status cs_mpi_duplicate(cs_mpi_handle comm, cs_mpi_limits limits, cs_mpi_handle *copy);

collshim_status cs_mpi_open(cs_mpi_handle comm, const cs_settings *settings, cs_mpi **mpi);

void cs_mpi_add_collectives(collshim_transport *transport);

#endif
