/* Finds the process's MPI, and loads the plug-in for its ABI. A process has one MPI at most, for
 * good. */
#ifndef CS_MPI_LOADER_H
#define CS_MPI_LOADER_H

#include "base/text.h"
#include "lib/launch/launch.h"
#include "lib/mpi/plugin/plugin.h"

/* NULL until an MPI is loaded. */
extern const cs_mpi_plugin *_Atomic cs_mpi_routines;

/* Takes the MPI that is in the process, else COLLSHIM_MPI's, else the launcher's. To have none is
 * no error, and `absence` then says why. To have two in the process is one. */
collshim_status cs_mpi_load(const cs_settings *settings, cs_text *absence);

/* Only the first of those. */
collshim_status cs_mpi_adopt(void);

/* Of the MPI that is loaded. */
cs_mpi_family cs_mpi_loaded_family(void);
const char *cs_mpi_version(void);

/* Of the MPI that the `mpi` backend would take, or "none". It loads none for good. */
const char *cs_mpi_version_in_reach(const cs_settings *settings);

#endif
