/* Starts and ends MPI, in a process that others may also use it in. */
#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/try.h"
#include "lib/mpi/internal.h"
#include "lib/process.h"

#include <link.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#ifdef OPEN_MPI
const cs_mpi_family cs_mpi_built_with = CS_OPEN_MPI;
#else
const cs_mpi_family cs_mpi_built_with = CS_MPICH;
#endif

/* How long a rank whose job has had trouble waits at exit for the others. */
static const double PATIENCE_AFTER_TROUBLE = 2;

/* A launcher kills the others once a rank has ended badly, and they should first say why. */
static const double TIME_TO_REPORT = 0.4;

/* MPICH's launcher may report the status of the first rank to end, so that should be one that
 * failed. */
static const double HEAD_START = 0.5;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t user;                 /* the process in which the library first used MPI */
static MPI_Comm exit_comm = MPI_COMM_NULL; /* only if the library started MPI */
static atomic_bool troubled;

collshim_status cs_mpi_check(int code, const char *routine) {
    if (code == MPI_SUCCESS) {
        return COLLSHIM_OK;
    }
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, reason, &length);
    return cs_error(COLLSHIM_ERROR_SYSTEM, "%s failed: %s", routine, reason);
}

static char version[MPI_MAX_LIBRARY_VERSION_STRING];

static void read_version(void) {
    int length;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    char *kept = version;
    for (const char *next = version; *next; next++) {
        bool blank = *next == ' ' || *next == '\t';
        if (!blank || (kept > version && kept[-1] != ' ')) {
            *kept++ = (char)(blank ? ' ' : *next);
        }
    }
    *kept = '\0';
}

const char *cs_mpi_version(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_version);
    return version;
}

static bool finalized(void) {
    int answer;
    MPI_Finalized(&answer);
    return answer;
}

static bool in_forked_child(void) {
    return user && user != getpid();
}

bool cs_mpi_running(void) {
    int started;
    MPI_Initialized(&started);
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

collshim_status cs_mpi_await(MPI_Request *request, cs_mpi_limits limits) {
    for (cs_wait wait = {0};;) {
        int done;
        CS_TRY(CS_MPI(MPI_Test, request, &done, MPI_STATUS_IGNORE));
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

collshim_status cs_mpi_duplicate(MPI_Comm comm, cs_mpi_limits limits, MPI_Comm *copy) {
    MPI_Request request;
    CS_TRY(CS_MPI(MPI_Comm_idup, comm, copy, &request));
    CS_TRY(cs_mpi_await(&request, limits));
    return CS_MPI(MPI_Comm_set_errhandler, *copy, MPI_ERRORS_RETURN);
}

static int note_library(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    const char **found = argument;
    const char *name = strrchr(object->dlpi_name, '/');
    name = name ? name + 1 : object->dlpi_name;
    if (!strncmp(name, "libmpi.so", strlen("libmpi.so")) ||
        !strncmp(name, "libmpich.so", strlen("libmpich.so"))) {
        found[found[0] != NULL] = object->dlpi_name;
    }
    return 0;
}

/* Two MPIs take each other's calls and handles, and crash far from the cause. */
static collshim_status check_single_mpi(void) {
    const char *found[2] = {NULL, NULL};
    dl_iterate_phdr(note_library, found);
    return found[1]
               ? cs_error(COLLSHIM_ERROR_LAUNCH,
                          "this process has loaded two MPI libraries, %s and %s. Build collshim "
                          "and whatever else uses MPI against the same one.",
                          found[0], found[1])
               : COLLSHIM_OK;
}

typedef struct alarm_clock {
    cs_mpi_limits limits;
    atomic_bool off;
    cs_bell bell;
} alarm_clock;

/* MPI_Init waits for all ranks, and nothing interrupts it. */
static void watch_start(void *argument) {
    alarm_clock *alarm = argument;
    for (double started = cs_now(); !atomic_load(&alarm->off);) {
        double waited = cs_now() - started;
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
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5
    struct statvfs shm;
    if (!statvfs("/dev/shm", &shm) && shm.f_blocks && shm.f_blocks * shm.f_frsize < 32 << 20) {
        const char *folder = getenv("PMIX_SERVER_TMPDIR");
        setenv("OMPI_MCA_btl_sm_backing_directory", folder ? folder : "/tmp", false);
    }
#endif
}

static collshim_status start(const cs_settings *settings) {
    avoid_small_dev_shm();
    /* A short timeout is meant for collectives; MPI needs seconds to start on a busy machine. */
    const double shortest = 10;
    alarm_clock alarm = {.limits = {settings->warn_after, fmax(settings->timeout, shortest)}};
    pthread_t watcher;
    CS_TRY(cs_thread_start(&watcher, "collshim-init", watch_start, &alarm));
    int level;
    collshim_status status = CS_MPI(MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    atomic_store(&alarm.off, true);
    cs_bell_wake(&alarm.bell);
    pthread_join(watcher, NULL);
    return status == COLLSHIM_OK ? cs_mpi_duplicate(MPI_COMM_WORLD, alarm.limits, &exit_comm)
                                 : status;
}

static int before_finalize(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    cs_process_leave_mpi();
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while MPI still works. */
static collshim_status hook_finalize(void) {
    int key;
    CS_TRY(CS_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, before_finalize, &key, NULL));
    CS_TRY(CS_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, key, NULL));
    user = getpid();
    return CS_MPI(MPI_Comm_free_keyval, &key);
}

collshim_status cs_mpi_prepare(bool may_start, const cs_settings *settings) {
    if (in_forked_child()) {
        return cs_error(COLLSHIM_ERROR_FORKED, "a forked child cannot use its parent's MPI");
    }
    CS_TRY(check_single_mpi());
    if (finalized()) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "MPI has been finalized, and cannot start again");
    }
    cs_lock(&lock);
    collshim_status status = COLLSHIM_OK;
    if (!cs_mpi_running()) {
        status = may_start ? start(settings)
                           : cs_error(COLLSHIM_ERROR_ARGUMENT, "MPI has not been initialized");
    }
    if (status == COLLSHIM_OK && !user) {
        status = hook_finalize();
    }
    cs_unlock(&lock);
    return status;
}

void cs_mpi_note_trouble(void) {
    atomic_store(&troubled, true);
}

/* Releases ranks that would otherwise wait for this one at their exit. */
static void tell_all_not_to_wait(void) {
    int size;
    MPI_Comm_size(exit_comm, &size);
    for (int peer = 0; peer < size; peer++) {
        MPI_Request request;
        if (MPI_Isend(NULL, 0, MPI_BYTE, peer, 0, exit_comm, &request) == MPI_SUCCESS) {
            MPI_Request_free(&request);
        }
    }
    int unused;
    for (cs_wait wait = {0}; cs_idle(&wait) < TIME_TO_REPORT;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, exit_comm, &unused, MPI_STATUS_IGNORE);
    }
}

/* With no deadline while all is well: another rank may still be saving its results. */
static bool all_ranks_exit(void) {
    MPI_Request barrier;
    int done = 0;
    int quit = MPI_Ibarrier(exit_comm, &barrier) != MPI_SUCCESS;
    for (cs_wait wait = {0}; !done && !quit;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, exit_comm, &quit, MPI_STATUS_IGNORE);
        quit |= MPI_Test(&barrier, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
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
    if (exit_comm == MPI_COMM_NULL || !cs_mpi_running()) {
        return;
    }
    if (in_good_order && all_ranks_exit()) {
        MPI_Comm_free(&exit_comm);
        MPI_Finalize();
        return;
    }
    tell_all_not_to_wait();
    if (in_good_order) {
        cs_sleep(HEAD_START);
    }
}
