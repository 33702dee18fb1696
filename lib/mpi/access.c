#include "lib/mpi/access.h"

#include "base/backoff.h"
#include "base/error.h"
#include "base/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static _Atomic pid_t user; /* the process in which the library first used MPI */
static _Atomic cs_mpi_threads level;
static void (*_Atomic finalize_hook)(void);

static pthread_mutex_t entrance = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool finalizing; /* set under that lock */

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

collshim_status cs_mpi_check_process(void) {
    if (in_forked_child()) {
        return cs_error(COLLSHIM_ERROR_FORKED, "a forked child cannot use its parent's MPI");
    }
    if (cs_mpi_routines && finalized()) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "MPI has been finalized, and cannot start again");
    }
    return COLLSHIM_OK;
}

void cs_mpi_on_finalize(void (*hook)(void)) {
    finalize_hook = hook;
}

static void before_finalize(void) {
    finalize_hook();
    pthread_mutex_lock(&entrance);
    finalizing = true;
    pthread_mutex_unlock(&entrance);
}

static void learn_level(void) {
    cs_mpi_threads given;
    if (!level && cs_mpi_routines->Query_thread(&given) == 0) {
        level = given;
    }
}

collshim_status cs_mpi_attach(void) {
    learn_level();
    pid_t nobody = 0;
    return atomic_compare_exchange_strong(&user, &nobody, getpid())
               ? cs_mpi_check(cs_mpi_routines->on_finalize(before_finalize), "MPI_Comm_set_attr")
               : COLLSHIM_OK;
}

cs_mpi_threads cs_mpi_thread_level(void) {
    return level;
}

bool cs_mpi_may_call(void) {
    static _Thread_local int is_main = -1;
    if (finalizing) {
        return false;
    }
    if (level == CS_MULTIPLE || !level || cs_in_background()) {
        return level == CS_MULTIPLE;
    }
    if (cs_thread_routine) {
        return true;
    }
    if (level == CS_FUNNELED && is_main < 0) {
        cs_mpi_routines->Is_thread_main(&is_main);
    }
    return level == CS_SERIALIZED || is_main > 0;
}

static bool can_enter(void) {
    if (finalizing || in_forked_child()) {
        return false;
    }
    if (user) {
        return cs_mpi_may_call();
    }
    if (cs_in_background() || !cs_mpi_running()) {
        return false;
    }
    learn_level();
    return cs_mpi_may_call() && cs_mpi_attach() == COLLSHIM_OK;
}

bool cs_mpi_try_enter(void) {
    /* A thread that may never call must not keep out one that may. */
    if ((user && level != CS_MULTIPLE && cs_in_background()) ||
        pthread_mutex_trylock(&entrance) != 0) {
        return false;
    }
    if (can_enter()) {
        return true;
    }
    cs_mpi_leave();
    return false;
}

void cs_mpi_leave(void) {
    pthread_mutex_unlock(&entrance);
}
