/* Keeps the hand-over of shared memory, which is no collective, under the failure protocol. */
#ifndef CS_COLL_HAND_OVER_H
#define CS_COLL_HAND_OVER_H

#include "lib/control/members.h"

cs_patience cs_patience_of(cs_members *group);

/* Takes the status of a `call` that handed memory over. An error fails the group, with the true
 * culprit named, and the group's failure is then returned. */
collshim_status cs_hand_over_end(cs_members *group, const char *call, collshim_status status);

#endif
