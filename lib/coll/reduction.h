/* Chooses a call's kernels. */
#ifndef CS_COLL_REDUCTION_H
#define CS_COLL_REDUCTION_H

#include "lib/coll/engine.h"

/* Picks the kernels for call->dtype and call->redop, or says why there are none. */
collshim_status cs_reduction_choose(const cs_engine *engine, const double *factor, cs_call *call);

/* Why a pair has no kernel, or NULL if it has one. */
const char *cs_reduction_refusal(collshim_dtype dtype, collshim_redop redop);

/* The error for a pair that has none. */
collshim_status cs_reduction_refuse(collshim_dtype dtype, collshim_redop redop);

#endif
