/* Finds ranks that are dead or silent, in the whole job: a call may be held up by one that takes no
 * part in it. All of this needs the control lock. */
#ifndef CS_CONTROL_ABSENCES_H
#define CS_CONTROL_ABSENCES_H

#include "base/text.h"
#include "lib/control/control.h"

/* How long `ranks` ranks get to answer a question. */
double cs_patience_for(int ranks);

/* What is said of ranks that are lost, and of those that are silent. */
void cs_text_add_lost(cs_text *text, int count);
void cs_text_add_silent(cs_text *text, const cs_control *control);

/* Adds a sentence that names lost ranks, if there are any. Failing that, and with `ask`, it pings
 * all ranks and names those that stay silent. It drops the lock for that. */
void cs_text_add_absences(cs_text *text, cs_control *control, bool ask);

/* For CS_PING, CS_ECHO and CS_LOSS. */
void cs_absences_deliver(cs_control *control, const cs_packet *packet);

/* Tells all ranks if the one that this rank watches has died. */
void cs_absences_check_lifeline(cs_control *control);

#endif
