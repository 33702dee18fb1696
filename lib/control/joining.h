/* Joining a group. Each member greets every other over the control channel, so
 * non-members take no part, and each can name those that are absent. All need the control lock. */
#ifndef CS_CONTROL_JOINING_H
#define CS_CONTROL_JOINING_H

#include "lib/control/members.h"

typedef struct cs_greeting {
    cs_members *parent; /* NULL for the world */
    const int *ranks;   /* the members' ranks in the parent */
    int count;
    uint64_t attempt;   /* as in cs_roll */
    int leader;         /* the first member on this rank's node */
    uint64_t bootstrap; /* of the node's memory: this rank's own, if any, and then the leader's */
    bool out_of_comms;  /* this rank, and then any member, may open no more native communicators */
} cs_greeting;

/* The entry point, for messages. */
const char *cs_greeting_call(const cs_greeting *greeting);

/* Gives the group a handle, and has the service thread deliver its packets. */
collshim_status cs_members_enrol(cs_members *group);

/* NULL if this rank has left the group. */
cs_members *cs_members_find(cs_control *control, uint32_t handle);

/* Waits for all members, and settles the group's id and tags. If one has declined, this returns its
 * error. If one does not come, the group and its parent fail. */
collshim_status cs_members_greet(cs_members *group, cs_greeting *greeting);

/* In place of greeting: has every member's call return `status` and this thread's last error, at
 * once. The parent stays usable. */
collshim_status cs_members_decline(cs_control *control, const cs_greeting *greeting,
                                   collshim_status status);

#endif
