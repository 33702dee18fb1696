#include "lib/api/init.h"

#include "base/descriptors.h"
#include "base/sized.h"
#include "lib/api/connect.h"
#include "lib/api/environment.h"
#include "lib/api/exit.h"
#include "lib/api/forming.h"
#include "lib/api/terms.h"
#include "lib/control/inquiries.h"
#include "lib/control/service.h"
#include "lib/launch/manager.h"

/* Polls before a wait first yields: a few microseconds. A crowded machine gets none, since they
 * would keep a peer off the core. */
enum { SPINS = 256 };

static bool comes_with_mpi(const cs_launch *launch) {
    return launch->by && !cs_launcher_is(launch->by, "srun") && cs_launch_protocols();
}

/* Adds to the last error, which comes of having no MPI or the wrong one. */
static collshim_status blame_choice_of_mpi(const cs_job *job) {
    if (job->settings.no_mpi) {
        cs_error_format("%s No MPI is in use: COLLSHIM_MPI is none.", collshim_last_error());
    } else {
        cs_mpi_explain_choice();
    }
    return COLLSHIM_ERROR_LAUNCH;
}

static collshim_status find_peers(cs_job *job, const collshim_config *config,
                                  const cs_launch *launch) {
    collshim_rendezvous rendezvous;
    if (job->mpi) {
        rendezvous = cs_mpi_rendezvous(job->mpi);
        return cs_connect(job, config, &rendezvous);
    }
    job->identity = cs_identity_of(launch, &job->settings); /* MPI lets in no stranger anyway */
    if (config->rendezvous) {
        CS_TRY(cs_sized_read("collshim_rendezvous", config->rendezvous, &rendezvous,
                             sizeof rendezvous));
        return rendezvous.exchange
                   ? cs_connect(job, config, &rendezvous)
                   : cs_error(COLLSHIM_ERROR_ARGUMENT, "the rendezvous has no exchange function");
    }
    collshim_status status = cs_rendezvous_open(launch, &job->settings, &rendezvous);
    if (status == COLLSHIM_ERROR_LAUNCH && !cs_rendezvous_is_set(launch, &job->settings) &&
        comes_with_mpi(launch)) {
        return blame_choice_of_mpi(job);
    }
    CS_TRY(status);
    status = cs_connect(job, config, &rendezvous);
    cs_rendezvous_close(&rendezvous);
    return status;
}

collshim_status cs_job_open_mpi(cs_job *job, int size) {
    bool running = cs_mpi_running();
    if (!running) {
        cs_mpi_suit_launcher();
    }
    cs_manager_mark(size, running, job->settings.timeout);
    CS_TRY(cs_mpi_open_world(&job->settings, &job->mpi));
    cs_manager_hang_up();
    return COLLSHIM_OK;
}

/* For the mpi backend, in a job that is not an MPI job. */
static collshim_status insist_on_mpi(cs_job *job, cs_launch *launch) {
    if (launch->mpi_spent) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the mpi backend needs MPI, which cannot start again in a task where "
                        "another program has started it. Launch each program by itself, or use "
                        "COLLSHIM_BACKEND=auto.");
    }
    if (!cs_mpi_running() && (job->settings.no_mpi || !cs_mpi_routines)) {
        cs_error_format("the mpi backend needs an MPI library. Name one in COLLSHIM_MPI, or use "
                        "COLLSHIM_BACKEND=auto.");
        return blame_choice_of_mpi(job);
    }
    if (!strcmp(launch->launcher, "none")) {
        CS_TRY(cs_job_open_mpi(job, 0));
        *launch = cs_mpi_launch(job->mpi);
        return COLLSHIM_OK;
    }
    if (comes_with_mpi(launch)) {
        cs_error_format("the mpi backend needs an MPI job, and this one's %s belongs to another "
                        "MPI. Use the launcher and the library of one MPI.",
                        launch->launcher);
    } else {
        cs_error_format("the mpi backend needs an MPI job, and this one's ranks come from %s. "
                        "Start it with mpirun, srun --mpi=pmix, or srun --mpi=pmi2 for an MPICH "
                        "without PMIx, or use COLLSHIM_BACKEND=auto.",
                        launch->launcher);
    }
    return blame_choice_of_mpi(job);
}

/* For an MPI that has not recognized the launcher, and so is alone in every task. */
static bool do_without_mpi(cs_job *job, bool has_rendezvous, cs_launch *launch) {
    cs_launch without = *launch;
    without.mpi_spent = true;
    without.mpi_job = false;
    if (job->settings.backend == COLLSHIM_BACKEND_MPI ||
        !(has_rendezvous || cs_rendezvous_is_set(&without, &job->settings))) {
        return false;
    }
    cs_mpi_close(job->mpi, true);
    job->mpi = NULL;
    *launch = without;
    return true;
}

static collshim_status join_launched_mpi(cs_job *job, bool has_rendezvous, cs_launch *launch) {
    CS_TRY(cs_job_open_mpi(job, launch->size));
    cs_launch seen = cs_mpi_launch(job->mpi);
    launch->size = launch->size || launch->rank != seen.rank ? launch->size : seen.size;
    if (seen.size == 1 && launch->size > 1 && do_without_mpi(job, has_rendezvous, launch)) {
        return COLLSHIM_OK;
    }
    if (seen.size != launch->size) {
        cs_error_format(
            "%s started this process as rank %d of %d, but MPI makes it rank %d of %d. "
            "Use the mpirun of that MPI, or srun --mpi=pmix, or name the launcher's own "
            "MPI in COLLSHIM_MPI.",
            launch->launcher, launch->rank, launch->size, seen.rank, seen.size);
        return blame_choice_of_mpi(job);
    }
    return cs_mpi_renumber(&job->mpi, launch->rank, &job->settings);
}

static collshim_status join_mpi(cs_job *job, const collshim_config *config, cs_launch *launch) {
    collshim_backend backend = job->settings.backend;
    bool only_to_meet = backend == COLLSHIM_BACKEND_SHM || !job->mpi_may_carry;
    if (backend == COLLSHIM_BACKEND_MOCK || (only_to_meet && config->rendezvous && launch->size)) {
        return COLLSHIM_OK;
    }
    if (!launch->mpi_job) {
        return backend == COLLSHIM_BACKEND_MPI ? insist_on_mpi(job, launch) : COLLSHIM_OK;
    }
    if (backend == COLLSHIM_BACKEND_LOCAL ||
        (launch->size == 1 && backend != COLLSHIM_BACKEND_MPI && !cs_mpi_running())) {
        job->mpi_on_demand = true;
        return COLLSHIM_OK;
    }
    return join_launched_mpi(job, config->rendezvous, launch);
}

static const char *explain(const cs_job *job) {
    if (job->settings.backend != COLLSHIM_BACKEND_AUTO) {
        return "it was asked for";
    }
    if (!job->control.transport) {
        return job->control.size == 1 ? "there is one rank" : "all ranks share memory";
    }
    if (job->settings.avoid_mpi) {
        return "it was asked for";
    }
    return job->over_mpi ? "the ranks are on several nodes of an MPI job"
                         : "the ranks are on several nodes, and there is no MPI job";
}

/* Finds out from the environment, or else from the program's communicator, which rank this is. */
static collshim_status find_place(cs_job *job, const collshim_config *config,
                                  const cs_passed_comm *comm, cs_launch *launch) {
    cs_mpi_on_finalize(cs_exit_leave_mpi);
    job->mpi_may_carry = job->settings.backend != COLLSHIM_BACKEND_GLOO && !job->settings.avoid_mpi;
    if (comm) {
        CS_TRY(cs_mpi_open_passed(comm->handle, &job->settings, &job->mpi));
        cs_manager_mark(cs_environment_mpi().size, true, job->settings.timeout);
        *launch = cs_mpi_launch(job->mpi);
        return COLLSHIM_OK;
    }
    CS_TRY(cs_environment_launch(config, &job->settings, launch));
    return join_mpi(job, config, launch);
}

static collshim_status set_up(cs_job *job, const collshim_config *given,
                              const cs_passed_comm *comm) {
    const cs_settings *settings = &job->settings;
    cs_control *control = &job->control;
    collshim_config config;
    CS_TRY(cs_environment_read(given, &config, &job->settings, &job->forced));
    CS_TRY(cs_environment_kernels(settings, &job->terms.kernels));
    job->terms.shape.named_backend = settings->backend != COLLSHIM_BACKEND_AUTO;
    job->terms.shape.forced = cs_forced_fingerprint(&job->forced) ? &job->forced : NULL;
    cs_launch launch;
    CS_TRY(find_place(job, &config, comm, &launch));
    control->rank = launch.rank;
    control->size = launch.size;
    control->has_peers = launch.size > 1 && settings->backend != COLLSHIM_BACKEND_MOCK;
    if (settings->backend == COLLSHIM_BACKEND_LOCAL && launch.size > 1) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the local backend is for one rank, and %s started %d. Use "
                        "COLLSHIM_BACKEND=auto, or mock to pretend.",
                        launch.launcher, launch.size);
    }
    if (control->has_peers) {
        CS_TRY(find_peers(job, &config, &launch));
    } else {
        CS_TRY(cs_load_tuning(job));
    }
    job->reason = explain(job);
    control->pings = !job->over_mpi; /* MPI would not tell, so it has a lifeline */
    control->spins = job->node.crowded ? 0 : SPINS;
    return cs_service_start(control);
}

collshim_status cs_job_start(const collshim_config *config, const cs_passed_comm *comm,
                             collshim_group **world) {
    CS_RESERVE_STANDARD_DESCRIPTORS();
    cs_job *job = cs_job_new();
    if (!job) {
        return cs_no_memory();
    }
    collshim_status status = set_up(job, config, comm);
    cs_job_remember(job);
    cs_exit_watch(job->control.rank);
    if (status == COLLSHIM_OK) {
        status = cs_group_form(job, NULL, (cs_greeting){.count = job->control.size},
                               job->settings.timeout, world);
    }
    if (status == COLLSHIM_OK && job->control.has_peers) {
        cs_inquiries_open(&(*world)->members);
    }
    if (status == COLLSHIM_OK && job->tuning && job->control.has_peers && job->control.rank == 0) {
        cs_tuning_warn_of_node(&(*world)->engine.shape);
    }
    if (status != COLLSHIM_OK) {
        cs_saved_error saved = cs_error_save();
        cs_control_lock(&job->control);
        job->control.tainted = true;
        cs_control_unlock(&job->control);
        cs_job_close(job);
        cs_error_restore(&saved);
    }
    cs_job_release(job);
    return status;
}

collshim_status collshim_init(const collshim_config *config, collshim_group **world) {
    CS_ENTER_LIBRARY();
    if (!world) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init: `world` is NULL");
    }
    *world = NULL;
    return cs_job_start(config, NULL, world);
}
