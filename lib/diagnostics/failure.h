/* How a group fails: once, with one message, which every rank then returns. */
#ifndef CS_FAILURE_H
#define CS_FAILURE_H

#include "lib/group.h"

/* All of these need the job's lock, and leave a group that has already failed as it is. */

/* These two tell all members. The second adds which subgroup it is. */
void cs_group_fail(collshim_group *group, collshim_status status, const char *message);
void cs_group_failf(collshim_group *group, collshim_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void cs_group_note_failure(collshim_group *group, const cs_packet *notice);

/* Makes calls on a group that has been left return an error. */
void cs_group_retire(collshim_group *group);

/* What a rank is stuck in. */
typedef struct cs_trouble {
    collshim_status status;     /* MISMATCH, TIMEOUT or PEER_LOST */
    uint64_t collective;        /* its number, or 0 */
    const cs_summary *transfer; /* or a send or receive; with neither, the group's making */
    double waited;
    const char *detail; /* may be NULL */
} cs_trouble;

/* Asks the peers where they are, and fails the group with what they say. Drops the lock meanwhile.
 */
void cs_group_diagnose(collshim_group *group, const cs_trouble *trouble);

/* The same, but only for a warning. Of the ranks that wait in one collective, the first prints it.
 */
void cs_group_warn(collshim_group *group, const cs_trouble *trouble);

#endif
