/* The service thread, which keeps a job's channel moving and acts on its packets while the program
 * is busy. Call these without the control lock. */
#ifndef CS_CONTROL_SERVICE_H
#define CS_CONTROL_SERVICE_H

#include "lib/control/control.h"

/* Opens the channel and, if there are peers, starts the thread. */
collshim_status cs_service_start(cs_control *control);

/* Once no group is left: says farewell, ends the thread and closes the channel. Returns whether
 * this call did so, and then stores what cs_farewell_say() gave. */
bool cs_service_close(cs_control *control, collshim_status *delivery);

#endif
