/* Starts and ends MPI, in a process that others may also use it in. */
#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* How long a rank whose job has had trouble waits at exit for the others. */
static const double PATIENCE_AFTER_TROUBLE = 2;

/* A launcher kills the others once a rank has ended badly, and they should first say why. */
static const double TIME_TO_REPORT = 0.4;

/* MPICH's launcher may report the status of the first rank to end, so that should be one that
 * failed. */
static const double HEAD_START = 0.5;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t user;      /* the process in which the library first used MPI */
static cs_mpi_handle exit_comm; /* zero unless the library started MPI */
static void (*_Atomic finalize_hook)(void);
static atomic_bool troubled;

collshim_status cs_mpi_check(int code, const char *routine) {
    if (code == 0) {
        return COLLSHIM_OK;
    }
    char reason[CS_MPI_ERROR_BYTES] = "";
    cs_mpi_routines->Error_string(code, reason);
    return cs_error(COLLSHIM_ERROR_SYSTEM, "%s failed: %s", routine, reason);
}

static bool finalized(void) {
    int answer;
    cs_mpi_routines->Finalized(&answer);
    return answer;
}

static bool in_forked_child(void) {
    return user && user != getpid();
}

bool cs_mpi_running(void) {
    int started = 0;
    if (cs_mpi_routines) {
        cs_mpi_routines->Initialized(&started);
    }
    return started && !finalized() && !in_forked_child();
}

static void warn_once(cs_mpi_limits *limits, double waited) {
    if (waited > limits->warn_after) {
        cs_log(CS_LOG_WARN,
               "init is still waiting after %g s: not every rank of the MPI job has called it",
               limits->warn_after);
        limits->warn_after = INFINITY;
    }
}

collshim_status cs_mpi_await(cs_mpi_handle *request, cs_mpi_limits limits) {
    for (cs_wait wait = {0};;) {
        int done;
        CS_TRY(CS_MPI(Test, request, &done));
        if (done) {
            return COLLSHIM_OK;
        }
        double waited = cs_idle(&wait);
        if (waited > limits.timeout) {
            cs_mpi_note_trouble();
            return cs_error(
                COLLSHIM_ERROR_TIMEOUT,
                "init timed out after %g s: not every rank of the MPI job has called it",
                limits.timeout);
        }
        warn_once(&limits, waited);
    }
}

collshim_status cs_mpi_duplicate(cs_mpi_handle comm, cs_mpi_limits limits, cs_mpi_handle *copy) {
    cs_mpi_handle request;
    CS_TRY(CS_MPI(Comm_idup, comm, copy, &request));
    CS_TRY(cs_mpi_await(&request, limits));
    return CS_MPI(Comm_set_errhandler, *copy, false);
}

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
        warn_once(&alarm->limits, waited);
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
    alarm_clock alarm = {.limits = {settings->warn_after, fmax(settings->timeout, shortest)}};
    pthread_t watcher;
    CS_TRY(cs_thread_start(&watcher, "collshim-init", watch_start, &alarm));
    collshim_status status = cs_mpi_check(cs_mpi_routines->Init_thread(), "MPI_Init_thread");
    atomic_store(&alarm.off, true);
    cs_bell_wake(&alarm.bell);
    pthread_join(watcher, NULL);
    CS_TRY(status);
    return cs_mpi_duplicate(cs_mpi_routines->comm_world, alarm.limits, &exit_comm);
}

void cs_mpi_on_finalize(void (*hook)(void)) {
    finalize_hook = hook;
}

collshim_status cs_mpi_prepare(bool may_start, const cs_settings *settings) {
    if (in_forked_child()) {
        return cs_error(COLLSHIM_ERROR_FORKED, "a forked child cannot use its parent's MPI");
    }
    if (cs_mpi_routines && finalized()) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "MPI has been finalized, and cannot start again");
    }
    pthread_mutex_lock(&lock);
    collshim_status status = COLLSHIM_OK;
    if (!cs_mpi_running()) {
        status = may_start ? start(settings)
                           : cs_error(COLLSHIM_ERROR_ARGUMENT, "MPI has not been initialized");
    }
    if (status == COLLSHIM_OK && !user) {
        user = getpid();
        status = cs_mpi_check(cs_mpi_routines->on_finalize(finalize_hook), "MPI_Comm_set_attr");
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void cs_mpi_note_trouble(void) {
    atomic_store(&troubled, true);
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
static bool all_ranks_exit(void) {
    cs_mpi_handle barrier;
    int done = 0;
    int quit = cs_mpi_routines->Ibarrier(exit_comm, &barrier) != 0;
    for (cs_wait wait = {0}; !done && !quit;) {
        cs_mpi_routines->Iprobe(0, exit_comm, &quit);
        quit |= cs_mpi_routines->Test(&barrier, &done) != 0;
        if (cs_idle(&wait) > PATIENCE_AFTER_TROUBLE && atomic_load(&troubled) && !done) {
            cs_log(CS_LOG_WARN,
                   "a rank may be dead or hung, so this one exits without waiting for the others. "
                   "The launcher may now end them.");
            break;
        }
    }
    return done;
}

void cs_mpi_finish(bool in_good_order) {
    if (!exit_comm.pointer || !cs_mpi_running()) {
        return;
    }
    if (in_good_order && all_ranks_exit()) {
        cs_mpi_routines->Comm_free(&exit_comm);
        cs_mpi_routines->Finalize();
        return;
    }
    tell_all_not_to_wait();
    if (in_good_order) {
        cs_sleep(HEAD_START);
    }
}
