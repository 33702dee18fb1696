/* What the library keeps for the whole process: its jobs, and what happens at fork and exit. */
#ifndef CS_LIB_PROCESS_H
#define CS_LIB_PROCESS_H

#include "base/process.h"
#include "lib/kernels/kernels.h"

struct cs_job;

void cs_process_remember(struct cs_job *job);
void cs_process_forget(struct cs_job *job);

/* Closes the jobs that use MPI, which the program is about to finalize. */
void cs_process_leave_mpi(void);

/* The kernel set of that name, or an error if this CPU lacks it. */
collshim_status cs_process_kernels(const char *name, const cs_kernel_set **kernels);

#endif
