/* A job is what one collshim_init() sets up, and all groups that descend from it share: the
 * transport, the node, and the control layer's channel and thread. */
#ifndef CS_API_JOB_H
#define CS_API_JOB_H

#include "lib/coll/forced.h"
#include "lib/coll/setup.h"
#include "lib/coll/tuning.h"
#include "lib/coll/workers.h"
#include "lib/launch/identity.h"
#include "lib/mpi/session.h"
#include "lib/p2p/messages.h"

typedef struct cs_job {
    /* Fixed once the job has started. */
    cs_settings settings;
    cs_forced forced;
    cs_tuning *tuning; /* NULL without COLLSHIM_TUNING */
    cs_engine_terms terms;
    const char *reason; /* for the backend */
    cs_node node;
    cs_mpi *mpi;        /* NULL unless the ranks met over MPI */
    bool mpi_may_carry; /* data, if the ranks met over it */
    bool mpi_on_demand; /* an MPI job of one rank, which sets `mpi` when it is first needed */
    cs_identity identity;
    void *libgloo;
    collshim_transport transport; /* connected if control.transport is set */
    bool over_mpi;                /* the transport is MPI's */
    unsigned generation;          /* of the process; see cs_process_generation */

    atomic_int references;   /* one for each group */
    LIST_ENTRY(cs_job) link; /* under the lock of the process's list */
    atomic_bool orphaned;    /* it holds a reference itself, until a thread that may can close it */
    cs_workers workers;
    cs_control control;
    cs_streams streams; /* under the control lock */
} cs_job;

/* With one reference. NULL if there is no memory. */
cs_job *cs_job_new(void);

/* Puts it in the process's list of jobs, until it is closed or forgotten. */
void cs_job_remember(cs_job *job);
void cs_job_forget(cs_job *job);

/* Returns, with a reference, a listed job that this process started; NULL if there is none. */
cs_job *cs_job_any(bool only_mpi);

/* Visits each listed job that this process started. `visit` may take the control lock. */
void cs_job_for_each(void (*visit)(cs_job *job, void *argument), void *argument);

/* Once no group is left: says farewell, and lets go of threads, memory and connections. An error
 * means that a message that was reported as sent may not have arrived. */
collshim_status cs_job_close(cs_job *job);

/* True once, if the process of a peer in a job that is closed has ended. */
bool cs_job_peer_has_died(void);

void cs_job_release(cs_job *job);

#endif
