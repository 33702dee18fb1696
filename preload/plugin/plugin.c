/* Takes each call from libcollshim-pmpi.so to collshim or to MPI. Built once for each MPI ABI. */
#include "preload/plugin/errors.h"
#include "preload/plugin/large_counts.h"
#include "preload/plugin/route.h"
#include "preload/plugin/serve.h"
#include "preload/plugin/settings.h"

#include <stdlib.h>

/* From here, packing a whole buffer costs more than asking whether any rank has to. */
enum { LARGE_BYTES = 256 << 10 };

static const next_routines *next;

/* With a `request`, it only starts the call. MPI's error handler may never come back here. */
static int forward(mpi_call *call, MPI_Request *request) {
    call->words[routine_words[call->id]] = request;
    *call->inside = false;
    int code = call_with_words(
        (request ? next->nonblocking : next->blocking)[call->large_counts][call->id], call->words);
    *call->inside = true;
    return code;
}

static int fail(const mpi_call *call, const char *error) {
    collshim_stand_in_for(NULL);
    return raise_error(call->comm, call->name, error);
}

typedef struct started {
    MPI_Request request;
    int code;
} started;

static bool is_over(void *context) {
    started *call = context;
    int done = call->code != 0 || call->request == MPI_REQUEST_NULL;
    if (!done) {
        call->code = PMPI_Test(&call->request, &done, MPI_STATUS_IGNORE);
    }
    return done || call->code != 0;
}

static bool check(const mpi_call *call, const communicator *comm, collshim_operation waits_as,
                  started *pending) {
    collshim_dtype dtype = call->reduction.dtype;
    collshim_outside_call outside = {
        sizeof outside,           dtype,      call->bytes / collshim_dtype_size(dtype),
        call->reduction.name,     call->root, waits_as,
        pending ? is_over : NULL, pending};
    return collshim_check_call(comm->group, &outside) == COLLSHIM_OK;
}

/* Leaves the call's signature for the other ranks, and waits for none. */
static bool note(const mpi_call *call, const communicator *comm) {
    return check(call, comm, COLLSHIM_OP_BARRIER, &(started){MPI_REQUEST_NULL, 0});
}

/* The nonblocking form leaves the rank free to find a mismatch while it waits. */
static int start_and_check(mpi_call *call, const communicator *comm) {
    started pending = {MPI_REQUEST_NULL, 0};
    if (collshim_group_status(comm->group) != COLLSHIM_OK) {
        return fail(call, collshim_last_error());
    }
    int refusal = forward(call, &pending.request);
    if (refusal != 0) {
        return refusal;
    }
    return check(call, comm, COLLSHIM_OP_BARRIER, &pending) ? pending.code
                                                            : fail(call, collshim_last_error());
}

/* The check may make a rank wait only for those that it would wait for in MPI. */
static int check_and_forward(mpi_call *call, const communicator *comm) {
    bool passed;
    if (all_may_wait(call, comm)) {
        passed = check(call, comm, COLLSHIM_OP_BARRIER, NULL);
    } else if (call->bytes == 0 || call->form->sizes_differ) {
        /* Open MPI's nonblocking Gatherv and Scatterv would wait for ranks that have no data. */
        passed = note(call, comm);
    } else if (is_eager_on_a_node(call, comm)) {
        bool gathers = call->form->flow == TO_ROOT;
        passed = check(call, comm, gathers ? COLLSHIM_OP_GATHER : COLLSHIM_OP_BROADCAST, NULL);
    } else {
        return start_and_check(call, comm);
    }
    return passed ? forward(call, NULL) : fail(call, collshim_last_error());
}

/* Only a rank itself knows its datatypes. The check comes first, since it names the call. */
static bool ask_who_packs(const mpi_call *call, const communicator *comm, uint8_t *any) {
    *any = !call->send.is_dense || !call->recv.is_dense;
    return check(call, comm, COLLSHIM_OP_BARRIER, NULL) &&
           collshim_all_reduce(comm->group, any, any, 1, COLLSHIM_UINT8, COLLSHIM_MAX, NULL) ==
               COLLSHIM_OK;
}

static int run_on_group(mpi_call *call, const communicator *comm, outcome *how) {
    *how = route(call, comm);
    if (*how != SERVED) {
        return check_and_forward(call, comm);
    }
    uint8_t any_packs = false;
    if (call->bytes >= LARGE_BYTES && call->bytes != SIZE_MAX && !call->form->op &&
        !ask_who_packs(call, comm, &any_packs)) {
        return fail(call, collshim_last_error());
    }
    if (any_packs) {
        *how = LARGE_AND_SCATTERED;
        return forward(call, NULL);
    }
    if (call->reduction.is_logical && !note(call, comm)) { /* or MPI_LOR would match MPI_MAX */
        return fail(call, collshim_last_error());
    }
    const char *error = serve(call, comm);
    return error ? fail(call, error) : 0;
}

static int run_call(mpi_call *call, outcome *how) {
    communicator *comm = find_communicator(call->comm);
    if (comm && !comm->group && comm->why_no_group != LITTLE_USED) {
        *how = comm->why_no_group;
        return forward(call, NULL);
    }
    if (!comm || !read_call(call, comm->rank, comm->size)) {
        *how = BAD_ARGUMENTS;
        return forward(call, NULL);
    }
    collshim_stand_in_for(call->name);
    if (!comm->group) {
        note_use(comm, call->bytes, all_may_wait(call, comm));
        *how = comm->why_no_group;
    }
    int code = comm->group ? run_on_group(call, comm, how) : forward(call, NULL);
    collshim_stand_in_for(NULL);
    return code;
}

static int run(routine_id id, bool large_counts, void **words, bool *inside) {
    double began = settings.reports ? seconds_now() : 0;
    mpi_call call;
    begin_call(&call, id, large_counts, words);
    call.inside = inside;
    outcome how = BAD_ARGUMENTS;
    int *lists = NULL;
    int code = next->blocking[large_counts][id] || narrow_counts(&call, &lists)
                   ? run_call(&call, &how)
                   : fail(&call, "this MPI has no large counts");
    if (lists) {
        free(lists);
    }
    if (settings.reports) {
        tally(id, how, began);
    }
    return code;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first. So this runs
 * after the program's own callbacks, which may make collective calls, and before libcollshim's. */
static int on_finalize(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    double ended = seconds_now();
    collshim_stand_in_for("MPI_Finalize");
    bool all_came = close_communicators();
    collshim_stand_in_for(NULL);
    if (all_came && settings.reports) {
        print_report(ended);
    }
    return 0;
}

static int start(const next_routines *routines) {
    next = routines;
    collshim_stand_in_for("MPI_Init");
    const char *error = open_communicators();
    collshim_stand_in_for(NULL);
    if (error) {
        return raise_error(MPI_COMM_WORLD, "MPI_Init", error);
    }
    int key;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
    return PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

__attribute__((visibility("default")))
const preload_plugin collshim_preload_plugin = {start, run, release_communicator};
