/* A group's ranks on one node, and the protocol that all their collectives use.
 *
 * A collective is a run of steps. In a step each rank writes its data, posts its flag, awaits
 * everybody else's, and then reads. A flag is a release store that carries the call's signature.
 * Whoever has seen the flags of step s knows that all are done reading step s - 1, so two places
 * used in turn need no closing barrier.
 *
 * Data for all goes in the writer's rank slot. Data for one peer goes in a pair slot: a pair of
 * ranks has two, and each writes to the one that it has just read. Those lines are in its own
 * cache, which saves taking them back from the peer's. Steps that carry little leave the pair slots
 * as they are. */
#ifndef CS_SHM_STEPS_H
#define CS_SHM_STEPS_H

#include "base/backoff.h"
#include "base/call.h"
#include "base/try.h"
#include "lib/shm/segment.h"

enum { CS_INLINE_BYTES = 48, CS_FLAG_ROOM = 2 * CS_LINE };

/* Users' large buffers start near the top of a page. Data starts in the middle of one, since a load
 * stalls behind a store to a close offset in another page. */
enum { CS_FLAGS_ROOM = 2 << 10 };

enum { CS_LARGEST_CHUNK = 1 << 20 };

typedef struct cs_flag {
    _Atomic uint64_t step;
    uint64_t signature;
    char payload[CS_INLINE_BYTES]; /* in place of the slots, if the data fits */
} cs_flag;

/* Written rarely, so that reading it costs nothing. */
typedef struct cs_shm_header {
    cs_bell bell;
    atomic_bool broken; /* some rank has left a call half-way */
} cs_shm_header;

typedef struct cs_shm_group {
    /* Set before cs_shm_open(). */
    int rank;
    int size;
    unsigned spins;
    size_t chunk; /* whole lines, up to CS_LARGEST_CHUNK */
    collshim_status (*pause)(void *context, cs_wait *wait, double *nap);
    void *context;
    cs_segment segment;

    uint64_t step;  /* the last one posted */
    uint64_t swaps; /* steps so far that may have used the pair slots */
    cs_shm_header *header;
    char *regions;
    size_t region_bytes; /* two flags, two rank slots of a chunk, and a pair slot per peer */
    size_t pair_slot_bytes;
    struct { /* where a rank's flag lies in odd steps */
        int rank_xor;
        size_t offset;
    } odd_flag;
    size_t stream_from; /* outputs of this size would only flush the cache */
    char *spare;        /* two private chunks, for data that is not contiguous */
    const void **sources;
    struct cs_pair *pair; /* NULL unless there are two ranks; see pair.h */
} cs_shm_group;

/* An algorithm for one node. Each step moves up to `piece` bytes through a slot. */
typedef collshim_status cs_shm_algorithm(cs_shm_group *shm, const cs_call *call, size_t piece);

size_t cs_pair_slot_bytes(int size, size_t chunk);

/* The size of the segment that the caller shares before cs_shm_open(). */
size_t cs_shm_segment_bytes(int size, size_t chunk);

collshim_status cs_shm_open(cs_shm_group *shm);
void cs_shm_close(cs_shm_group *shm);

/* Tells ranks that read this one's buffers directly that those may change from now on. */
void cs_shm_break(cs_shm_group *shm);

/* Returns COLLSHIM_ERROR_MISMATCH. An all_to_all may go on after that, so `swaps`, which follows
 * from each rank's own calls, starts afresh. */
collshim_status cs_step_disagree(cs_shm_group *shm);

/* Awaits all flags, without spinning. */
collshim_status cs_step_wait_long(cs_shm_group *shm);

static inline char *cs_shm_region(const cs_shm_group *shm, int rank) {
    return shm->regions + (size_t)rank * shm->region_bytes;
}

static inline cs_flag *cs_flag_of(const cs_shm_group *shm, int rank, uint64_t step) {
    return (cs_flag *)(step & 1 ? cs_shm_region(shm, rank ^ shm->odd_flag.rank_xor) +
                                      shm->odd_flag.offset
                                : cs_shm_region(shm, rank));
}

/* Whether `bytes` for each peer are too much for a flag. */
static inline bool cs_needs_pair_slots(const cs_shm_group *shm, size_t bytes) {
    return bytes * (size_t)(shm->size - 1) > CS_INLINE_BYTES;
}

/* Each of these says where up to `bytes` lie in a step. Writer and reader give the same `bytes`.
 * A rank writes for step shm->step + 1, and reads shm->step once it has awaited it. */

static inline char *cs_rank_slot(const cs_shm_group *shm, int rank, uint64_t step, size_t bytes) {
    return bytes <= CS_INLINE_BYTES
               ? cs_flag_of(shm, rank, step)->payload
               : cs_shm_region(shm, rank) + CS_FLAGS_ROOM + (step & 1) * shm->chunk;
}

static inline char *cs_pair_slot(const cs_shm_group *shm, int from, int to, uint64_t step,
                                 size_t bytes) {
    if (!cs_needs_pair_slots(shm, bytes)) {
        return cs_flag_of(shm, from, step)->payload + (size_t)(to - (to > from)) * bytes;
    }
    bool odd = (shm->swaps + step - shm->step) & 1;
    int owner = odd ? from : to;
    int other = odd ? to : from;
    return cs_shm_region(shm, owner) + CS_FLAGS_ROOM + 2 * shm->chunk +
           (size_t)(other - (other > owner)) * shm->pair_slot_bytes;
}

/* Going round from its own rank keeps all ranks from reading one rank slot at once. */
static inline int cs_shm_next(const cs_shm_group *shm, int rank) {
    return rank + 1 == shm->size ? 0 : rank + 1;
}

/* Starts to take the next flag's line from its readers, while the call is still being checked. */
static inline void cs_step_get_ready(const cs_shm_group *shm) {
    cs_claim_line(cs_flag_of(shm, shm->rank, shm->step + 1));
}

/* `piece` is the size that the slots of this step were asked for with, or 0. */
static inline void cs_step_post(cs_shm_group *shm, uint64_t signature, size_t piece) {
    cs_flag *flag = cs_flag_of(shm, shm->rank, ++shm->step);
    shm->swaps += cs_needs_pair_slots(shm, piece);
    flag->signature = signature;
    atomic_store_explicit(&flag->step, shm->step, memory_order_release);
    cs_bell_ring(&shm->header->bell);
}

static inline bool cs_step_sees(const cs_shm_group *shm, const cs_flag *flag) {
    return atomic_load_explicit(&flag->step, memory_order_acquire) == shm->step;
}

static inline collshim_status cs_step_await(cs_shm_group *shm, uint64_t signature) {
    bool agreed = true;
    for (int rank = 0; rank < shm->size; rank++) {
        if (rank == shm->rank) {
            continue;
        }
        const cs_flag *flag = cs_flag_of(shm, rank, shm->step);
        for (unsigned spins = shm->spins; !cs_step_sees(shm, flag); spins--) {
            if (!spins) {
                CS_TRY(cs_step_wait_long(shm));
                break;
            }
            cs_relax();
        }
        agreed &= flag->signature == signature;
    }
    return agreed ? COLLSHIM_OK : cs_step_disagree(shm);
}

static inline collshim_status cs_step(cs_shm_group *shm, uint64_t signature, size_t piece) {
    cs_step_post(shm, signature, piece);
    return cs_step_await(shm, signature);
}

#endif
