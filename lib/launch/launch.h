/* Works out, from the environment alone, how the process was started and where its peers meet. */
#ifndef CS_LAUNCH_LAUNCH_H
#define CS_LAUNCH_LAUNCH_H

#include "lib/launch/settings.h"

#include <collshim/backend.h>

/* Says which launchers can start an MPI. */
typedef enum cs_mpi_family { CS_OPEN_MPI, CS_MPICH, CS_NO_MPI } cs_mpi_family;

typedef struct cs_launch {
    const char *launcher; /* static */
    int rank;
    int size;
    bool mpi_job; /* MPI_Init is safe, and should give this size */
} cs_launch;

/* A rank and size in `config` win over the launcher's. It is an MPI job only if the sizes agree. */
collshim_status cs_launch_discover(const collshim_config *config, const cs_settings *settings,
                                   cs_mpi_family family, cs_launch *launch);

/* The family that the innermost launcher can start, `preferred` if it can start both. */
cs_mpi_family cs_launcher_family(cs_mpi_family preferred, cs_launch *launch);

/* Whether the environment gives such a job a place to meet without MPI. */
bool cs_rendezvous_is_set(const cs_launch *launch, const cs_settings *settings);

/* Opens the built-in rendezvous of a job of several ranks, without MPI: over TCP or in a shared
 * folder. If the environment names neither, the error says what to change for this launcher. */
collshim_status cs_rendezvous_open(const cs_launch *launch, const cs_settings *settings,
                                   collshim_rendezvous *rendezvous);
void cs_rendezvous_close(collshim_rendezvous *rendezvous);

#endif
