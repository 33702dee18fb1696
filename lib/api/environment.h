/* What a process can know of its job before it meets any peer. */
#ifndef CS_API_ENVIRONMENT_H
#define CS_API_ENVIRONMENT_H

#include "lib/coll/forced.h"
#include "lib/kernels/kernels.h"
#include "lib/launch/launch.h"

/* Reads and checks all settings. `given` may be NULL, and `config` becomes its complete form. */
collshim_status cs_environment_read(const collshim_config *given, collshim_config *config,
                                    cs_settings *settings, cs_forced *forced);

/* The kernel set that the settings name, or an error if this CPU lacks it. */
collshim_status cs_environment_kernels(const cs_settings *settings, const cs_kernel_set **kernels);

/* Loads the MPI that the job would use, if any, and finds the launch. */
collshim_status cs_environment_launch(const collshim_config *config, const cs_settings *settings,
                                      cs_launch *launch);

/* What the MPI that is loaded speaks, and its world if it is running. */
cs_mpi_state cs_environment_mpi(void);

#endif
