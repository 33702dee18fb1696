/* Writes a rank's flight record of a group. docs/troubleshooting.md gives the format. */
#ifndef CS_CONTROL_TRACE_H
#define CS_CONTROL_TRACE_H

#include "lib/control/members.h"

collshim_status cs_trace_write(const cs_members *group, const char *folder);

#endif
