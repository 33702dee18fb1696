#include "lib/launch/launchers.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/pmi.h"
#include "lib/launch/proc.h"
#include "lib/launch/slurm.h"

#include <string.h>

#define PMIX_JOB .job = "PMIX_NAMESPACE", .folder = "PMIX_SERVER_TMPDIR"

enum { SRUN, BLAUNCH, FLUX, PALS, ALPS, PMIX, PMI, HYDRA_PORT, MVAPICH, JSRUN, PRRTE, OPEN_MPI };

/* Launchers nest, and each leaves its variables to those below it. The outermost comes first. */
static const cs_launcher table[] = {
    [SRUN] = {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .folder = "PMIX_SERVER_TMPDIR",
              .protocols = CS_PMI | CS_PMIX},
    [BLAUNCH] = {"blaunch", "LSF_PM_TASKID", .job = "LSB_JOBID"},
    [FLUX] = {"flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", .job = "FLUX_JOB_ID",
              .folder = "FLUX_JOB_TMPDIR", .protocols = CS_PMI | CS_PMIX},
    [PALS] = {"pals", "PALS_RANKID", .local_size = "PALS_LOCAL_SIZE", .job = "PALS_APID",
              .folder = "PALS_SPOOL_DIR", .protocols = CS_CRAY_PMI | CS_PMIX, .imitated = true},
    [ALPS] = {"aprun", "ALPS_APP_PE", .job = "ALPS_APP_ID", .protocols = CS_CRAY_PMI,
              .imitated = true},
    [PMIX] = {"pmix", "PMIX_RANK", PMIX_JOB, .protocols = CS_PMIX, .imitated = true},
    [PMI] = {"mpiexec", "PMI_RANK", "PMI_SIZE", .local_size = "MPI_LOCALNRANKS",
             .job = "I_MPI_HYDRA_UUID", .protocols = CS_PMI, .imitated = true},
    [HYDRA_PORT] = {"mpiexec", "PMI_ID", .sign = "PMI_PORT", .local_size = "MPI_LOCALNRANKS",
                    .protocols = CS_PMI},
    [MVAPICH] = {"mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
                 .local_size = "MV2_COMM_WORLD_LOCAL_SIZE", .protocols = CS_PMI, .imitated = true},
    [JSRUN] = {"jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", PMIX_JOB, .protocols = CS_PMIX},
    [PRRTE] = {"prterun", "PMIX_RANK", .sign = "PRTE_LAUNCHED", PMIX_JOB, .protocols = CS_PMIX},
    [OPEN_MPI] = {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                  .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE", PMIX_JOB, .protocols = CS_PMIX}};

bool cs_launcher_is(const cs_launcher *launcher, const char *name) {
    return launcher && strcmp(launcher->name, name) == 0;
}

static bool is_above(const char *name, int least) {
    int unused;
    return cs_value_integer(cs_variable(name), least + 1, INT_MAX, &unused);
}

/* sbatch and srun hand on the variables of the task that calls them. */
static bool is_left_over(const cs_launcher *launcher) {
    if (launcher == &table[SRUN]) {
        /* sbatch sets SLURM_PROCID=0 too, for a script that runs once. */
        return (!cs_variable_is_set(launcher->size) && !is_above(launcher->rank, 0)) ||
               cs_slurm_in_batch_script();
    }
    if (launcher == &table[PMIX]) {
        /* An Open MPI 4 that starts alone leaves these to its children. */
        return cs_value_choice(cs_variable("OMPI_MCA_ess"), "singleton") == 0 ||
               cs_slurm_pmix_is_left_over();
    }
    if (launcher == &table[HYDRA_PORT] && cs_pmi_socket() >= 0) {
        return true;
    }
    if (launcher == &table[PALS] && !cs_slurm_in_batch_script()) {
        return false; /* Slurm sets these itself, for Cray's MPI */
    }
    if (launcher == &table[PMI] && cs_pmi_socket() >= 0) {
        return false;
    }
    if (launcher == &table[PMI] && cs_slurm_pmi_is_left_over()) {
        return true;
    }
    const char *mark = launcher->sign && !launcher->job ? launcher->sign : launcher->job;
    return cs_slurm_task_inherited(launcher->rank) &&
           (!cs_variable_is_set(mark) || cs_slurm_task_inherited(mark));
}

static bool is_present(const cs_launcher *launcher) {
    return (cs_variable_is_set(launcher->rank) || is_above(launcher->size, 1)) &&
           (!launcher->sign || cs_variable_is_set(launcher->sign)) && !is_left_over(launcher);
}

static unsigned served(const cs_launcher *launcher) {
    bool pmix = launcher == &table[OPEN_MPI] ||
                (cs_variable_is_set("PMIX_RANK") && cs_variable_is_set("PMIX_NAMESPACE") &&
                 !cs_slurm_pmix_is_left_over());
    bool pmi = cs_variable_is_set("PMI_FD") ? cs_pmi_socket() >= 0 : cs_variable_is_set("PMI_PORT");
    return launcher->protocols & (CS_CRAY_PMI | (pmix ? CS_PMIX : 0) | (pmi ? CS_PMI : 0));
}

static collshim_status read_task(const cs_launcher *launcher, cs_task *task) {
    *task = (cs_task){.launcher = launcher, .protocols = served(launcher)};
    if (cs_variable_is_set(launcher->size)) {
        CS_TRY(cs_variable_integer(launcher->size, 1, CS_MOST_RANKS, &task->size));
    }
    if (!cs_variable_is_set(launcher->rank)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s is %d, but %s is not set. Set RANK and WORLD_SIZE, or unset %s to run "
                        "alone.",
                        launcher->size, task->size, launcher->rank, launcher->size);
    }
    int first = launcher == &table[BLAUNCH];
    CS_TRY(cs_variable_integer(launcher->rank, first,
                               (task->size ? task->size : CS_MOST_RANKS) - 1 + first, &task->rank));
    task->rank -= first;
    /* LSF counts a job's slots, and each task needs one. */
    if (first && task->rank == 0 && cs_value_choice(cs_variable("LSB_DJOB_NUMPROC"), "1") == 0) {
        task->size = 1;
    }
    return COLLSHIM_OK;
}

/* Whether `inner` is only another account of the launch that `outer` describes. */
static bool repeats(const cs_task *inner, const cs_task *outer) {
    if (inner->launcher == &table[PMIX] && outer->launcher == &table[SRUN] &&
        cs_slurm_pmix_is_foreign()) {
        return false;
    }
    return outer->launcher && inner->launcher->imitated && inner->rank == outer->rank &&
           (!inner->size || !outer->size || inner->size == outer->size);
}

/* Whether the launcher that was found runs inside this later row's, against the table's order. Only
 * one whose sign no script would copy can tell, by the outer one's variables being older. */
static bool encloses(const cs_launcher *launcher, const cs_launcher *found) {
    const char *mark = launcher->sign ? launcher->sign : launcher->rank;
    /* Open MPI 5 leaves prterun's sign too, so there the job's name tells. */
    return found && found->sign &&
           cs_proc_generations(mark) > cs_proc_generations(found->job ? found->job : found->sign);
}

static collshim_status descend(const cs_launcher *launcher, cs_task *task) {
    if (encloses(launcher, task->launcher)) {
        return COLLSHIM_OK;
    }
    cs_task inner;
    CS_TRY(read_task(launcher, &inner));
    /* Hydra runs its proxies under launchers that tell no size, whose tasks are not its own. */
    bool own_proxy = launcher == &table[PMI] && !task->size && cs_pmi_socket() >= 0;
    if (repeats(&inner, task) && !own_proxy) {
        task->size = task->size ? task->size : inner.size;
        task->protocols |= inner.protocols;
    } else {
        *task = inner;
    }
    return COLLSHIM_OK;
}

collshim_status cs_task_find(cs_task *task) {
    *task = (cs_task){.size = 1};
    for (const cs_launcher *each = table; each < table + sizeof table / sizeof *table; each++) {
        CS_TRY(is_present(each) ? descend(each, task) : COLLSHIM_OK);
    }
    /* Open MPI's launchers close what they inherit, so Hydra's open socket puts it below them. */
    bool below = task->launcher && task->launcher >= &table[PRRTE] && cs_pmi_socket() >= 0 &&
                 cs_variable_is_set(table[PMI].local_size);
    return below ? read_task(&table[PMI], task) : COLLSHIM_OK;
}

collshim_status cs_task_refuse_unsized(const cs_task *task, const char *why) {
    const cs_launcher *launcher = task->launcher;
    cs_value rank = cs_variable(launcher->rank);
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "%s is %.*s, so this process may be one of several, but %s %s.%s%s Set RANK "
                    "and WORLD_SIZE, or unset %s to run alone.",
                    launcher->rank, rank.length, rank.chars,
                    launcher->size ? launcher->size : "the launcher",
                    launcher->size ? "is not set" : "does not tell the job's size", *why ? " " : "",
                    why, launcher->rank);
}
