/* MPI as the rest of the library sees it. */
#ifndef CS_MPI_SESSION_H
#define CS_MPI_SESSION_H

#include "lib/mpi/start_up.h"

/* A job's own communicators. */
typedef struct cs_mpi cs_mpi;

/* These two work with no MPI loaded. The second holds for all the process's later waits. */
const char *cs_mpi_offers(collshim_operation operation, collshim_dtype dtype, collshim_redop redop);
void cs_mpi_drive_in_waits(void);

/* For a communicator as the program `passed` it. One of another MPI is refused. */
collshim_status cs_mpi_open_passed(void *passed, const cs_settings *settings, cs_mpi **mpi);

/* Makes a communicator for the program, and stores it at `comm`. Blocks until all `ranks` call. */
collshim_status cs_mpi_hand_out(const cs_mpi *mpi, const int *ranks, int count, int tag,
                                void *comm);

/* For the MPI that is loaded. Starts it if nobody has. */
collshim_status cs_mpi_open_world(const cs_settings *settings, cs_mpi **mpi);

/* All ranks call it. Replaces `*mpi` unless each already has the `rank` that it asks for, which
 * is below the size. */
collshim_status cs_mpi_renumber(cs_mpi **mpi, int rank, const cs_settings *settings);

/* Without `clean`, messages may still be on their way, and the communicators are never freed: MPI
 * would hand those messages to the next communicator that it makes. */
void cs_mpi_close(cs_mpi *mpi, bool clean);

cs_launch cs_mpi_launch(const cs_mpi *mpi);
collshim_rendezvous cs_mpi_rendezvous(cs_mpi *mpi);

/* All ranks call it. Finds out whether some rank's MPI runs below MPI_THREAD_MULTIPLE, and
 * fails if one is on a thread that may not call it. */
collshim_status cs_mpi_needs_funnel(cs_mpi *mpi, double timeout, bool *needs);

collshim_status cs_mpi_transport(cs_mpi *mpi, collshim_transport *transport);

/* At exit. If the library started MPI, waits for all ranks and finalizes it, provided that they
 * all end in good order. That wait asks `peer_has_died`. */
void cs_mpi_finish(bool in_good_order, bool (*peer_has_died)(void));

/* Whether the library started MPI. */
bool cs_mpi_waits_at_exit(void);

#endif
