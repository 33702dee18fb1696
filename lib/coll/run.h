/* Runs one collective from its number to its end. */
#ifndef CS_COLL_RUN_H
#define CS_COLL_RUN_H

#include "lib/coll/engine.h"

/* For the thread that holds the group's queue. Any error is the group's failure. */
collshim_status cs_run(cs_engine *engine, cs_collective *collective);

/* Before leaving: fails an eager group for a mismatch that no call has waited to see. Of two ranks
 * that differ, the later to leave finds it. Returns whether the group lets calls return unchecked,
 * and has a mismatch that the program has not heard of, whichever rank found it. */
bool cs_check_last_calls(cs_engine *engine);

#endif
