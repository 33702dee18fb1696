/* Slurm's compressed lists of hosts. */
#ifndef CS_LAUNCH_SLURM_H
#define CS_LAUNCH_SLURM_H

#include "lib/launch/values.h"

/* Writes the first host of a list such as "rack[1-2]n[07-09,12],login", here "rack1n07". Returns
 * false if that part of the list is malformed, or the name does not fit. */
bool cs_slurm_first_host(cs_value list, char *host, size_t capacity);

#endif
