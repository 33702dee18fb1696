/* Decides how a call runs. The capability table is these same decisions, put into words. */
#ifndef CS_PLAN_H
#define CS_PLAN_H

#include "fallback/compositions.h"
#include "lib/shm/algorithms.h"

/* Picks the kernels for call->dtype and call->redop, or says why there are none. */
collshim_status cs_plan_reduction(const collshim_group *group, const double *factor, cs_call *call);

/* Why a pair has no kernel, or NULL if it has one. */
const char *cs_plan_refusal(collshim_dtype dtype, collshim_redop redop);

collshim_status cs_plan_run_on_node(cs_shm_group *shm, const cs_call *call);

/* For a group with peers. With `native`, the transport's own collective may be chosen. */
collshim_status cs_plan_run(collshim_group *group, const cs_call *call, bool native);

#endif
