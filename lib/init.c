/* The start of a job: find the peers, choose the backend, connect. */
#include "base/sized.h"
#include "base/text.h"
#include "base/try.h"
#include "config.h"
#include "fallback/gloo/gloo.h"
#include "fallback/wait_threads.h"
#include "lib/group.h"
#include "lib/process.h"
#include "lib/service.h"
#include "lib/topology/topology.h"

#include <stdlib.h>

/* A transport that has to be waited for on threads pays more for each message. */
enum { BLOCKING_MESSAGE_BYTES = 512 << 10 };

/* What has to be the same on all ranks, and what this one would like. */
typedef struct terms {
    uint64_t version;
    uint64_t backend;
    uint64_t forced_chunk;
    uint64_t chunk;
    uint64_t distance_matters;
} terms;

static collshim_status differ(const cs_job *job, const char *what, const char *first,
                              const bool *others) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    cs_text_add(&text, "%s must be the same on all ranks, but rank 0 has %s and ", what, first);
    cs_text_add_ranks(&text, others, job->size);
    return cs_error(COLLSHIM_ERROR_LAUNCH, "%s something else", message);
}

/* Marks the ranks whose `field` is not rank 0's. */
static bool any_other(const cs_job *job, const terms *all, size_t field, bool *others) {
    bool any = false;
    for (int rank = 0; rank < job->size; rank++) {
        any |= others[rank] =
            memcmp((const char *)&all[rank] + field, (const char *)all + field, sizeof(uint64_t));
    }
    return any;
}

static collshim_status compare_terms(cs_job *job, const terms *all, bool *others) {
    if (any_other(job, all, offsetof(terms, version), others)) {
        return differ(job, "collshim's version", "one", others);
    }
    if (any_other(job, all, offsetof(terms, backend), others)) {
        return differ(job, "COLLSHIM_BACKEND", collshim_backend_name(all->backend), others);
    }
    if (any_other(job, all, offsetof(terms, forced_chunk), others)) {
        return differ(job, "COLLSHIM_CHUNK", all->forced_chunk ? "one size" : "none", others);
    }
    job->distance_matters = true;
    for (int rank = 0; rank < job->size; rank++) {
        job->chunk = cs_min(job->chunk, all[rank].chunk);
        job->distance_matters &= all[rank].distance_matters != 0;
    }
    return COLLSHIM_OK;
}

static collshim_status agree_on_terms(cs_job *job, const collshim_rendezvous *rendezvous) {
    size_t chunk = job->settings.chunk ? job->settings.chunk : cs_topology_chunk();
    job->chunk = cs_whole_lines(cs_min(chunk, CS_LARGEST_CHUNK));
    terms mine = {COLLSHIM_VERSION_MAJOR << 20 | COLLSHIM_VERSION_MINOR << 10 |
                      COLLSHIM_VERSION_PATCH,
                  job->settings.backend, job->settings.chunk, job->chunk, cs_distance_matters()};
    terms *all = malloc((size_t)job->size * (sizeof *all + sizeof(bool)));
    if (!all) {
        return cs_no_memory();
    }
    collshim_status status =
        rendezvous->exchange(rendezvous->context, &mine, all, sizeof mine, job->settings.timeout);
    if (status == COLLSHIM_OK) {
        status = compare_terms(job, all, (bool *)(all + job->size));
    }
    free(all);
    return status;
}

static collshim_status take_transport(cs_job *job, const collshim_transport *given) {
    collshim_transport *ours = &job->transport;
    CS_TRY(cs_sized_read("collshim_transport", given, ours, sizeof *ours));
    bool waits = ours->test || (ours->wait && ours->interrupt);
    bool teams = !ours->offers || (ours->team_open && ours->team_run && ours->team_close);
    if (!ours->connect || !ours->disconnect || !ours->send || !ours->recv || !ours->release ||
        !waits || !teams || ours->max_tag < INT16_MAX) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "the transport lacks something that collshim/backend.h requires");
    }
    return COLLSHIM_OK;
}

static collshim_status choose_transport(cs_job *job, const collshim_config *config) {
    job->over_mpi = job->mpi && job->settings.backend != COLLSHIM_BACKEND_GLOO;
    if (job->over_mpi) {
        return cs_mpi_transport(job->mpi, &job->transport);
    }
    if (config->transport) {
        return take_transport(job, config->transport);
    }
#ifdef HAVE_LIBGLOO
    CS_TRY(cs_gloo_create(&job->transport));
    job->libgloo = job->transport.context;
    return COLLSHIM_OK;
#else
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "this job needs Gloo, and collshim was built without it. Start the job with "
                    "mpirun, or install libgloo-dev and build the C library again. The Python "
                    "package never has libgloo; its PyTorch backend uses PyTorch's Gloo.");
#endif
}

static collshim_status connect_nodes(cs_job *job, const collshim_config *config,
                                     const collshim_rendezvous *rendezvous) {
    if (job->settings.backend == COLLSHIM_BACKEND_SHM) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the shm backend needs all ranks on one node, but these %d ranks are in %d "
                        "sets that cannot share memory. Use COLLSHIM_BACKEND=auto.",
                        job->size, job->node.nodes);
    }
    CS_TRY(choose_transport(job, config));
    collshim_transport *transport = &job->transport;
    CS_TRY(transport->connect(transport->context, job->rank, job->size, rendezvous,
                              job->settings.timeout));
    job->connected = true;
    size_t usual = transport->test ? CS_ENVELOPE_BYTES : BLOCKING_MESSAGE_BYTES;
    job->message_bytes = job->settings.chunk ? cs_min(job->settings.chunk, usual) : usual;
    return transport->test ? COLLSHIM_OK : cs_wait_on_threads(transport);
}

static collshim_status meet(cs_job *job, const collshim_config *config,
                            const collshim_rendezvous *rendezvous) {
    collshim_backend backend = job->settings.backend;
    bool share = backend == COLLSHIM_BACKEND_AUTO || backend == COLLSHIM_BACKEND_SHM;
    CS_TRY(agree_on_terms(job, rendezvous));
    CS_TRY(cs_node_find(rendezvous, job->rank, job->size, &job->settings, share, &job->node));
    return job->node.nodes > 1 ? connect_nodes(job, config, rendezvous) : COLLSHIM_OK;
}

static collshim_status find_peers(cs_job *job, const collshim_config *config,
                                  const cs_launch *launch) {
    collshim_rendezvous rendezvous;
    if (job->mpi) {
        rendezvous = cs_mpi_rendezvous(job->mpi);
        return meet(job, config, &rendezvous);
    }
    if (config->rendezvous) {
        CS_TRY(cs_sized_read("collshim_rendezvous", config->rendezvous, &rendezvous,
                             sizeof rendezvous));
        return rendezvous.exchange
                   ? meet(job, config, &rendezvous)
                   : cs_error(COLLSHIM_ERROR_ARGUMENT, "the rendezvous has no exchange function");
    }
    CS_TRY(cs_rendezvous_open(launch, &job->settings, &rendezvous));
    collshim_status status = meet(job, config, &rendezvous);
    cs_rendezvous_close(&rendezvous);
    return status;
}

static collshim_status join_mpi(cs_job *job, const collshim_config *config, cs_launch *launch) {
    collshim_backend backend = job->settings.backend;
    bool unlaunched = !strcmp(launch->launcher, "none");
    bool only_to_meet = backend == COLLSHIM_BACKEND_SHM || backend == COLLSHIM_BACKEND_GLOO;
    if (backend == COLLSHIM_BACKEND_MOCK || (only_to_meet && config->rendezvous)) {
        return COLLSHIM_OK;
    }
    /* A launcher that we do not know still shows in an MPI that the program has started. */
    if (unlaunched && (backend == COLLSHIM_BACKEND_MPI || cs_mpi_running())) {
        CS_TRY(cs_mpi_open_world(&job->settings, &job->mpi));
        *launch = cs_mpi_launch(job->mpi);
        return COLLSHIM_OK;
    }
    if (backend == COLLSHIM_BACKEND_MPI && !launch->mpi_job) {
        return cs_error(
            COLLSHIM_ERROR_LAUNCH,
            "the mpi backend needs an MPI job, and this one's ranks come from %s. Start "
            "it with mpirun or srun --mpi=pmix, or use COLLSHIM_BACKEND=auto.",
            launch->launcher);
    }
    if (!launch->mpi_job || backend == COLLSHIM_BACKEND_LOCAL ||
        (launch->size == 1 && backend != COLLSHIM_BACKEND_MPI && !cs_mpi_running())) {
        return COLLSHIM_OK;
    }
    CS_TRY(cs_mpi_open_world(&job->settings, &job->mpi));
    cs_launch seen = cs_mpi_launch(job->mpi);
    if (seen.size != launch->size) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s started this process as rank %d of %d, but MPI makes it rank %d of %d. "
                        "Use the mpirun of the MPI that collshim was built with (%s), or srun "
                        "--mpi=pmix.",
                        launch->launcher, launch->rank, launch->size, seen.rank, seen.size,
                        cs_mpi_version());
    }
    return cs_mpi_renumber(&job->mpi, launch->rank, &job->settings);
}

static const char *explain(const cs_job *job) {
    if (job->settings.backend != COLLSHIM_BACKEND_AUTO) {
        return "it was asked for";
    }
    if (!job->connected) {
        return job->size == 1 ? "there is one rank" : "all ranks share memory";
    }
    return job->over_mpi ? "the ranks are on several nodes of an MPI job"
                         : "the ranks are on several nodes, and there is no MPI job";
}

static collshim_status set_up(cs_job *job, const collshim_config *given) {
    collshim_config config = {.struct_size = sizeof config};
    if (given) {
        CS_TRY(cs_sized_read("collshim_config", given, &config, sizeof config));
    }
    CS_TRY(cs_settings_read(&config, &job->settings));
    CS_TRY(cs_process_kernels(job->settings.kernels, &job->kernels));
    cs_launch launch;
    if (job->mpi) {
        launch = cs_mpi_launch(job->mpi);
    } else {
        CS_TRY(cs_launch_discover(&config, &job->settings, cs_mpi_built_with, &launch));
        CS_TRY(join_mpi(job, &config, &launch));
    }
    job->rank = launch.rank;
    job->size = launch.size;
    if (job->settings.backend == COLLSHIM_BACKEND_LOCAL && job->size > 1) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the local backend is for one rank, and %s started %d. Use "
                        "COLLSHIM_BACKEND=auto, or mock to pretend.",
                        launch.launcher, job->size);
    }
    if (cs_has_peers(job)) {
        CS_TRY(find_peers(job, &config, &launch));
    }
    job->reason = explain(job);
    return cs_service_start(job);
}

collshim_status cs_job_start(const collshim_config *config, cs_mpi *mpi, collshim_group **world) {
    cs_job *job = malloc(sizeof *job);
    if (!job) {
        if (mpi) {
            cs_mpi_close(mpi, false);
        }
        return cs_no_memory();
    }
    *job = (cs_job){.mpi = mpi,
                    .node.segment = CS_NO_SEGMENT,
                    .generation = cs_process_generation,
                    .references = 1,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&job->hellos);
    TAILQ_INIT(&job->streaming);
    collshim_status status = set_up(job, config);
    cs_process_remember(job);
    if (status == COLLSHIM_OK) {
        status = cs_group_form(job, NULL, NULL, job->size, job->settings.timeout, world);
    }
    if (status != COLLSHIM_OK) {
        cs_saved_error saved = cs_error_save();
        cs_job_lock(job);
        job->tainted = true;
        cs_job_unlock(job);
        cs_job_close(job);
        cs_error_restore(&saved);
    }
    cs_job_release(job);
    return status;
}

collshim_status collshim_init(const collshim_config *config, collshim_group **world) {
    if (!world) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init: `world` is NULL");
    }
    *world = NULL;
    return cs_job_start(config, NULL, world);
}
