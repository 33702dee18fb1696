/* Chooses the process's MPI, and loads the plug-in for its ABI. A process has one MPI at most, for
 * good. docs/launching.md gives the order of the choice. */
#ifndef CS_MPI_LOADER_H
#define CS_MPI_LOADER_H

#include "lib/mpi/libraries.h"
#include "lib/mpi/plugin/plugin.h"

/* NULL until an MPI is loaded. */
extern const cs_mpi_plugin *_Atomic cs_mpi_routines;

/* To find no MPI is no error. Two in the process are one, and so is a COLLSHIM_MPI that cannot be
 * loaded. */
collshim_status cs_mpi_load(const cs_settings *settings);

/* Takes only an MPI that is already in the process. */
collshim_status cs_mpi_adopt(void);

/* Adds a sentence to the thread's last error: which MPI is loaded and why, or why none is. */
void cs_mpi_explain_choice(void);

/* Of the MPI that is loaded. */
cs_mpi_family cs_mpi_loaded_family(void);
unsigned cs_mpi_protocols(void);
const char *cs_mpi_version(void);

/* Call it before MPI_Init. */
void cs_mpi_suit_launcher(void);

/* Fills in the fields on the MPI that the `mpi` backend would take. It loads none for good. */
collshim_status cs_mpi_describe_in_reach(const cs_settings *settings, collshim_library_info *info);

#endif
