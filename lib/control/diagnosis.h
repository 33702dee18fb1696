/* Puts a stuck call and the peers' answers into one message. All of this needs the control lock,
 * and drops it while it asks. */
#ifndef CS_CONTROL_DIAGNOSIS_H
#define CS_CONTROL_DIAGNOSIS_H

#include "lib/control/members.h"

/* What a rank is stuck in: a collective, a send or receive, or with neither the `call`. */
typedef struct cs_trouble {
    collshim_status status; /* MISMATCH, TIMEOUT or PEER_LOST */
    uint64_t collective;    /* its number, or 0 */
    bool is_uncompared;     /* the collective waits without comparing, so a difference is news */
    bool in_transfer;
    cs_summary transfer; /* a copy, since the call may return while the lock is dropped */
    const char *call;
    double waited;
    const char *detail; /* may be NULL */
} cs_trouble;

/* Asks the peers where they are, and fails the group with what they say. */
void cs_diagnose(cs_members *group, const cs_trouble *trouble);

/* The same, but only for a warning. Of the ranks that wait in one collective, the first prints. */
void cs_warn_of_stall(cs_members *group, const cs_trouble *trouble);

/* Adds, and adopts as its own, the error after which a member of the group left, if one did. */
void cs_text_add_first_error(cs_text *text, const cs_members *group);

#endif
