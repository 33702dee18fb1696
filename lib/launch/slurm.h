/* What Slurm's variables do not say outright: whether they are this job's, and where nodes are. */
#ifndef CS_LAUNCH_SLURM_H
#define CS_LAUNCH_SLURM_H

#include "lib/launch/values.h"

/* Whether this process belongs to a batch script, and not to a step. */
bool cs_slurm_in_batch_script(void);

/* Whether Slurm started this process's task or script with the variable's present value. */
bool cs_slurm_task_inherited(const char *name);

/* Whether those variables are from another step than this process's. */
bool cs_slurm_pmix_is_left_over(void);
bool cs_slurm_pmi_is_left_over(void);

/* Whether another server than Slurm's has set PMIX_NAMESPACE. */
bool cs_slurm_pmix_is_foreign(void);

/* Where the step's nodes can be reached, with commas between them, as a string to free. */
collshim_status cs_slurm_step_hosts(double seconds, char **hosts);

#endif
