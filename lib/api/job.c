#include "lib/api/job.h"

#include "fallback/gloo/gloo.h"
#include "lib/control/service.h"
#include "lib/launch/socket.h"
#include "lib/p2p/p2p.h"

#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, cs_job) jobs;
static cs_lifeline last_lifeline = {.socket = -1}; /* outlives its job, for the wait at exit */

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void in_child(void) {
    cs_process_generation++;
    cs_job *job;
    LIST_FOREACH (job, &jobs, link) {
        cs_lifeline_close(&job->control.lifeline);
        cs_socket_close(&job->control.status_socket);
    }
    cs_lifeline_close(&last_lifeline);
    drop_lock();
}

static void guard_forks(void) {
    pthread_atfork(take_lock, drop_lock, in_child);
}

cs_job *cs_job_new(void) {
    cs_job *job = malloc(sizeof *job);
    if (job) {
        *job = (cs_job){.node.segment = CS_NO_SEGMENT,
                        .generation = cs_process_generation,
                        .references = 1,
                        .control = {.settings = &job->settings,
                                    .node = &job->node,
                                    .lifeline = CS_NO_LIFELINE,
                                    .status_socket = -1,
                                    .lock = PTHREAD_MUTEX_INITIALIZER}};
        job->control.messages = cs_p2p_hooks(&job->streams);
        cs_workers_init(&job->workers);
        TAILQ_INIT(&job->control.hellos);
        TAILQ_INIT(&job->control.spurned);
    }
    return job;
}

void cs_job_remember(cs_job *job) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    take_lock();
    LIST_INSERT_HEAD(&jobs, job, link);
    drop_lock();
}

void cs_job_forget(cs_job *job) {
    take_lock();
    if (job->link.le_prev) {
        LIST_REMOVE(job, link);
        job->link.le_prev = NULL;
    }
    drop_lock();
}

cs_job *cs_job_any(bool only_mpi) {
    take_lock();
    cs_job *job = LIST_FIRST(&jobs);
    while (job && (job->generation != cs_process_generation || (only_mpi && !job->mpi))) {
        job = LIST_NEXT(job, link);
    }
    if (job) {
        atomic_fetch_add(&job->references, 1);
    }
    drop_lock();
    return job;
}

void cs_job_for_each(void (*visit)(cs_job *job, void *argument), void *argument) {
    take_lock();
    cs_job *job;
    LIST_FOREACH (job, &jobs, link) {
        if (job->generation == cs_process_generation) {
            visit(job, argument);
        }
    }
    drop_lock();
}

/* Under the lock, since the child of a fork closes them too. */
static void retire_sockets(cs_control *control) {
    cs_lifeline *lifeline = &control->lifeline;
    take_lock();
    cs_socket_close(&control->status_socket);
    if (cs_mpi_waits_at_exit() && last_lifeline.socket < 0 && !last_lifeline.caller_count) {
        last_lifeline = *lifeline;
        *lifeline = CS_NO_LIFELINE;
    }
    cs_lifeline_sign_off(lifeline);
    cs_lifeline_close(lifeline);
    drop_lock();
}

bool cs_job_peer_has_died(void) {
    take_lock();
    bool died = cs_lifeline_broke(&last_lifeline);
    if (died) {
        cs_log(CS_LOG_WARN, "rank %d was lost after it had left the job", last_lifeline.watched);
    }
    drop_lock();
    return died;
}

collshim_status cs_job_close(cs_job *job) {
    const cs_control *control = &job->control;
    if (control->funneled && !cs_mpi_may_call()) { /* left to MPI_Finalize */
        atomic_fetch_add(&job->references, !atomic_exchange(&job->orphaned, true));
        return COLLSHIM_OK;
    }
    collshim_status delivery;
    if (!cs_service_close(&job->control, &delivery)) {
        return COLLSHIM_OK;
    }
    cs_saved_error cause = cs_error_save();
    cs_workers_close(&job->workers);
    cs_pool_close(&job->terms.own_pool);
    if (control->transport) {
        job->transport.disconnect(job->transport.context);
    }
    /* Only a transport that is resumable promises to touch nothing afterwards. */
    cs_lost_scratch_free(control->lost_scratch, control->has_urgent_tag);
    if (job->libgloo) {
        cs_gloo_free(job->libgloo);
    }
    if (job->mpi) {
        cs_mpi_close(job->mpi, !control->tainted);
    }
    if (job->mpi && control->doubted_until > control->world_calls) {
        cs_mpi_note_trouble();
    }
    retire_sockets(&job->control);
    cs_job_forget(job);
    atomic_fetch_sub(&job->references, atomic_exchange(&job->orphaned, false));
    cs_error_restore(&cause);
    return delivery;
}

void cs_job_release(cs_job *job) {
    if (atomic_fetch_sub(&job->references, 1) == 1) {
        cs_node_close(&job->node); /* only now, since a late waiter may sleep on its bell */
        cs_streams_free(&job->streams);
        free(job->tuning);
        free(job);
    }
}
