/* A collective that the caller has started by other means, and in which no rank may be made to wait
 * for another. */
#ifndef CS_COLL_OUTSIDE_H
#define CS_COLL_OUTSIDE_H

#include "lib/coll/engine.h"

/* Leaves its signature for later comparison, and polls it until it is over. */
collshim_status cs_await_outside(cs_engine *engine, const cs_collective *collective);

#endif
