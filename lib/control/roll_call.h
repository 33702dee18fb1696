/* Asks a group's ranks where they are. Their service threads answer, so a rank that is merely busy
 * is told apart from one that is stopped or cut off. All of this needs the control lock. */
#ifndef CS_CONTROL_ROLL_CALL_H
#define CS_CONTROL_ROLL_CALL_H

#include "lib/control/members.h"

typedef struct cs_question {
    uint64_t collective;   /* what each made of this one; with 0, just what each is doing */
    int only;              /* the rank to ask, or COLLSHIM_ANY_SOURCE for all */
    bool await_stragglers; /* gives ranks a moment to reach the collective */
    bool presence_only;    /* leaves out what those that answer are doing */
} cs_question;

typedef struct cs_findings {
    bool first_to_wait;    /* no lower rank waits in that collective too */
    bool some_are_missing; /* lost or silent */
    bool some_left_after_error;
    bool calls_differ; /* from this rank's, in words; those of an all_to_all may rightly do so */
} cs_findings;

/* Writes the answers, with ranks that say the same together. Drops the lock while it waits. */
cs_findings cs_roll_call_hold(cs_members *group, cs_question question, char *answers,
                              size_t capacity);

void cs_roll_call_answer(cs_members *group, const cs_packet *query);
void cs_roll_call_note(cs_control *control, const cs_packet *answer);

#endif
