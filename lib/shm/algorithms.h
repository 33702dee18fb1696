/* The collectives of a node with any number of ranks. docs/algorithms.md gives each one's idea
 * and cost. All reductions combine ranks in rank order, so all give the same bits. */
#ifndef CS_SHM_ALGORITHMS_H
#define CS_SHM_ALGORITHMS_H

#include "lib/shm/steps.h"

/* BARRIER. Every rank reads every flag. */
cs_shm_algorithm cs_flat_barrier;

/* BROADCAST, GATHER, ALL_GATHER. A sender copies a piece in once, for all to copy out. */
cs_shm_algorithm cs_copy_by_rank_slots;

/* SCATTER, ALL_TO_ALL. A sender copies in a piece of each peer's part, for that peer. */
cs_shm_algorithm cs_copy_by_pair_slots;

/* ALL_REDUCE, REDUCE. Each rank that wants the result reduces everything. */
cs_shm_algorithm cs_reduce_one_shot;

/* ALL_REDUCE, REDUCE. Each rank reduces one slice of `piece` bytes, in whole lines, for all. */
cs_shm_algorithm cs_reduce_two_shot;

/* REDUCE_SCATTER. Each rank reduces the pieces that its peers copy in for it. */
cs_shm_algorithm cs_reduce_parts;

/* Runs the call straight from node-shared buffers if all ranks' data lies in one and none finds
 * `staged` faster. Finding out takes a step, and so does leaving. */
collshim_status cs_run_zero_copy(cs_shm_group *shm, const cs_call *call, cs_shm_algorithm *staged,
                                 size_t piece);

#endif
