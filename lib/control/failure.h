/* How a group fails: once, with one message, which every rank then returns. */
#ifndef CS_CONTROL_FAILURE_H
#define CS_CONTROL_FAILURE_H

#include "lib/control/members.h"

/* All of these need the control lock, and leave a group that has already failed as it is. */

/* These two tell all members. The second adds which subgroup it is. */
void cs_members_fail(cs_members *group, collshim_status status, const char *message);
void cs_members_failf(cs_members *group, collshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As cs_members_failf(), for a message that goes on from this rank's name. */
void cs_members_fail_here(cs_members *group, collshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A packet that tells of the group's failure, if any. Its payload is to be the message. */
cs_packet cs_failure_packet(const cs_members *group, cs_packet_kind kind);

/* A rank that is still forming the group holds back news from one that has finished, so that all
 * get the group, and can shrink it. The hold ends when the forming does, or by the last function,
 * which is to be called regularly, once the forming seems stuck. */
void cs_members_note_failure(cs_members *group, const cs_packet *news);
void cs_members_release_news(cs_members *group);
void cs_members_check_held_news(cs_members *group);

/* How many collectives of the world have succeeded, or are under way. */
uint64_t cs_world_calls(const cs_control *control);

/* The first failure of any group since the world's last good collective, or NULL. It is most likely
 * why this rank leaves its other groups, so their members are told. */
const char *cs_first_error(const cs_control *control);
void cs_first_error_note(cs_control *control, const char *message);

/* A group that is still forming fails with its parent, whose members all hear of it, or when the
 * shrink that it is for has moved on. The first needs no lock. */
bool cs_members_are_called_off(const cs_members *group);
void cs_members_follow_parent(cs_members *group);

/* Makes calls on a group that has been left return an error. */
void cs_members_retire(cs_members *group);

/* Ranks in a message are the group's own, so this adds which subgroup it is, if any. */
void cs_text_add_subgroup(cs_text *text, const cs_members *group);

#endif
