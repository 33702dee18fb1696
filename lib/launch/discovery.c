/* The first of these that gives a rank and a size is taken: the arguments, RANK and WORLD_SIZE, a
 * running MPI, the innermost launcher's variables, and its process manager. */
#include "lib/launch/launch.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/manager.h"
#include "lib/launch/proc.h"
#include "lib/launch/values.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define MOCK_HINT "To pretend to be a rank of a larger job, set COLLSHIM_BACKEND=mock."

enum { UNSET = -1 };

static const cs_launch alone = {.launcher = "none", .size = 1};

static bool is_launched(const cs_launch *launch) {
    return launch->launcher != alone.launcher;
}

static cs_launch given_by(const char *launcher, int rank, int size) {
    return (cs_launch){.launcher = launcher, .rank = rank, .size = size};
}

/* A program that only numbers a launcher's processes anew stays that job. Going by the rank too
 * would split it, into the processes that kept their number and the rest. */
static void overrule(cs_launch *launch, cs_launch given) {
    if (is_launched(launch) && launch->size == given.size) {
        launch->rank = given.rank;
    } else {
        *launch = given;
    }
}

/* Under a launcher that it cannot talk to, MPI makes each process a job of one. */
static bool knows_the_job(cs_mpi_state mpi, const cs_task *task) {
    return mpi.size > 1 || (mpi.size == 1 && task->rank == 0 &&
                            (task->size == 1 || (!task->size && mpi.protocols & task->protocols)));
}

static cs_launch launch_of(const cs_task *task) {
    if (!task->launcher) {
        return alone;
    }
    cs_launch launch = given_by(task->launcher->name, task->rank, task->size);
    launch.by = task->launcher;
    return launch;
}

static cs_launch launch_of_mpi(cs_mpi_state mpi, const cs_task *task) {
    bool same = task->launcher && task->rank == mpi.rank && (!task->size || task->size == mpi.size);
    cs_launch launch = same ? launch_of(task) : given_by("MPI", mpi.rank, mpi.size);
    launch.size = mpi.size;
    launch.mpi_job = true;
    return launch;
}

/* Open MPI 4 does not know prterun, and replaces its variables with those of a job of one. */
static bool has_hidden_the_job(cs_mpi_state mpi, const cs_task *task) {
    return mpi.size == 1 && !task->size && cs_variable_is_set("PRTE_LAUNCHED") &&
           !cs_proc_started_with(getpid(), "PMIX_NAMESPACE");
}

static collshim_status find_launcher(const cs_settings *settings, cs_mpi_state mpi,
                                     cs_launch *launch) {
    cs_task task;
    collshim_status status = cs_task_find(&task);
    if (status == COLLSHIM_OK && has_hidden_the_job(mpi, &task)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "prterun started this process, but the MPI that the program has started "
                        "runs it alone. Have the program and its packages, such as mpi4py, use the "
                        "MPI that prterun came with, or start it with its own MPI's mpirun.");
    }
    if (status == COLLSHIM_OK ? knows_the_job(mpi, &task) : mpi.size > 1) {
        *launch = launch_of_mpi(mpi, &task);
        return COLLSHIM_OK;
    }
    CS_TRY(status);
    *launch = launch_of(&task);
    unsigned common = mpi.size ? 0 : mpi.protocols & task.protocols;
    cs_manager_answer answer = {.size = task.size};
    status =
        task.size ? COLLSHIM_OK : cs_manager_ask(&task, common != 0, settings->timeout, &answer);
    launch->size = status == COLLSHIM_OK ? answer.size : 0;
    launch->mpi_spent = answer.marked || cs_manager_is_marked(&task);
    launch->mpi_job = common && !launch->mpi_spent;
    if (task.launcher) {
        cs_value_integer(cs_variable(task.launcher->local_size), 1, INT_MAX, &answer.local_size);
    }
    launch->one_node = launch->size && answer.local_size == launch->size;
    /* Cray's manager answers only Cray's MPI. */
    return launch->mpi_job && common & CS_CRAY_PMI ? COLLSHIM_OK : status;
}

unsigned cs_launch_protocols(void) {
    cs_task task;
    return cs_task_find(&task) == COLLSHIM_OK && !cs_manager_is_marked(&task) ? task.protocols : 0;
}

static collshim_status read_if_set(const char *name, int least, int *integer) {
    *integer = UNSET;
    return cs_variable_is_set(name) ? cs_variable_integer(name, least, CS_MOST_RANKS, integer)
                                    : COLLSHIM_OK;
}

static collshim_status check_rank_variables(int rank, int size) {
    if (size == UNSET && rank > 0) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "RANK is %d, but WORLD_SIZE is not set. Set both, or neither. " MOCK_HINT,
                        rank);
    }
    if (rank == UNSET && size > 1) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "WORLD_SIZE is %d, but RANK is not set. Set both, or neither. " MOCK_HINT,
                        size);
    }
    if (size != UNSET && rank >= size) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "RANK is %d, but must be below WORLD_SIZE, which is %d. " MOCK_HINT, rank,
                        size);
    }
    return COLLSHIM_OK;
}

/* It may be meant, but more often the variables are left over from a trial run. */
static void warn_of_lone_ranks(const cs_launch *launch) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (launch->size > 1 && !atomic_flag_test_and_set(&warned)) {
        cs_log(CS_LOG_WARN,
               "%s started %d processes, but WORLD_SIZE=1 makes each a job of its own. Unset RANK "
               "and WORLD_SIZE to join them.",
               launch->launcher, launch->size);
    }
}

/* The same goes for a mock, whose results would pass for the job's. */
static void warn_of_mocks(const cs_launch *launch) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (launch->size > 1 && strcmp(launch->launcher, "environment") != 0 &&
        !atomic_flag_test_and_set(&warned)) {
        cs_log(CS_LOG_WARN,
               "%s started %d processes, but on the mock backend this one only pretends to have "
               "peers. Unset COLLSHIM_BACKEND to join them.",
               launch->launcher, launch->size);
    }
}

static bool has_rank_variables(void) {
    return cs_variable_is_set("RANK") && cs_variable_is_set("WORLD_SIZE");
}

static bool under_torchrun(void) {
    return cs_variable_is_set("TORCHELASTIC_RUN_ID") && has_rank_variables();
}

/* `launch` comes in as what the launcher says. */
static collshim_status apply_rank_variables(bool mock, cs_launch *launch) {
    int rank;
    int size;
    CS_TRY(read_if_set("RANK", 0, &rank));
    CS_TRY(read_if_set("WORLD_SIZE", 1, &size));
    bool torchrun = under_torchrun();
    bool launched = is_launched(launch);

    /* Frameworks and batch scripts export copies of the launcher's values. */
    if (!torchrun && (rank == UNSET || (launched && rank == launch->rank)) &&
        (size == UNSET || (launched && size == launch->size))) {
        return COLLSHIM_OK;
    }
    if (!mock && launch->size != 1 && (rank == UNSET || size == UNSET)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s is %d, but %s started this process as rank %d of %d. Unset it, or set "
                        "both RANK and WORLD_SIZE.",
                        rank == UNSET ? "WORLD_SIZE" : "RANK", rank == UNSET ? size : rank,
                        launch->launcher, launch->rank, launch->size);
    }
    if (!mock) {
        CS_TRY(check_rank_variables(rank, size));
    }
    if (!mock && !torchrun && size == 1) {
        warn_of_lone_ranks(launch);
    }
    rank = rank == UNSET ? 0 : rank;
    overrule(launch,
             given_by(torchrun ? "torchrun" : "environment", rank, size > rank ? size : rank + 1));
    return COLLSHIM_OK;
}

static collshim_status read_environment(const cs_settings *settings, cs_mpi_state mpi,
                                        cs_launch *launch) {
    bool mock = settings->backend == COLLSHIM_BACKEND_MOCK;
    *launch = alone;
    collshim_status status = under_torchrun() ? COLLSHIM_OK : find_launcher(settings, mpi, launch);
    if (status != COLLSHIM_OK && has_rank_variables()) {
        *launch = alone;
    } else if (status != COLLSHIM_OK && !mock) {
        return status;
    }
    if (mock && !launch->size) {
        launch->size = launch->rank + 1;
    }
    CS_TRY(apply_rank_variables(mock, launch));
    if (mock) {
        warn_of_mocks(launch);
    }
    return COLLSHIM_OK;
}

collshim_status cs_launch_discover(const collshim_config *config, const cs_settings *settings,
                                   cs_mpi_state mpi, cs_launch *launch) {
    if (config->size == 0) {
        return read_environment(settings, mpi, launch);
    }
    if (config->rank < 0 || config->rank >= config->size) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "config.rank is %d and config.size is %d, but 0 <= rank < size must hold",
                        config->rank, config->size);
    }
    /* Variables that make no sense may do so on some ranks only, so the launcher still counts. */
    if (read_environment(settings, mpi, launch) != COLLSHIM_OK &&
        find_launcher(settings, mpi, launch) != COLLSHIM_OK) {
        *launch = alone;
    }
    overrule(launch, given_by("arguments", config->rank, config->size));
    return COLLSHIM_OK;
}
