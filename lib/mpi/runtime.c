/* Starts and ends MPI, in a process that others may also use it in. */
#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/try.h"
#include "lib/mpi/internal.h"
#include "lib/mpi/start_up.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

/* How long a rank whose job has had trouble waits at exit for the others. */
static const double PATIENCE_AFTER_TROUBLE = 2;

/* A launcher kills the others once a rank has ended badly, and they should first say why. */
static const double TIME_TO_REPORT = 0.4;

/* MPICH's launcher may report the status of the first rank to end, so that should be one that
 * failed. */
static const double HEAD_START = 0.5;

/* All ranks have just been in MPI_Init, so a longer wait means that they cannot reach each other.
 */
static const double LONGEST_FIRST_MESSAGE = 60;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cs_mpi_handle
    exit_comm; /* zero unless the library started MPI, and its ranks reach each other */

typedef struct alarm_clock {
    cs_mpi_limits limits;
    atomic_bool off;
    cs_bell bell;
} alarm_clock;

/* MPI_Init waits for all ranks, and nothing interrupts it. */
static void watch_start(void *argument) {
    alarm_clock *alarm = argument;
    for (cs_stopwatch watch = {0}; !atomic_load(&alarm->off);) {
        double waited = cs_stopwatch_read(&watch);
        if (waited > alarm->limits.timeout) {
            cs_log(CS_LOG_ERROR,
                   "init timed out after %g s in MPI_Init: not every rank of the job has called "
                   "it. MPI_Init cannot be taken back, so the job is being aborted.",
                   alarm->limits.timeout);
            _Exit(EXIT_FAILURE);
        }
        cs_mpi_warn_once(&alarm->limits, waited);
        cs_bell_arm(&alarm->bell);
        if (!atomic_load(&alarm->off)) {
            cs_bell_sleep(&alarm->bell, 0.1);
        }
    }
}

/* Open MPI 5 dies in MPI_Init unless /dev/shm has 16 MiB free for each rank's own segment. */
static void avoid_small_dev_shm(void) {
    const char *name = "Open MPI v";
    struct statvfs shm;
    if (!strncmp(cs_mpi_version(), name, strlen(name)) &&
        strtol(cs_mpi_version() + strlen(name), NULL, 10) >= 5 && !statvfs("/dev/shm", &shm) &&
        shm.f_blocks && shm.f_blocks * shm.f_frsize < 32 << 20) {
        const char *folder = getenv("PMIX_SERVER_TMPDIR");
        setenv("OMPI_MCA_btl_sm_backing_directory", folder ? folder : "/tmp", false);
    }
}

static collshim_status start(const cs_settings *settings) {
    avoid_small_dev_shm();
    /* A short timeout is meant for collectives; MPI needs seconds to start on a busy machine. */
    const double shortest = 10;
    alarm_clock alarm = {.limits = {.warn_after = settings->warn_after,
                                    .timeout = fmax(settings->timeout, shortest)}};
    pthread_t watcher;
    CS_TRY(cs_thread_start(&watcher, "collshim-init", watch_start, &alarm));
    collshim_status status = cs_mpi_check(cs_mpi_routines->Init_thread(), "MPI_Init_thread");
    atomic_store(&alarm.off, true);
    cs_bell_wake(&alarm.bell);
    pthread_join(watcher, NULL);
    CS_TRY(status);
    CS_TRY(cs_mpi_attach());
    cs_mpi_limits limits = {settings->warn_after, fmin(alarm.limits.timeout, LONGEST_FIRST_MESSAGE),
                            .all_came = true};
    return cs_mpi_duplicate(cs_mpi_routines->comm_world, limits, &exit_comm);
}

collshim_status cs_mpi_prepare(bool may_start, const cs_settings *settings) {
    CS_TRY(cs_mpi_check_process());
    pthread_mutex_lock(&lock);
    collshim_status status = COLLSHIM_OK;
    if (cs_mpi_running()) {
        status = cs_mpi_attach();
    } else {
        status = may_start ? start(settings)
                           : cs_error(COLLSHIM_ERROR_ARGUMENT, "MPI has not been initialized");
    }
    pthread_mutex_unlock(&lock);
    return status;
}

cs_mpi_handle cs_mpi_spare_world(void) {
    return exit_comm;
}

bool cs_mpi_waits_at_exit(void) {
    return exit_comm.pointer;
}

/* Releases ranks that would otherwise wait for this one at their exit. */
static void tell_all_not_to_wait(void) {
    int size;
    cs_mpi_routines->Comm_size(exit_comm, &size);
    for (int peer = 0; peer < size; peer++) {
        cs_mpi_handle request;
        if (cs_mpi_routines->Isend(NULL, 0, peer, 0, exit_comm, &request) == 0) {
            cs_mpi_routines->Request_free(&request);
        }
    }
    int unused;
    for (cs_wait wait = {0}; cs_idle(&wait) < TIME_TO_REPORT;) {
        cs_mpi_routines->Iprobe(1, exit_comm, &unused);
    }
}

/* With no deadline while all is well: another rank may still be saving its results. */
static bool all_ranks_exit(bool (*peer_has_died)(void)) {
    cs_mpi_handle barrier;
    int done = 0;
    int quit = cs_mpi_routines->Ibarrier(exit_comm, &barrier) != 0;
    for (cs_wait wait = {0}; !done && !quit;) {
        cs_mpi_routines->Iprobe(0, exit_comm, &quit);
        if (cs_mpi_routines->Test(&barrier, &done) != 0) {
            return false; /* a rank is dead, and MPI_Finalize would wait for it */
        }
        if (!done && !quit && peer_has_died()) {
            cs_mpi_note_trouble();
        }
        if (cs_idle(&wait) > PATIENCE_AFTER_TROUBLE && cs_mpi_had_trouble() && !done) {
            cs_log(CS_LOG_WARN,
                   "a rank may be dead or hung, so this one exits without waiting for the others. "
                   "The launcher may now end them.");
            break;
        }
    }
    return done;
}

void cs_mpi_finish(bool in_good_order, bool (*peer_has_died)(void)) {
    if (!exit_comm.pointer || !cs_mpi_running()) {
        return;
    }
    if (in_good_order && all_ranks_exit(peer_has_died)) {
        cs_mpi_routines->Comm_free(&exit_comm);
        cs_mpi_routines->Finalize();
        return;
    }
    tell_all_not_to_wait();
    if (in_good_order) {
        cs_sleep(HEAD_START);
    }
}
