/* Leaving a group. A goodbye says why, so that no rank blames one that only gave up. All of this
 * needs the control lock. */
#ifndef CS_CONTROL_LEAVING_H
#define CS_CONTROL_LEAVING_H

#include "lib/control/members.h"

/* Tells the peers, unless they know as much. This rank makes no more than `collectives` in all. */
void cs_members_say_closing(cs_members *group, cs_closing closing, uint64_t collectives);

void cs_members_say_goodbye(cs_members *group, int exit_status);
void cs_members_note_goodbye(cs_members *group, const cs_packet *goodbye);

/* For the CS_WITHDRAWAL of a rank that gave up on a group before it had heard from this one. */
void cs_members_note_withdrawal(cs_control *control, const cs_packet *withdrawal);

/* Undoes cs_members_enrol(). Later calls on the group return an error. */
void cs_members_strike_off(cs_members *group);

#endif
