/* How a group fails: once, with one message, which every rank then returns. */
#ifndef CS_CONTROL_FAILURE_H
#define CS_CONTROL_FAILURE_H

#include "lib/control/members.h"

/* All of these need the control lock, and leave a group that has already failed as it is. */

/* These two tell all members. The second adds which subgroup it is. */
void cs_members_fail(cs_members *group, collshim_status status, const char *message);
void cs_members_failf(cs_members *group, collshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void cs_members_note_failure(cs_members *group, const cs_packet *news);

/* Makes calls on a group that has been left return an error. */
void cs_members_retire(cs_members *group);

/* Ranks in a message are the group's own, so this adds which subgroup it is, if any. */
void cs_text_add_subgroup(cs_text *text, const cs_members *group);

#endif
