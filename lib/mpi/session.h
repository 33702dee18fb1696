/* MPI as the rest of the library sees it, with no mpi.h. */
#ifndef CS_MPI_SESSION_H
#define CS_MPI_SESSION_H

#include "lib/launch/launch.h"

/* A job's own communicators. */
typedef struct cs_mpi cs_mpi;

extern const cs_mpi_family cs_mpi_built_with;

/* These work with MPI not started. */
const char *cs_mpi_version(void);
bool cs_mpi_running(void);
const char *cs_mpi_offers(collshim_operation operation, collshim_dtype dtype, collshim_redop redop);

/* Starts MPI if nobody has. */
collshim_status cs_mpi_open_world(const cs_settings *settings, cs_mpi **mpi);

/* All ranks call it. Replaces `*mpi` unless each already has the `rank` that it asks for, which
 * is below the size. */
collshim_status cs_mpi_renumber(cs_mpi **mpi, int rank, const cs_settings *settings);

/* Without `clean`, messages may still be on their way, and the communicators are never freed: MPI
 * would hand those messages to the next communicator that it makes. */
void cs_mpi_close(cs_mpi *mpi, bool clean);

cs_launch cs_mpi_launch(const cs_mpi *mpi);
collshim_rendezvous cs_mpi_rendezvous(cs_mpi *mpi);
collshim_status cs_mpi_transport(cs_mpi *mpi, collshim_transport *transport);

/* Makes the exit's wait for the other ranks a short one. */
void cs_mpi_note_trouble(void);

/* At exit. If the library started MPI, waits for all ranks and finalizes it, provided that they
 * all end in good order. */
void cs_mpi_finish(bool in_good_order);

#endif
