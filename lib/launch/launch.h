/* Works out how the process was started, and where its peers meet. */
#ifndef CS_LAUNCH_LAUNCH_H
#define CS_LAUNCH_LAUNCH_H

#include "lib/launch/launchers.h"
#include "lib/launch/settings.h"

#include <collshim/backend.h>

/* Of the MPI that the process has loaded. All zero if it has none. */
typedef struct cs_mpi_state {
    unsigned protocols; /* that it speaks */
    int rank;
    int size; /* 0 unless it is running */
} cs_mpi_state;

typedef struct cs_launch {
    const char *launcher; /* static */
    int rank;
    int size;              /* 0 if only MPI_Init can tell */
    bool mpi_job;          /* MPI is running with this size, or can start and should give it */
    bool mpi_spent;        /* another program has started MPI in this task */
    bool one_node;         /* the launcher says so */
    const cs_launcher *by; /* NULL unless the job is a launcher's */
} cs_launch;

/* A rank and size in `config` win over the launcher's. It is an MPI job only if the sizes agree. */
collshim_status cs_launch_discover(const collshim_config *config, const cs_settings *settings,
                                   cs_mpi_state mpi, cs_launch *launch);

/* The protocols by which an MPI could start in this process. */
unsigned cs_launch_protocols(void);

/* Whether such a job has a place to meet without MPI. */
bool cs_rendezvous_is_set(const cs_launch *launch, const cs_settings *settings);

/* Opens the built-in rendezvous of a job of several ranks, without MPI: over TCP or in a shared
 * folder. If the environment names neither, the error says what to change for this launcher. */
collshim_status cs_rendezvous_open(const cs_launch *launch, const cs_settings *settings,
                                   collshim_rendezvous *rendezvous);
void cs_rendezvous_close(collshim_rendezvous *rendezvous);

#endif
