/* The last words between a job's ranks. A peer answers a farewell with its own, which proves that
 * all that this rank sent has arrived. Both functions need the control lock. */
#ifndef CS_CONTROL_FAREWELL_H
#define CS_CONTROL_FAREWELL_H

#include "lib/control/control.h"

/* Drops the lock while it waits. An error means that a message that was reported as sent may not
 * have arrived. */
collshim_status cs_farewell_say(cs_control *control);

void cs_farewell_answer(cs_control *control, const cs_packet *farewell);

#endif
