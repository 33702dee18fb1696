/* The start of a job: find the peers, meet them, and make the world. */
#ifndef CS_API_INIT_H
#define CS_API_INIT_H

#include "lib/api/job.h"

typedef struct cs_passed_comm {
    void *handle; /* as the program passed it */
} cs_passed_comm;

/* Makes the world. `comm`, if given, decides its ranks. */
collshim_status cs_job_start(const collshim_config *config, const cs_passed_comm *comm,
                             collshim_group **world);

/* Gives the job MPI's world, and starts MPI if nobody has. `size` is the one expected, or 0. */
collshim_status cs_job_open_mpi(cs_job *job, int size);

#endif
