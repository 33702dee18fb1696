/* Joining and leaving a group. Each member greets every other over the control channel, so
 * non-members take no part, and each can name those that are absent. All need the control lock. */
#ifndef CS_CONTROL_JOINING_H
#define CS_CONTROL_JOINING_H

#include "lib/control/members.h"

typedef struct cs_greeting {
    cs_members *parent; /* NULL for the world */
    const int *ranks;   /* the members' ranks in the parent */
    int leader;         /* the first member on this rank's node */
    uint64_t bootstrap; /* of the node's memory: this rank's own, if any, and then the leader's */
} cs_greeting;

/* Gives the group a handle, and has the service thread deliver its packets. */
collshim_status cs_members_enrol(cs_members *group);

/* Waits for all members, and settles the group's id and tags. A failure also fails the parent. */
collshim_status cs_members_greet(cs_members *group, cs_greeting *greeting);

void cs_members_say_goodbye(cs_members *group, int exit_status);

/* Undoes cs_members_enrol(). Later calls on the group return an error. */
void cs_members_withdraw(cs_members *group);

#endif
