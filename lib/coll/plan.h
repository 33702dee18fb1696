/* Decides how a call runs. Running it, `collshim plan` and the capability table all ask the one
 * function here, so they cannot disagree. */
#ifndef CS_COLL_PLAN_H
#define CS_COLL_PLAN_H

#include "lib/coll/algorithms.h"

typedef struct cs_phase {
    cs_algorithm_id algorithm; /* CS_NO_ALGORITHM if the plan has no such phase */
    bool tries_zero_copy;      /* and runs `algorithm` only if the data is not in those buffers */
    bool is_eager;             /* it goes through mailboxes, in place of `algorithm` */
    cs_work work;
    size_t piece;
    int lanes;
} cs_phase;

/* Across nodes, each piece goes through all three. One node has only the first. A level with one
 * member drops out, so a rank that is alone has none. */
enum { CS_ON_NODE_FIRST, CS_BETWEEN_NODES, CS_ON_NODE_LAST, CS_PHASES };

typedef struct cs_plan {
    cs_phase phases[CS_PHASES];
} cs_plan;

/* Pure. It passes over a forced algorithm that cannot run, so call cs_plan_check() first. */
void cs_plan_make(const cs_shape *shape, const cs_plan_key *key, cs_plan *plan);

/* Whether the user has a say in that plan: by a backend, COLLSHIM_ALGORITHM or a tuning. */
bool cs_plan_is_chosen(const cs_shape *shape, const cs_plan_key *key);

/* Refuses a call that cannot run as COLLSHIM_ALGORITHM says. The verdict is the same on all ranks,
 * and for all sizes. */
collshim_status cs_plan_check(const cs_shape *shape, cs_plan_key key);

/* Refuses a tuning that is for another shape, or that names an algorithm which cannot run in it.
 * The verdict is the same on all ranks. */
collshim_status cs_plan_check_tuning(const cs_shape *shape);

#endif
