/* The end of a group: its collectives finish, and then it says goodbye. */
#ifndef CS_API_CLOSING_H
#define CS_API_CLOSING_H

#include "lib/api/group.h"

/* Says goodbye, and lets go of all but the handle. Without `may_drain`, it aborts pending calls. */
collshim_status cs_group_leave(collshim_group *group, int exit_status, bool may_drain);
void cs_group_leave_all(cs_job *job, int exit_status, bool may_drain);

void cs_group_drop_candidates(collshim_group *group);

#endif
