#include "preload/plugin/route.h"

#include "preload/plugin/settings.h"

/* The largest message whose sender MPI does not keep waiting. */
#ifdef FOR_OPEN_MPI
enum { EAGER_ON_A_NODE = 4 << 10 };
#else
enum { EAGER_ON_A_NODE = 16 << 10 };
#endif
enum { EAGER_BETWEEN_NODES = 64 << 10 };

/* See collshim_group_make_eager(). */
enum { EAGER_IN_COLLSHIM = 4 << 10 };

bool all_may_wait(const mpi_call *call, const communicator *comm) {
    if (call->form->flow == AMONG_ALL) {
        return call->bytes != 0;
    }
    bool on_a_node = comm->group && !comm->spans_nodes;
    return !call->form->is_never_served &&
           call->bytes > (on_a_node ? EAGER_ON_A_NODE : EAGER_BETWEEN_NODES);
}

bool is_eager_on_a_node(const mpi_call *call, const communicator *comm) {
    return !comm->spans_nodes && call->bytes <= EAGER_ON_A_NODE;
}

static bool goes_eagerly(const mpi_call *call, const communicator *comm) {
    size_t parts = call->id == R_Scatter ? (size_t)comm->size - 1 : 1;
    return !comm->spans_nodes && call->bytes * parts <= EAGER_IN_COLLSHIM;
}

/* A plan that is refused is served too, which tells the user why it cannot run. */
static bool user_has_a_plan(const mpi_call *call, const communicator *comm) {
    bool uneven = call->send.counts || call->recv.counts;
    size_t bytes = call->bytes == SIZE_MAX ? 0 : call->bytes / (uneven ? (size_t)comm->size : 1);
    collshim_plan_query query = {sizeof query,
                                 .operation = call->form->operation,
                                 .dtype = call->reduction.dtype,
                                 .redop = call->reduction.redop,
                                 .bytes =
                                     bytes - bytes % collshim_dtype_size(call->reduction.dtype),
                                 .group = comm->group};
    collshim_plan_phase phase = {.struct_size = sizeof phase};
    return comm->over_gloo || collshim_query_plan(&query, 0, &phase) != COLLSHIM_OK || phase.chosen;
}

outcome route(const mpi_call *call, const communicator *comm) {
    if (call->id == R_Barrier) { /* the check is one */
        return SERVED;
    }
    if (call->form->is_never_served) {
        return NO_SUCH_CALL;
    }
    if (call->bytes == 0) {
        return EMPTY;
    }
    if (call->form->op && !call->reduction.is_served) {
        return NO_SUCH_REDUCTION;
    }
    if (settings.serve == SERVE_NONE) {
        return ASKED_NOT_TO;
    }
    if (settings.serve == SERVE_NODE && settings.takes_gpu_memory) {
        return GPU_MEMORY;
    }
    if (settings.serve == SERVE_NODE && comm->spans_nodes && !user_has_a_plan(call, comm)) {
        return BETWEEN_NODES;
    }
    return all_may_wait(call, comm) || goes_eagerly(call, comm) ? SERVED : MUST_NOT_WAIT;
}
