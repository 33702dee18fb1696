#include "lib/api/connect.h"

#include "base/sized.h"
#include "fallback/gloo/gloo.h"
#include "fallback/wait_threads.h"
#include "lib/api/terms.h"
#include "lib/mpi/funnel.h"

static collshim_status take_transport(cs_job *job, const collshim_transport *given) {
    collshim_transport *ours = &job->transport;
    CS_TRY(cs_sized_read("collshim_transport", given, ours, sizeof *ours));
    bool waits = ours->test || (ours->wait && ours->interrupt);
    bool natives = !ours->offers || (ours->team_open && ours->team_run && ours->team_close);
    if (!ours->connect || !ours->disconnect || !ours->send || !ours->recv || !ours->release ||
        !waits || !natives || ours->max_tag < INT16_MAX) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "the transport lacks something that collshim/backend.h requires");
    }
    return COLLSHIM_OK;
}

static collshim_status choose_transport(cs_job *job, const collshim_config *config) {
    job->over_mpi = job->mpi && job->mpi_may_carry;
    bool needs_funnel = false;
    if (job->over_mpi) {
        CS_TRY(cs_mpi_needs_funnel(job->mpi, job->settings.timeout, &needs_funnel));
    }
    /* A framework that brings a transport counts on calls that progress by themselves. */
    job->over_mpi &=
        !needs_funnel || !config->transport || job->settings.backend == COLLSHIM_BACKEND_MPI;
    job->control.funneled = job->over_mpi && needs_funnel;
    if (job->over_mpi) {
        return cs_mpi_transport(job->mpi, &job->transport);
    }
    if (config->transport) {
        return take_transport(job, config->transport);
    }
    CS_TRY(cs_gloo_create(&job->transport));
    job->libgloo = job->transport.context;
    return COLLSHIM_OK;
}

static collshim_status connect_nodes(cs_job *job, const collshim_config *config,
                                     const collshim_rendezvous *rendezvous) {
    if (job->settings.backend == COLLSHIM_BACKEND_SHM) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the shm backend needs all ranks on one node, but these %d ranks are in %d "
                        "sets that cannot share memory. Use COLLSHIM_BACKEND=auto.",
                        job->control.size, job->node.nodes);
    }
    CS_TRY(choose_transport(job, config));
    collshim_transport *transport = &job->transport;
    CS_TRY(transport->connect(transport->context, job->control.rank, job->control.size, rendezvous,
                              job->settings.timeout));
    job->control.transport = transport;
    if (job->over_mpi) {
        CS_TRY(cs_lifeline_open(&job->control.lifeline, job->control.rank, job->control.size,
                                rendezvous, job->settings.timeout));
    }
    if (job->control.funneled) {
        CS_TRY(cs_funnel(transport));
    }
    job->terms.shape.message_bytes = cs_message_bytes(job->settings.chunk, transport->test);
    job->terms.shape.offers = transport->offers;
    job->control.has_urgent_tag = !transport->test && transport->resumable;
    cs_peers peers = {job->control.size, rendezvous, job->settings.timeout};
    return transport->test ? COLLSHIM_OK : cs_wait_on_threads(transport, job->control.rank, &peers);
}

collshim_status cs_connect(cs_job *job, const collshim_config *config,
                           const collshim_rendezvous *rendezvous) {
    collshim_backend backend = job->settings.backend;
    bool share = backend == COLLSHIM_BACKEND_AUTO || backend == COLLSHIM_BACKEND_SHM;
    if (!job->settings.no_mpi) {
        cs_mpi_drive_in_waits();
    }
    job->terms.threads = config->run_in_parallel
                             ? (cs_threads){config->run_in_parallel, config->pool}
                             : (cs_threads){cs_pool_run, &job->terms.own_pool};
    CS_TRY(cs_agree_on_terms(job, rendezvous));
    CS_TRY(cs_node_find(rendezvous, job->control.rank, job->control.size, &job->settings, share,
                        &job->node));
    return job->node.nodes > 1 ? connect_nodes(job, config, rendezvous) : COLLSHIM_OK;
}
