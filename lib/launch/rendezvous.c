/* Chooses where the ranks of a job without MPI meet. */
#include "lib/launch/launch.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/bootstrap.h"
#include "lib/launch/slurm.h"

#include <string.h>

enum { HOST_BYTES = 256, LAST_PORT = 65535 };

/* Slurm steps get ports below Linux's ephemeral range, and clear of PyTorch's 29400 and 29500. */
enum { FIRST_STEP_PORT = 20000, STEP_PORTS = 9001, STEPS_PER_JOB = 97 };

static bool started_by(const cs_launch *launch, const char *launcher) {
    return strcmp(launch->launcher, launcher) == 0;
}

/* The job's number in the high half and the step's in the low, or 0 outside srun. */
static uint64_t step_id(const cs_launch *launch) {
    int job = 0;
    int step = 0;
    if (started_by(launch, "srun")) {
        cs_value_integer(cs_variable("SLURM_JOB_ID"), 0, INT_MAX, &job);
        cs_value_integer(cs_variable("SLURM_STEP_ID"), 0, INT_MAX, &step);
    }
    return (uint64_t)job << 32 | (uint64_t)step;
}

bool cs_rendezvous_is_set(const cs_launch *launch, const cs_settings *settings) {
    return settings->rendezvous_dir[0] || started_by(launch, "srun") ||
           (cs_variable_is_set("MASTER_ADDR") && cs_variable_is_set("MASTER_PORT"));
}

static collshim_status nowhere_to_meet(const cs_launch *launch, const char *missing) {
    bool foreign =
        !launch->mpi_job && (started_by(launch, "mpirun") || started_by(launch, "mpiexec"));
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "rank %d of %d cannot find its peers: %s is not set%s Set MASTER_ADDR and "
                    "MASTER_PORT to rank 0's host and a free port there, or "
                    "COLLSHIM_RENDEZVOUS_DIR to a folder that all ranks share.",
                    launch->rank, launch->size, missing,
                    foreign ? ", and the job's launcher belongs to another MPI than the one that "
                              "collshim uses, if any. Use the launcher and the library of one MPI, "
                              "or do without MPI."
                            : ".");
}

static collshim_status find_host(const cs_launch *launch, char host[HOST_BYTES]) {
    cs_value given = cs_variable("MASTER_ADDR");
    if (given.length > 2 && given.chars[0] == '[' && given.chars[given.length - 1] == ']') {
        given = (cs_value){given.chars + 1, given.length - 2}; /* IPv6, as in a URL */
    }
    bool one_node = cs_value_choice(cs_variable("SLURM_STEP_NUM_NODES"), "1") == 0;
    /* Frameworks fill in loopback by default, which cannot serve a step of several nodes. */
    bool useless = started_by(launch, "srun") && !one_node &&
                   cs_value_choice(given, "localhost|127.0.0.1|::1") >= 0;
    if (given.length > 0 && !useless) {
        return cs_value_text(given, host, HOST_BYTES)
                   ? COLLSHIM_OK
                   : cs_error(COLLSHIM_ERROR_LAUNCH, "MASTER_ADDR is too long for a host name");
    }
    if (!started_by(launch, "srun")) {
        return nowhere_to_meet(launch, "MASTER_ADDR");
    }
    cs_value nodes = one_node ? cs_value_of("127.0.0.1") : cs_variable("SLURM_STEP_NODELIST");
    if (!cs_slurm_first_host(nodes, host, HOST_BYTES)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "SLURM_STEP_NODELIST is \"%.*s\", which is not a list of hosts. Set "
                        "MASTER_ADDR to rank 0's host.",
                        nodes.length, nodes.chars);
    }
    return COLLSHIM_OK;
}

static collshim_status find_port(const cs_launch *launch, int *port) {
    if (cs_variable_is_set("MASTER_PORT")) {
        /* torchrun's agent keeps its own store on MASTER_PORT. */
        int taken = cs_value_choice(cs_variable("TORCHELASTIC_USE_AGENT_STORE"), "true") == 0;
        CS_TRY(cs_variable_integer("MASTER_PORT", 1, LAST_PORT - taken, port));
        *port += taken;
        return COLLSHIM_OK;
    }
    if (!started_by(launch, "srun")) {
        return nowhere_to_meet(launch, "MASTER_PORT");
    }
    uint64_t id = step_id(launch);
    *port = FIRST_STEP_PORT + (int)(((id >> 32) * STEPS_PER_JOB + (uint32_t)id) % STEP_PORTS);
    return COLLSHIM_OK;
}

collshim_status cs_rendezvous_open(const cs_launch *launch, const cs_settings *settings,
                                   collshim_rendezvous *rendezvous) {
    cs_bootstrap common = {.rank = launch->rank,
                           .size = launch->size,
                           .job = step_id(launch),
                           .warn_after = settings->warn_after};
    cs_bootstrap *bootstrap;
    if (settings->rendezvous_dir[0]) {
        CS_TRY(cs_bootstrap_in_folder(&common, settings->rendezvous_dir, &bootstrap));
    } else {
        char host[HOST_BYTES];
        int port;
        CS_TRY(find_host(launch, host));
        CS_TRY(find_port(launch, &port));
        CS_TRY(cs_bootstrap_over_tcp(&common, host, port, &bootstrap));
    }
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
