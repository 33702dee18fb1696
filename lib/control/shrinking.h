/* Runs a group's consensus over the control channel. All of this needs the control lock. */
#ifndef CS_CONTROL_SHRINKING_H
#define CS_CONTROL_SHRINKING_H

#include "lib/control/consensus.h"
#include "lib/control/members.h"

/* Enters the consensus as a caller. The group has failed, and runs no collective. `timeout` is
 * as in collshim_group_shrink(). */
collshim_status cs_shrinking_begin(cs_members *group, double timeout, bool allows_minority);

/* Returns once there is a group to form, for the ballot in `*ballot`, or with 0 there a decision
 * that this rank is part of. An error ends the call. */
collshim_status cs_shrinking_await(cs_members *group, uint64_t *ballot);
void cs_shrinking_formed(cs_members *group, uint64_t ballot, bool succeeded);

/* Ends this rank's call, if it is in one. */
void cs_shrinking_withdraw(cs_members *group);

void cs_shrinking_deliver(cs_members *group, const cs_packet *packet);

/* Keeps time while the caller is away, forming a group. */
void cs_shrinking_check(cs_members *group);

/* Goes before a goodbye, so that the others may count this rank as ended. */
void cs_shrinking_say_last(cs_members *group);

static inline bool cs_is_shrinking(const cs_members *group) {
    return group->roll.consensus && group->roll.consensus->own->stance.calls;
}

#endif
