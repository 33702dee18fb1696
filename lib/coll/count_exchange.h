/* An all-to-all's counts differ by rank, so no signature can cover them. */
#ifndef CS_COLL_COUNT_EXCHANGE_H
#define CS_COLL_COUNT_EXCHANGE_H

#include "lib/coll/engine.h"

/* Runs an all-to-all, and checks that each rank expects what the others send it. That takes one
 * small all-gather first, unless all counts are equal. */
collshim_status cs_run_all_to_all(cs_engine *engine, cs_call *call);

#endif
