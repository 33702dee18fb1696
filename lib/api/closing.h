/* The time between the start of a group's destruction and the goodbye, in which its collectives
 * finish. Peers that wait for anything else from this rank would never come to them. */
#ifndef CS_API_CLOSING_H
#define CS_API_CLOSING_H

#include "lib/api/group.h"

/* Waits for the group's collectives. If that takes long, it tells the peers what not to expect. */
void cs_closing_await(collshim_group *group);

#endif
