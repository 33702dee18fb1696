#include "lib/process.h"

#include "lib/group.h"

#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, cs_job) jobs;
static atomic_int latest_rank; /* in the latest job; read without the lock */

static void take_lock(void) {
    cs_lock(&lock);
}

static void drop_lock(void) {
    cs_unlock(&lock);
}

static void in_child(void) {
    cs_process_generation++;
    drop_lock();
}

/* Returns, with a reference, a job of this process that is still open. */
static cs_job *next_job(bool only_mpi) {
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

/* Returns whether every job could be closed. */
static bool close_jobs(bool only_mpi, int exit_status, bool may_drain) {
    bool closed = true;
    for (cs_job *job; (job = next_job(only_mpi)); cs_job_release(job)) {
        cs_group_leave_all(job, exit_status, may_drain);
        cs_job_close(job);
        cs_job_lock(job);
        closed &= job->state == CS_CLOSED;
        cs_job_unlock(job);
        cs_process_forget(job);
    }
    return closed;
}

void cs_process_leave_mpi(void) {
    close_jobs(true, 0, true);
}

/* The buffers of pending calls may have gone with main()'s frame, so nothing is drained. */
static void at_exit(int status, void *unused) {
    (void)unused;
    if (cs_in_critical_section()) { /* the peers find this rank lost, unless the launcher ends them
                                       first */
        cs_log(CS_LOG_WARN, "rank %d exits with status %d in the middle of a call",
               atomic_load(&latest_rank), status);
        return;
    }
    bool closed = close_jobs(false, status, false);
    cs_mpi_finish(closed && status == 0);
}

static void install_handlers(void) {
    pthread_atfork(take_lock, drop_lock, in_child);
    on_exit(at_exit, NULL);
}

void cs_process_remember(cs_job *job) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    atomic_store(&latest_rank, job->rank);
    take_lock();
    LIST_INSERT_HEAD(&jobs, job, link);
    drop_lock();
}

void cs_process_forget(cs_job *job) {
    take_lock();
    if (job->link.le_prev) {
        LIST_REMOVE(job, link);
        job->link.le_prev = NULL;
    }
    drop_lock();
}

collshim_status cs_process_kernels(const char *name, const cs_kernel_set **kernels) {
    *kernels = cs_kernels_find(name);
    return *kernels
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_LAUNCH,
                          "COLLSHIM_KERNELS is %s, which this CPU cannot run. Use auto.", name);
}
