/* Launchers nest, and each leaves its variables to the processes below it. So the innermost one is
 * taken: RANK and WORLD_SIZE, then mpirun or mpiexec, then srun. */
#include "lib/launch/launch.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/values.h"

#include <stdatomic.h>
#include <string.h>

#define MOCK_HINT "To pretend to be a rank of a larger job, set COLLSHIM_BACKEND=mock."

enum { MOST_RANKS = INT_MAX - 1, UNSET = -1 };

static const cs_launch alone = {"none", 0, 1, false};

static bool is_launched(const cs_launch *launch) {
    return launch->launcher != alone.launcher;
}

static bool same_place(const cs_launch *a, const cs_launch *b) {
    return a->rank == b->rank && a->size == b->size;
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

/* Leaves `launch` as it is unless both variables are set. */
static collshim_status read_launcher(const char *launcher, const char *rank_name,
                                     const char *size_name, bool mpi_job, cs_launch *launch) {
    if (!cs_variable_is_set(rank_name) || !cs_variable_is_set(size_name)) {
        return COLLSHIM_OK;
    }
    *launch = (cs_launch){.launcher = launcher, .mpi_job = mpi_job};
    CS_TRY(cs_variable_integer(size_name, 1, MOST_RANKS, &launch->size));
    return cs_variable_integer(rank_name, 0, launch->size - 1, &launch->rank);
}

/* sbatch sets SLURM_PROCID and SLURM_NTASKS too, for a script that runs once. Only a step counts.
 */
static collshim_status find_launcher(cs_mpi_family family, cs_launch *launch) {
    bool srun_serves_mpi =
        family != CS_NO_MPI && cs_variable_is_set(family == CS_OPEN_MPI ? "PMIX_RANK" : "PMI_RANK");
    cs_launch step = alone;
    CS_TRY(read_launcher("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", srun_serves_mpi, &step));
    *launch = step;
    CS_TRY(read_launcher("mpiexec", "PMI_RANK", "PMI_SIZE", family == CS_MPICH, launch));
    if (is_launched(&step) && same_place(&step, launch)) {
        *launch = step; /* srun --mpi=pmi2 sets the same variables as mpiexec */
    }
    return read_launcher("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                         family == CS_OPEN_MPI, launch);
}

cs_mpi_family cs_launcher_family(cs_mpi_family preferred, cs_launch *launch) {
    const cs_mpi_family families[] = {preferred, preferred == CS_OPEN_MPI ? CS_MPICH : CS_OPEN_MPI};
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        if (find_launcher(families[i], launch) == COLLSHIM_OK && launch->mpi_job) {
            return families[i];
        }
    }
    return CS_NO_MPI;
}

static collshim_status read_if_set(const char *name, int least, int *integer) {
    *integer = UNSET;
    return cs_variable_is_set(name) ? cs_variable_integer(name, least, MOST_RANKS, integer)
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

/* `launch` comes in as what the launcher says. */
static collshim_status apply_rank_variables(bool mock, cs_launch *launch) {
    int rank;
    int size;
    CS_TRY(read_if_set("RANK", 0, &rank));
    CS_TRY(read_if_set("WORLD_SIZE", 1, &size));
    bool torchrun = cs_variable_is_set("TORCHELASTIC_RUN_ID") && rank != UNSET && size != UNSET;
    bool launched = is_launched(launch);

    /* Frameworks and batch scripts export copies of the launcher's values. */
    if (!torchrun && (rank == UNSET || (launched && rank == launch->rank)) &&
        (size == UNSET || (launched && size == launch->size))) {
        return COLLSHIM_OK;
    }
    if (!mock && launch->size > 1 && (rank == UNSET || size == UNSET)) {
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
    if (torchrun) {
        *launch = alone;
    }
    overrule(launch, (cs_launch){torchrun ? "torchrun" : "environment", rank,
                                 size > rank ? size : rank + 1, false});
    return COLLSHIM_OK;
}

static collshim_status read_environment(const cs_settings *settings, cs_mpi_family family,
                                        cs_launch *launch) {
    CS_TRY(find_launcher(family, launch));
    bool mock = settings->backend == COLLSHIM_BACKEND_MOCK;
    CS_TRY(apply_rank_variables(mock, launch));
    if (mock) {
        warn_of_mocks(launch);
    }
    int rank;
    if (!is_launched(launch) && cs_value_integer(cs_variable("PMIX_RANK"), 1, MOST_RANKS, &rank)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "PMIX_RANK is %d, but the launcher does not tell the job's size. Use "
                        "mpirun or srun, or set RANK and WORLD_SIZE.",
                        rank);
    }
    return COLLSHIM_OK;
}

collshim_status cs_launch_discover(const collshim_config *config, const cs_settings *settings,
                                   cs_mpi_family family, cs_launch *launch) {
    if (config->size == 0) {
        return read_environment(settings, family, launch);
    }
    if (config->rank < 0 || config->rank >= config->size) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "config.rank is %d and config.size is %d, but 0 <= rank < size must hold",
                        config->rank, config->size);
    }
    /* Variables that make no sense may do so on some ranks only, so the launcher still counts. */
    if (read_environment(settings, family, launch) != COLLSHIM_OK &&
        find_launcher(family, launch) != COLLSHIM_OK) {
        *launch = alone;
    }
    overrule(launch, (cs_launch){"arguments", config->rank, config->size, false});
    return COLLSHIM_OK;
}
