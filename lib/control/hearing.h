/* A stopped peer can tie up the urgent inbox too (inboxes.h). This rank would then seem silent to a
 * shrink or a roll call, and nothing tells it so. In a long wait it therefore asks for echoes, and
 * posts another inbox while none comes. All of this needs the control lock. */
#ifndef CS_CONTROL_HEARING_H
#define CS_CONTROL_HEARING_H

#include "lib/control/members.h"

/* For the service thread's every round. */
void cs_hearing_check(cs_control *control);

#endif
