/* A transport's blocking call cannot be taken back, and may write to the user's buffers whenever
 * its peers come round. If one is stuck, ending the job is the only safe way out. */
#ifndef CS_WATCHDOG_H
#define CS_WATCHDOG_H

#include "lib/group.h"

/* Around each such call. */
void cs_watchdog_arm(collshim_group *group, double timeout);
void cs_watchdog_disarm(collshim_group *group);

/* For the service thread, with the job's lock. Does not return if a call is stuck. */
void cs_watchdog_check(cs_job *job, double now);

#endif
