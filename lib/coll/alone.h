/* The two backends that talk to nobody. */
#ifndef CS_COLL_ALONE_H
#define CS_COLL_ALONE_H

#include "base/call.h"

/* Runs a call as rank `rank` of `size`, as if every peer had made it with the same data. With a
 * size of one that is the `local` backend, and otherwise `mock`. `sources` has room for `size`
 * pointers. A reduction with no kernel is a copy. */
void cs_run_alone(const cs_call *call, int rank, int size, const void **sources);

#endif
