#include "lib/api/environment.h"

#include "base/error.h"
#include "base/sized.h"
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

collshim_status cs_environment_launch(const collshim_config *config, const cs_settings *settings,
                                      cs_launch *launch) {
    /* These start no MPI. They look only for one that the program has started, if they can. */
    if (settings->no_mpi || settings->backend == COLLSHIM_BACKEND_MOCK ||
        settings->backend == COLLSHIM_BACKEND_LOCAL) {
        cs_mpi_adopt();
    } else {
        CS_TRY(cs_mpi_load(settings, config->rendezvous));
    }
    bool usable = !settings->no_mpi || cs_mpi_running();
    return cs_launch_discover(config, settings, usable ? cs_mpi_loaded_family() : CS_NO_MPI,
                              launch);
}
