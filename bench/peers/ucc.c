/* UCC as a plug-in of collshim-bench, through its own API. MPI only introduces the ranks. */
#include "bench/bench.h"
#include "bench/support.h"

#include <collshim/mpi.h>
#include <ucc/api/ucc.h>

static ucc_lib_h library;
static ucc_context_h context;
static ucc_team_h team;
static ucc_coll_args_t arguments;

static void require_ucc(ucc_status_t status) {
    if (status != UCC_OK) {
        die("UCC: %s", ucc_status_string(status));
    }
}

static ucc_status_t introduce(void *mine, void *all, size_t bytes, void *unused, void **request) {
    *request = unused;
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
    return UCC_OK;
}

static ucc_status_t already_done(void *request) {
    (void)request;
    return UCC_OK;
}

static void create_context(ucc_oob_coll_t introductions) {
    const ucc_lib_params_t library_parameters = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                                 .thread_mode = UCC_THREAD_SINGLE};
    ucc_lib_config_h library_config;
    require_ucc(ucc_lib_config_read(NULL, NULL, &library_config));
    require_ucc(ucc_init(&library_parameters, library_config, &library));
    ucc_lib_config_release(library_config);

    const ucc_context_params_t parameters = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB,
                                             .oob = introductions};
    ucc_context_config_h config;
    require_ucc(ucc_context_config_read(library, NULL, &config));
    require_ucc(ucc_context_create(library, &parameters, config, &context));
    ucc_context_config_release(config);
}

static const char *open_ucc(const bench_job *job) {
    const ucc_oob_coll_t introductions = {.allgather = introduce,
                                          .req_test = already_done,
                                          .req_free = already_done,
                                          .n_oob_eps = job->size,
                                          .oob_ep = job->rank};
    create_context(introductions);
    const ucc_team_params_t parameters = {.mask = UCC_TEAM_PARAM_FIELD_OOB, .oob = introductions};
    require_ucc(ucc_team_create_post(&context, 1, &parameters, &team));
    ucc_status_t status;
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS) {
        ucc_context_progress(context);
    }
    require_ucc(status);
    return ucc_get_version_string();
}

static void close_ucc(void) {
    while (ucc_team_destroy(team) == UCC_INPROGRESS) {
        ucc_context_progress(context);
    }
    require_ucc(ucc_context_destroy(context));
    require_ucc(ucc_finalize(library));
}

static ucc_coll_buffer_info_t describe(const bench_call *call, char *buffer, bool per_rank) {
    return (ucc_coll_buffer_info_t){.buffer = buffer,
                                    .count = call->count * (per_rank ? call->job->size : 1),
                                    .datatype = UCC_DT_FLOAT32,
                                    .mem_type = UCC_MEMORY_TYPE_HOST};
}

static bool prepare(const bench_call *call) {
    static const ucc_coll_type_t collectives[COLLSHIM_OP_RECV + 1] = {
        [COLLSHIM_OP_ALL_REDUCE] = UCC_COLL_TYPE_ALLREDUCE,
        [COLLSHIM_OP_REDUCE] = UCC_COLL_TYPE_REDUCE,
        [COLLSHIM_OP_BROADCAST] = UCC_COLL_TYPE_BCAST,
        [COLLSHIM_OP_ALL_GATHER_INTO_TENSOR] = UCC_COLL_TYPE_ALLGATHER,
        [COLLSHIM_OP_GATHER] = UCC_COLL_TYPE_GATHER,
        [COLLSHIM_OP_REDUCE_SCATTER_TENSOR] = UCC_COLL_TYPE_REDUCE_SCATTER,
        [COLLSHIM_OP_ALL_TO_ALL_SINGLE] = UCC_COLL_TYPE_ALLTOALL,
        [COLLSHIM_OP_BARRIER] = UCC_COLL_TYPE_BARRIER,
    };
    const bench_operation *operation = call->operation;
    const bool in_place = operation->id == COLLSHIM_OP_ALL_REDUCE && call->send == call->recv;
    arguments = (ucc_coll_args_t){
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = in_place ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0,
        .coll_type = collectives[operation->id],
        .src.info = describe(call, call->send, operation->send_per_rank),
        .dst.info = describe(call, call->recv, operation->recv_per_rank),
        .op = UCC_OP_SUM,
    };
    return arguments.coll_type && call->dtype == COLLSHIM_FLOAT32 && call->redop == COLLSHIM_SUM;
}

static void run(const bench_call *call) {
    ucc_coll_req_h request;
    arguments.root = call->root;
    require_ucc(ucc_collective_init(&arguments, &request, team));
    require_ucc(ucc_collective_post(request));
    while (ucc_collective_test(request) == UCC_INPROGRESS) {
        ucc_context_progress(context);
    }
    require_ucc(ucc_collective_test(request));
    require_ucc(ucc_collective_finalize(request));
}

const bench_contender bench_plugin = {
    .name = "ucc",
    .needs_mpi = true,
    .open = open_ucc,
    .prepare = prepare,
    .run = run,
    .close = close_ucc,
};
