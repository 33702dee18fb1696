/* A random program: calls of every kind on the world and on subgroups that come and go, with
 * several in flight, finished in any order, and with ranks delayed at random. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include <collshim.h>

/* Every rank of `world` gives the same `seed` and `calls`. Stops at the first error and returns
 * it, with nothing left in flight. A wrong result ends the process. */
collshim_status program_run(collshim_group *world, uint64_t seed, long calls);

#endif
