/* A job is what one collshim_init() sets up, and all groups that descend from it share: the
 * transport, the node, the channel, and a service thread that answers while the program is busy. */
#ifndef CS_JOB_H
#define CS_JOB_H

#include "lib/calls/request.h"
#include "lib/channel/channel.h"
#include "lib/kernels/kernels.h"
#include "lib/mpi/session.h"
#include "lib/process.h"

typedef struct cs_job {
    /* Fixed once the job has started. */
    int rank;
    int size;
    cs_settings settings;
    const cs_kernel_set *kernels;
    size_t chunk;
    bool distance_matters; /* on every rank; see lib/shm/distance.h */
    const char *reason;    /* for the backend */
    cs_node node;
    cs_mpi *mpi; /* NULL unless the ranks met over MPI */
    void *libgloo;
    collshim_transport transport;
    bool connected;
    bool over_mpi; /* the transport is MPI's */
    size_t message_bytes;
    unsigned generation; /* of the process; see cs_process_generation */

    atomic_int references; /* one for each group */
    LIST_ENTRY(cs_job) link;

    pthread_mutex_t lock; /* guards the rest, and what groups say it guards */
    cs_channel channel;
    LIST_HEAD(, collshim_group) groups; /* those not yet left */
    int group_count;
    uint32_t next_handle;
    uint64_t next_id;  /* of a packet */
    cs_parcels hellos; /* for groups that this rank has yet to form */
    LIST_HEAD(, cs_roll_call) roll_calls;
    cs_requests streaming; /* sends that have been accepted */
    int unattended;        /* sends and receives that nobody waits for */
    bool tainted;          /* a group has failed, so stray messages may be about */
    /* A peer that may be dead or hung is not waited for at exit. The doubt lasts until the world's
     * collective of this number has succeeded. */
    uint64_t doubted_until;
    uint64_t world_calls; /* that succeeded; set when the world is left */
    enum { CS_OPEN, CS_CLOSING, CS_CLOSED } state;

    pthread_t service;
    bool serving;
    bool dozing;       /* the service thread is in a long sleep */
    cs_bell wake_call; /* ends that sleep */
} cs_job;

#define CS_FOR_GOOD UINT64_MAX

/* Makes the world. `mpi`, if given, decides its ranks, and is taken over whatever the result. */
collshim_status cs_job_start(const collshim_config *config, cs_mpi *mpi, collshim_group **world);

/* Once no group is left: says farewell, and lets go of threads, memory and connections. */
void cs_job_close(cs_job *job);

void cs_job_release(cs_job *job);

static inline bool cs_has_peers(const cs_job *job) {
    return job->size > 1 && job->settings.backend != COLLSHIM_BACKEND_MOCK;
}

/* Polls before a wait first yields: a few microseconds, or none if that would keep a peer off the
 * core. */
static inline unsigned cs_spins(const cs_job *job) {
    return job->node.crowded ? 0 : 256;
}

static inline void cs_job_lock(cs_job *job) {
    cs_lock(&job->lock);
}

static inline void cs_job_unlock(cs_job *job) {
    cs_unlock(&job->lock);
}

#endif
