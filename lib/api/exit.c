#include "lib/api/exit.h"

#include "lib/api/closing.h"

#include <stdlib.h>

static atomic_int latest_rank;

/* Returns whether every job could be closed. */
static bool close_jobs(bool only_mpi, int exit_status, bool may_drain) {
    bool closed = true;
    for (cs_job *job; (job = cs_job_any(only_mpi)); cs_job_release(job)) {
        cs_group_leave_all(job, exit_status, may_drain);
        if (cs_job_close(job) != COLLSHIM_OK) {
            cs_log(CS_LOG_ERROR, "%s", collshim_last_error());
        }
        cs_control_lock(&job->control);
        closed &= job->control.state == CS_CLOSED;
        cs_control_unlock(&job->control);
        cs_job_forget(job);
    }
    return closed;
}

void cs_exit_leave_mpi(void) {
    CS_ENTER_LIBRARY();
    close_jobs(true, 0, true);
}

/* The buffers of pending calls may have gone with main()'s frame, so nothing is drained. */
static void at_exit(int status, void *unused) {
    (void)unused;
    if (cs_process_depth) { /* the peers find this rank lost, unless the launcher ends them first */
        cs_log(CS_LOG_WARN, "rank %d exits with status %d in the middle of a call",
               atomic_load(&latest_rank), status);
        return;
    }
    bool closed = close_jobs(false, status, false);
    cs_mpi_finish(closed && status == 0, cs_job_peer_has_died);
}

static void install_handler(void) {
    on_exit(at_exit, NULL);
}

void cs_exit_watch(int rank) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    atomic_store(&latest_rank, rank);
}
