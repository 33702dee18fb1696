#include "lib/api/environment.h"

#include "base/error.h"
#include "base/sized.h"
#include "base/try.h"
#include "lib/mpi/session.h"

collshim_status cs_environment_read(const collshim_config *given, collshim_config *config,
                                    cs_settings *settings, cs_forced *forced) {
    *config = (collshim_config){.struct_size = sizeof *config};
    if (given) {
        CS_TRY(cs_sized_read("collshim_config", given, config, sizeof *config));
    }
    CS_TRY(cs_settings_read(config, settings));
    return cs_forced_read(settings->algorithm, forced);
}

collshim_status cs_environment_kernels(const cs_settings *settings, const cs_kernel_set **kernels) {
    *kernels = cs_kernels_find(settings->kernels);
    return *kernels ? COLLSHIM_OK
                    : cs_error(COLLSHIM_ERROR_LAUNCH,
                               "COLLSHIM_KERNELS is %s, which this CPU cannot run. Use auto.",
                               settings->kernels);
}

cs_mpi_state cs_environment_mpi(void) {
    cs_mpi_state mpi = {.protocols = cs_mpi_protocols()};
    if (cs_mpi_running()) {
        cs_mpi_routines->Comm_rank(cs_mpi_routines->comm_world, &mpi.rank);
        cs_mpi_routines->Comm_size(cs_mpi_routines->comm_world, &mpi.size);
    }
    return mpi;
}

/* Looks only for an MPI that the program has started, if it can. */
static collshim_status launch_without_starting_mpi(const collshim_config *config,
                                                   const cs_settings *settings, cs_launch *launch) {
    cs_mpi_adopt();
    cs_mpi_state mpi = cs_environment_mpi();
    return cs_launch_discover(config, settings, mpi.size ? mpi : (cs_mpi_state){0}, launch);
}

collshim_status cs_environment_launch(const collshim_config *config, const cs_settings *settings,
                                      cs_launch *launch) {
    if (settings->no_mpi || settings->backend == COLLSHIM_BACKEND_MOCK ||
        settings->backend == COLLSHIM_BACKEND_LOCAL) {
        return launch_without_starting_mpi(config, settings, launch);
    }
    if (settings->avoid_mpi &&
        launch_without_starting_mpi(config, settings, launch) == COLLSHIM_OK &&
        (launch->size == 1 || config->rendezvous || cs_rendezvous_is_set(launch, settings))) {
        return COLLSHIM_OK;
    }
    CS_TRY(cs_mpi_load(settings));
    return cs_launch_discover(config, settings, cs_environment_mpi(), launch);
}
