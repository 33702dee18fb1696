/* Finds a mismatch among calls whose ranks exchange no signatures. If two ranks' calls differ, so
 * do those of two neighbours in the ring of ranks. All of this needs the control lock. */
#ifndef CS_CONTROL_COMPARISON_H
#define CS_CONTROL_COMPARISON_H

#include "lib/control/members.h"

/* Sends this rank's latest call to both neighbours, and does not wait. If one has made another
 * call, both ranks set `calls_differ` in their health. */
void cs_comparison_ask(cs_members *group);
void cs_comparison_answer(cs_members *group, const cs_packet *theirs);

/* The first collective from `first` on in which the ranks' calls differ, or else `last`. It holds a
 * roll call for each, and so drops the lock. */
uint64_t cs_first_difference(cs_members *group, uint64_t first, uint64_t last);

#endif
