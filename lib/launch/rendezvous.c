/* Chooses where the ranks of a job without MPI meet. */
#include "lib/launch/launch.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/bootstrap.h"
#include "lib/launch/manager.h"
#include "lib/launch/slurm.h"

#include <stdlib.h>
#include <string.h>

enum { LAST_PORT = 65535 };

/* Jobs that name no port get one below Linux's ephemeral range, and clear of PyTorch's 29400 and
 * 29500. */
enum { FIRST_STEP_PORT = 20000, STEP_PORTS = 9001, STEPS_PER_JOB = 97 };

static bool is_step(const cs_launch *launch) {
    return cs_launcher_is(launch->by, "srun");
}

static bool has_master(void) {
    return cs_variable_is_set("MASTER_ADDR") && cs_variable_is_set("MASTER_PORT");
}

/* A job that would have met over MPI needs no setting to do without, if it has one node. */
static bool meets_on_its_node(const cs_launch *launch, const cs_settings *settings) {
    return (launch->mpi_spent || settings->avoid_mpi) && launch->one_node && !has_master() &&
           (cs_variable_is_set(launch->by->folder) || cs_manager_key());
}

bool cs_rendezvous_is_set(const cs_launch *launch, const cs_settings *settings) {
    return settings->rendezvous_dir[0] || is_step(launch) || has_master() ||
           meets_on_its_node(launch, settings);
}

static const char *why_not_over_mpi(const cs_launch *launch, const cs_settings *settings) {
    if (launch->mpi_spent) {
        return ", and MPI cannot start again in a task where another program has started it";
    }
    if (launch->mpi_job || settings->no_mpi || !launch->by || !launch->by->protocols) {
        return "";
    }
    if (cs_launch_protocols()) {
        return ", and the job's launcher belongs to another MPI than the one that collshim uses, "
               "if any. Use the launcher and the library of one MPI, or do without MPI";
    }
    return cs_variable_is_set("PMI_FD")
               ? ", and MPI cannot start, since a program in between has closed PMI_FD"
               : ", and MPI cannot start, since neither PMI_FD, PMI_PORT nor PMIX_NAMESPACE leads "
                 "to a process manager";
}

static collshim_status nowhere_to_meet(const cs_launch *launch, const cs_settings *settings) {
    const cs_launcher *by = launch->by;
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "rank %d of %d%s%s%s%s%s cannot find its peers: %s is not set%s. Set "
                    "MASTER_ADDR and MASTER_PORT to rank 0's host and a free port there, or "
                    "COLLSHIM_RENDEZVOUS_DIR to a folder that all ranks share.",
                    launch->rank, launch->size, by ? " (from " : "", by ? by->rank : "",
                    by && by->size ? " and " : "", by && by->size ? by->size : "", by ? ")" : "",
                    cs_variable_is_set("MASTER_ADDR") ? "MASTER_PORT" : "MASTER_ADDR",
                    why_not_over_mpi(launch, settings));
}

/* Where rank 0 may be. Slurm tells no task on which of a step's nodes another runs. */
static collshim_status find_hosts(const cs_launch *launch, const cs_settings *settings,
                                  char **hosts) {
    cs_value given = cs_variable("MASTER_ADDR");
    if (given.length > 2 && given.chars[0] == '[' && given.chars[given.length - 1] == ']') {
        given = (cs_value){given.chars + 1, given.length - 2}; /* IPv6, as in a URL */
    }
    bool several_nodes =
        is_step(launch) && cs_value_choice(cs_variable("SLURM_STEP_NUM_NODES"), "1") != 0;
    /* Frameworks fill in loopback by default, which cannot serve a step of several nodes. */
    if (several_nodes && cs_value_choice(given, "|localhost|127.0.0.1|::1") >= 0) {
        return cs_slurm_step_hosts(settings->timeout, hosts);
    }
    if (given.length >= NI_MAXHOST) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "MASTER_ADDR is too long for a host name");
    }
    *hosts = given.length ? strndup(given.chars, (size_t)given.length) : strdup("127.0.0.1");
    return *hosts ? COLLSHIM_OK : cs_no_memory();
}

static uint64_t step_key(void) {
    int job = 0;
    int step = 0;
    cs_value_integer(cs_variable("SLURM_JOB_ID"), 0, INT_MAX, &job);
    cs_value_integer(cs_variable("SLURM_STEP_ID"), 0, INT_MAX, &step);
    return (uint64_t)job * STEPS_PER_JOB + (uint64_t)step;
}

static collshim_status find_port(const cs_launch *launch, int *port) {
    if (cs_variable_is_set("MASTER_PORT")) {
        /* torchrun's agent keeps its own store on MASTER_PORT. */
        int taken = cs_value_choice(cs_variable("TORCHELASTIC_USE_AGENT_STORE"), "true") == 0;
        CS_TRY(cs_variable_integer("MASTER_PORT", 1, LAST_PORT - taken, port));
        *port += taken;
        return COLLSHIM_OK;
    }
    *port = FIRST_STEP_PORT + (int)((is_step(launch) ? step_key() : cs_manager_key()) % STEP_PORTS);
    return COLLSHIM_OK;
}

static collshim_status open_bootstrap(const cs_launch *launch, const cs_settings *settings,
                                      const cs_bootstrap *common, cs_bootstrap **bootstrap) {
    if (settings->rendezvous_dir[0]) {
        return cs_bootstrap_in_folder(common, settings->rendezvous_dir, bootstrap);
    }
    if (!cs_rendezvous_is_set(launch, settings)) {
        return nowhere_to_meet(launch, settings);
    }
    char folder[PATH_MAX];
    if (meets_on_its_node(launch, settings) &&
        cs_value_text(cs_variable(launch->by->folder), folder, sizeof folder) && *folder) {
        return cs_bootstrap_in_folder(common, folder, bootstrap);
    }
    int port;
    char *hosts;
    CS_TRY(find_port(launch, &port));
    CS_TRY(find_hosts(launch, settings, &hosts));
    return cs_bootstrap_over_tcp(common, hosts, port, bootstrap);
}

collshim_status cs_rendezvous_open(const cs_launch *launch, const cs_settings *settings,
                                   collshim_rendezvous *rendezvous) {
    cs_bootstrap common = {.rank = launch->rank,
                           .size = launch->size,
                           .job = cs_identity_of(launch, settings),
                           .warn_after = settings->warn_after};
    cs_bootstrap *bootstrap;
    CS_TRY(open_bootstrap(launch, settings, &common, &bootstrap));
    cs_log(CS_LOG_DEBUG, "rank %d of %d meets its peers %s", common.rank, common.size,
           bootstrap->place);
    *rendezvous = (collshim_rendezvous){sizeof *rendezvous, bootstrap, cs_bootstrap_exchange};
    return COLLSHIM_OK;
}

void cs_rendezvous_close(collshim_rendezvous *rendezvous) {
    cs_bootstrap *bootstrap = rendezvous->context;
    if (bootstrap) {
        bootstrap->medium->close(bootstrap);
        rendezvous->context = NULL;
    }
}
