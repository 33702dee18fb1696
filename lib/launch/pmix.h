/* A question for a PMIx server. */
#ifndef CS_LAUNCH_PMIX_H
#define CS_LAUNCH_PMIX_H

#include <collshim.h>

/* `local_size` counts the job's tasks on this node, and is 0 if the server does not say.
 * `for_mpi` says that an MPI is loaded which will talk to the same server. */
collshim_status cs_pmix_ask(bool for_mpi, double seconds, int *size, int *local_size);

/* Ends the process that asked. Call it once MPI has started on all ranks. */
void cs_pmix_dismiss(void);

#endif
