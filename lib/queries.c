/* The calls that only report. */
#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "config.h"
#include "lib/calls/plan.h"
#include "lib/group.h"

#include <stdio.h>

static collshim_capability capability(collshim_support support, const char *first,
                                      const char *second) {
    collshim_capability made = {sizeof made, support, ""};
    snprintf(made.detail, sizeof made.detail, "%s%s", first, second);
    return made;
}

static const char *composed_use(const cs_operation *operation) {
    return operation->reduces ? ", reduced by collshim's kernels" : "";
}

static collshim_capability on_mpi(const cs_operation *operation, collshim_dtype dtype,
                                  collshim_redop redop) {
    const char *routine = cs_mpi_offers(operation->pattern, dtype, redop);
    if (!routine) {
        return capability(COLLSHIM_SUPPORT_FALLBACK, "MPI_Isend and MPI_Irecv",
                          composed_use(operation));
    }
    if (operation->listed || operation->derived) {
        return capability(COLLSHIM_SUPPORT_FALLBACK, routine,
                          operation->listed ? " on the flattened list"
                                            : " on the flattened buffer");
    }
    return capability(COLLSHIM_SUPPORT_NATIVE, routine, "");
}

static collshim_capability judge(collshim_backend backend, const cs_operation *operation,
                                 collshim_dtype dtype, collshim_redop redop) {
    const char *refusal = operation->reduces ? cs_plan_refusal(dtype, redop) : NULL;
    if (refusal) {
        return capability(COLLSHIM_SUPPORT_NONE, refusal, "");
    }
    bool transfer =
        operation->pattern == COLLSHIM_OP_SEND || operation->pattern == COLLSHIM_OP_RECV;
    switch (backend) {
    case COLLSHIM_BACKEND_MPI:
        return transfer ? capability(COLLSHIM_SUPPORT_NATIVE, "MPI_Isend and MPI_Irecv", "")
                        : on_mpi(operation, dtype, redop);
    case COLLSHIM_BACKEND_GLOO:
        return capability(transfer ? COLLSHIM_SUPPORT_NATIVE : COLLSHIM_SUPPORT_FALLBACK,
                          "Gloo's send and recv", composed_use(operation));
    case COLLSHIM_BACKEND_SHM:
        return capability(COLLSHIM_SUPPORT_NATIVE, "shared memory", "");
    case COLLSHIM_BACKEND_LOCAL:
        return capability(COLLSHIM_SUPPORT_NATIVE, "a copy within the process", "");
    case COLLSHIM_BACKEND_MOCK:
        return capability(COLLSHIM_SUPPORT_NATIVE, "as if every peer had the same data", "");
    default:
        return capability(transfer ? COLLSHIM_SUPPORT_NATIVE : COLLSHIM_SUPPORT_FALLBACK,
                          "shared memory on a node, and send and recv between nodes",
                          composed_use(operation));
    }
}

collshim_status collshim_query_capability(collshim_backend backend, collshim_operation operation,
                                          collshim_dtype dtype, collshim_redop redop,
                                          collshim_capability *capability) {
    bool reduces = collshim_operation_reduces(operation);
    const char *unknown = !collshim_backend_name(backend)          ? "backend"
                          : !collshim_operation_name(operation)    ? "operation"
                          : !collshim_dtype_name(dtype)            ? "dtype"
                          : reduces && !collshim_redop_name(redop) ? "redop"
                                                                   : NULL;
    if (unknown) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "query_capability: `%s` is not a collshim_%s",
                        unknown, unknown);
    }
    collshim_capability answer = judge(backend, &cs_operations[operation], dtype, redop);
    return cs_sized_write("collshim_capability", capability, &answer, sizeof answer);
}

static collshim_backend backend_of(const collshim_group *group) {
    if (group->job->settings.backend != COLLSHIM_BACKEND_AUTO) {
        return group->job->settings.backend;
    }
    if (group->route != CS_OVER_NETWORK) {
        return group->route == CS_ALONE ? COLLSHIM_BACKEND_LOCAL : COLLSHIM_BACKEND_SHM;
    }
    if (group->layout.widest > 1) {
        return COLLSHIM_BACKEND_AUTO;
    }
    return group->job->over_mpi ? COLLSHIM_BACKEND_MPI : COLLSHIM_BACKEND_GLOO;
}

const char *cs_group_backend_name(const collshim_group *group) {
    if (backend_of(group) != COLLSHIM_BACKEND_AUTO) {
        return collshim_backend_name(backend_of(group));
    }
    return group->job->over_mpi ? "shm+mpi" : "shm+gloo";
}

collshim_status collshim_query_group(const collshim_group *group, collshim_group_info *info) {
    CS_TRY(cs_group_check_handle(group, "query_group"));
    const cs_job *job = group->job;
    int node = group->layout.node_of[group->rank];
    collshim_group_info answer = {.backend = backend_of(group),
                                  .name = cs_group_backend_name(group),
                                  .reason = job->reason,
                                  .nodes = group->layout.nodes,
                                  .node = node,
                                  .node_size = group->layout.sizes[node],
                                  .shared_bytes =
                                      group->shm.region_bytes + job->channel.rings.region_bytes,
                                  .timeout = cs_group_timeout(group)};
    return cs_sized_write("collshim_group_info", info, &answer, sizeof answer);
}

static collshim_status read_environment(cs_settings *settings) {
    return cs_settings_read(&(collshim_config){.struct_size = sizeof(collshim_config)}, settings);
}

collshim_status collshim_query_launch(collshim_launch_info *info) {
    cs_settings settings;
    cs_launch launch;
    CS_TRY(read_environment(&settings));
    CS_TRY(cs_launch_discover(&(collshim_config){.struct_size = sizeof(collshim_config)}, &settings,
                              cs_mpi_built_with, &launch));
    collshim_launch_info answer = {0, launch.launcher, launch.rank, launch.size, launch.mpi_job};
    return cs_sized_write("collshim_launch_info", info, &answer, sizeof answer);
}

collshim_status collshim_query_library(collshim_library_info *info) {
    cs_settings settings;
    const cs_kernel_set *kernels;
    CS_TRY(read_environment(&settings));
    CS_TRY(cs_process_kernels(settings.kernels, &kernels));
    collshim_library_info answer = {
        .version = PACKAGE_VERSION, .mpi_version = cs_mpi_version(), .kernels = kernels->name};
#ifdef HAVE_LIBGLOO
    answer.has_libgloo = true;
#endif
    return cs_sized_write("collshim_library_info", info, &answer, sizeof answer);
}
