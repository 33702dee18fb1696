/* The calls that report on a group, the launch and the library. */
#include "base/descriptors.h"
#include "base/sized.h"
#include "config.h"
#include "fallback/gloo/gloo.h"
#include "lib/api/environment.h"
#include "lib/api/group.h"

collshim_status collshim_query_group(const collshim_group *group, collshim_group_info *info) {
    CS_TRY(cs_group_check_handle(group, "query_group"));
    const cs_members *members = &group->members;
    const cs_layout *layout = &group->engine.layout;
    const cs_shape *shape = &group->engine.shape;
    int node = layout->node_of[members->rank];
    collshim_group_info answer = {.backend = cs_group_backend(group),
                                  .name = members->backend,
                                  .reason = group->job->reason,
                                  .nodes = layout->nodes,
                                  .node = node,
                                  .node_size = layout->sizes[node],
                                  .shared_bytes = group->engine.shm.region_bytes +
                                                  members->control->channel.rings.region_bytes,
                                  .timeout = cs_members_timeout(members),
                                  .threads = shape->threads,
                                  .packages = cs_levels_domains(&group->engine.levels, CS_PACKAGE),
                                  .caches = shape->caches,
                                  .out_of_order = shape->out_of_order,
                                  .any_order = shape->any_order,
                                  .eager = shape->eager};
    return cs_sized_write("collshim_group_info", info, &answer, sizeof answer);
}

collshim_status collshim_query_launch(collshim_launch_info *info) {
    CS_ENTER_LIBRARY();
    CS_RESERVE_STANDARD_DESCRIPTORS();
    collshim_config config;
    cs_settings settings;
    cs_forced forced;
    cs_launch launch;
    CS_TRY(cs_environment_read(NULL, &config, &settings, &forced));
    CS_TRY(cs_environment_launch(&config, &settings, &launch));
    if (!launch.size) {
        return cs_task_refuse_unsized(&(cs_task){.launcher = launch.by},
                                      "Only MPI can tell, once it has started.");
    }
    collshim_launch_info answer = {0, launch.launcher, launch.rank, launch.size, launch.mpi_job};
    return cs_sized_write("collshim_launch_info", info, &answer, sizeof answer);
}

collshim_status collshim_query_library(collshim_library_info *info) {
    CS_ENTER_LIBRARY();
    collshim_config config;
    cs_settings settings;
    cs_forced forced;
    const cs_kernel_set *kernels;
    CS_TRY(cs_environment_read(NULL, &config, &settings, &forced));
    CS_TRY(cs_environment_kernels(&settings, &kernels));
    collshim_library_info answer = {.version = PACKAGE_VERSION,
                                    .kernels = kernels->name,
                                    .has_libgloo = cs_gloo_is_installed()};
    CS_TRY(cs_mpi_describe_in_reach(&settings, &answer));
#ifdef HAVE_HWLOC
    answer.has_hwloc = true;
#endif
    return cs_sized_write("collshim_library_info", info, &answer, sizeof answer);
}
