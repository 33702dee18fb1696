/* The way in for every collective, send and receive: describe it, then run it or start it. */
#ifndef CS_API_SUBMIT_H
#define CS_API_SUBMIT_H

#include "lib/api/describe.h"
#include "lib/api/group.h"

/* Blocks if `handle` is NULL. */
collshim_status cs_submit(collshim_group *group, const cs_arguments *arguments,
                          collshim_request **handle);

#endif
