/* What a group does for its algorithms: it paces their waits, and ends those that should end. */
#ifndef CS_HOSTING_H
#define CS_HOSTING_H

#include "lib/group.h"

/* The team's segment has been shared. */
collshim_status cs_hosting_open_shm(collshim_group *group);
collshim_status cs_hosting_open_network(collshim_group *group);

/* For handing over shared memory within the group. */
cs_patience cs_hosting_patience(collshim_group *group);

/* The rest is for the collective that is running. */

double cs_hosting_timeout(const collshim_group *group);

/* Runs it on the transport's own collective. */
collshim_status cs_hosting_run_natively(collshim_group *group, const cs_call *call);

/* Fails the group for what an algorithm returned, after finding out who is to blame. */
void cs_hosting_fail(collshim_group *group, collshim_status status);

#endif
