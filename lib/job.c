/* The end of a job. */
#include "lib/job.h"

#include "config.h"
#include "fallback/gloo/gloo.h"
#include "lib/process.h"
#include "lib/service.h"

#include <stdlib.h>

/* How long peers may stay silent before a rank stops waiting for their farewell. */
static const double PATIENCE = 5;
static const double PATIENCE_AFTER_FAILURE = 0.5;

static bool all_departed(const cs_job *job) {
    for (int peer = 0; peer < job->size; peer++) {
        if (peer != job->rank && job->channel.endpoints[peer].presence == CS_PRESENT) {
            return false;
        }
    }
    return !cs_channel_busy(&job->channel);
}

/* A peer's service thread answers a farewell with its own. That proves that all this rank sent has
 * arrived, which closing a connection would otherwise put at risk. */
static void say_farewell(cs_job *job) {
    for (int peer = 0; peer < job->size; peer++) {
        if (peer != job->rank) {
            cs_packet farewell = {.kind = CS_FAREWELL, .value = job->tainted};
            cs_channel_post(&job->channel, peer, &farewell, NULL, 0);
        }
    }
    for (cs_wait wait = {0}; !all_departed(job);) {
        double silence = cs_service_poll(job, &wait);
        if (job->channel.moved) {
            wait = (cs_wait){0};
        } else if (silence > (job->tainted ? PATIENCE_AFTER_FAILURE : PATIENCE)) {
            job->tainted = true;
            job->doubted_until = CS_FOR_GOOD;
            return;
        }
    }
}

void cs_job_close(cs_job *job) {
    cs_job_lock(job);
    bool mine_to_close = job->state == CS_OPEN && LIST_EMPTY(&job->groups);
    if (mine_to_close) {
        job->state = CS_CLOSING;
        if (job->serving) {
            say_farewell(job);
        }
    }
    cs_job_unlock(job);
    if (!mine_to_close) {
        return;
    }
    cs_service_stop(job);
    cs_job_lock(job);
    job->state = CS_CLOSED;
    cs_job_unlock(job);

    cs_channel_close(&job->channel);
    cs_parcels_free(&job->hellos);
    if (job->connected) {
        job->transport.disconnect(job->transport.context);
    }
#ifdef HAVE_LIBGLOO
    if (job->libgloo) {
        cs_gloo_free(job->libgloo);
    }
#endif
    if (job->mpi) {
        cs_mpi_close(job->mpi, !job->tainted);
    }
    if (job->mpi && job->doubted_until > job->world_calls) {
        cs_mpi_note_trouble();
    }
    cs_process_forget(job);
}

void cs_job_release(cs_job *job) {
    if (atomic_fetch_sub(&job->references, 1) == 1) {
        cs_node_close(&job->node); /* only now, since a late waiter may sleep on its bell */
        free(job);
    }
}
