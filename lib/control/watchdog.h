/* A transport's blocking call cannot be taken back, and may write to the user's buffers whenever
 * its peers come round. If one is stuck, ending the job is the only safe way out. */
#ifndef CS_CONTROL_WATCHDOG_H
#define CS_CONTROL_WATCHDOG_H

#include "lib/control/members.h"

/* Around each such call. */
void cs_watchdog_arm(cs_members *group, double timeout);
void cs_watchdog_disarm(cs_members *group);

/* For the service thread, with the control lock. Does not return if the group's call is stuck.
 * Otherwise returns whether it dropped the lock. */
bool cs_watchdog_check(cs_members *group);

#endif
