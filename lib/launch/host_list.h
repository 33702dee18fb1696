/* Slurm's compressed lists of hosts. */
#ifndef CS_LAUNCH_HOST_LIST_H
#define CS_LAUNCH_HOST_LIST_H

#include "lib/launch/values.h"

/* Turns "n[08-10],login" into "n08,n09,n10,login", as a string to free. NULL if the list is
 * malformed, or too long for any cluster. */
char *cs_host_list_expand(cs_value list);

#endif
