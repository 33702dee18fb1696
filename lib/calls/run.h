/* The way of a collective: describe, line up, run. */
#ifndef CS_RUN_H
#define CS_RUN_H

#include "lib/calls/describe.h"

/* Every entry point ends here. Blocks if `handle` is NULL. */
collshim_status cs_submit(collshim_group *group, const cs_arguments *arguments,
                          collshim_request **handle);

/* Runs a described call, for the thread that holds the group. Any error is the group's failure. */
collshim_status cs_run(collshim_group *group, collshim_request *request);

#endif
