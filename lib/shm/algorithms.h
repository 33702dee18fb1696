/* The collectives of a shm. Costs are per rank, for m bytes over n ranks; a step moves up to a
 * chunk. All reductions combine ranks in rank order, so all give the same bits. */
#ifndef CS_SHM_ALGORITHMS_H
#define CS_SHM_ALGORITHMS_H

#include "lib/shm/steps.h"

typedef collshim_status cs_shm_algorithm(cs_shm_group *shm, const cs_call *call);

/* BARRIER. One step. */
cs_shm_algorithm cs_shm_barrier;

/* BROADCAST, GATHER, ALL_GATHER. A sender copies its m bytes in once, for all to copy out. */
cs_shm_algorithm cs_shm_publish;

/* SCATTER, ALL_TO_ALL. A sender copies in each peer's part, and that peer copies it out. */
cs_shm_algorithm cs_shm_deal;

/* ALL_REDUCE, REDUCE. Copies m in, and reduces n m. A small call takes one step. */
cs_shm_algorithm cs_shm_reduce_whole;

/* ALL_REDUCE, REDUCE. Each rank reduces one slice: copies m in, reduces m, and copies up to m out.
 * Takes one step more than it has chunks. */
cs_shm_algorithm cs_shm_reduce_slices;

/* ALL_REDUCE of two ranks. Each reduces one half: copies m in, reduces m, and copies m / 2 out. */
cs_shm_algorithm cs_shm_reduce_halves;

/* REDUCE_SCATTER of m bytes in all. Copies the peers' parts in, and reduces m. */
cs_shm_algorithm cs_shm_reduce_parts;

/* Runs the call straight from node-shared buffers if all ranks' data lies in one and none finds
 * `staged` faster. Finding out takes a step, and so does leaving. */
collshim_status cs_shm_run_direct(cs_shm_group *shm, const cs_call *call, cs_shm_algorithm *staged);

#endif
