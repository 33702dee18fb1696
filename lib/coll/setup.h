/* Makes and ends a group's engine. */
#ifndef CS_COLL_SETUP_H
#define CS_COLL_SETUP_H

#include "base/pool.h"
#include "lib/coll/engine.h"

/* What a job's groups have in common, as its ranks have agreed. */
typedef struct cs_engine_terms {
    cs_shape shape; /* without the counts of ranks and nodes */
    const cs_kernel_set *kernels;
    cs_threads threads;
    cs_pool own_pool;
    bool distance_matters; /* on every rank; see lib/shm/distance.h */
} cs_engine_terms;

/* Sets up zeroed memory, and lays the group's ranks out in nodes. Free it even if this fails. */
collshim_status cs_engine_init(cs_engine *engine, cs_members *group, const cs_engine_terms *terms);
void cs_engine_free(cs_engine *engine);

/* Before it opens, on all members or none: leaves the transport's own collectives unused. */
void cs_engine_do_without_comm(cs_engine *engine);

/* Once all members have joined: shares memory on the node, and prepares the network. The node's
 * leader has an open `bootstrap`, whose name is `leaders`. Close it even if this fails. */
collshim_status cs_engine_open(cs_engine *engine, const cs_engine_terms *terms,
                               const cs_shm_bootstrap *bootstrap, uint64_t leaders);
void cs_engine_close(cs_engine *engine);

/* For the thread that holds the group. `tuning` may be NULL, and must outlast its use. */
void cs_engine_tune(cs_engine *engine, const struct cs_tuning *tuning);

#endif
