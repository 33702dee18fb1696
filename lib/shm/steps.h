/* A group's ranks on one node, and the protocol that all their collectives use.
 *
 * A collective is a run of steps. In a step each rank writes its data, posts its flag, awaits
 * everybody else's, and then reads. A flag is a release store that carries the call's signature.
 * Whoever has seen the flags of step s knows that all are done reading step s - 1, so two places
 * used in turn need no closing barrier.
 *
 * Data for all goes on the writer's board. Data for one peer goes in a tray: a pair of ranks has
 * two, and each writes to the one that it has just read. Those lines are in its own cache, which
 * saves taking them back from the peer's. Steps that carry little leave the trays as they are. Two
 * ranks alone also swap their flags in that way. */
#ifndef CS_STEPS_H
#define CS_STEPS_H

#include "base/backoff.h"
#include "base/call.h"
#include "base/try.h"
#include "lib/shm/distance.h"
#include "lib/shm/segment.h"

enum { CS_INLINE_BYTES = 48, CS_FLAG_ROOM = 2 * CS_LINE };

/* Users' large buffers start near the top of a page. Data starts in the middle of one, since a load
 * stalls behind a store to a close offset in another page. */
enum { CS_FLAGS_ROOM = 2 << 10 };

enum { CS_LARGEST_CHUNK = 1 << 20 };

typedef struct cs_flag {
    _Atomic uint64_t step;
    uint64_t signature;
    char payload[CS_INLINE_BYTES]; /* in place of the board or the trays, if the data fits */
} cs_flag;

/* Written rarely, so that reading it costs nothing. */
typedef struct cs_shm_header {
    cs_bell bell;
    atomic_bool broken; /* some rank has left a call half-way */
    struct {
        _Alignas(1024) atomic_size_t step; /* far enough from the rest not to be prefetched */
    } probes[2];
} cs_shm_header;

typedef struct cs_shm_group {
    /* Set before cs_shm_open(). */
    int rank;
    int size;
    unsigned spins;
    size_t chunk; /* whole lines, up to CS_LARGEST_CHUNK */
    bool probes;  /* keeps track of `distance`; for two ranks, and the same on both */
    collshim_status (*pause)(void *context, cs_wait *wait, double *nap);
    void *context;
    cs_segment segment;

    uint64_t step;      /* the last one posted */
    uint64_t swaps;     /* steps so far that may have used the trays */
    bool holds_slot[2]; /* with one peer: this rank read them last; first the next to write */
    cs_shm_header *header;
    char *regions;
    size_t region_bytes;    /* a rank's two flags, two boards of a chunk, and a tray per peer */
    size_t pair_slot_bytes; /* bytes in a tray */
    size_t stream_from;     /* outputs of this size would only flush the cache */
    char *spare;            /* two private chunks, for data that is not contiguous */
    const void **sources;
    bool has_buffers; /* node-shared ones have been made */
    cs_distance distance;
} cs_shm_group;

/* The size of the segment that the caller shares before it opens the shm. */
size_t cs_shm_segment_bytes(int size, size_t chunk);

collshim_status cs_shm_open(cs_shm_group *shm);
void cs_shm_close(cs_shm_group *shm);

/* Tells ranks that read this one's buffers directly that those may change from now on. */
void cs_shm_break(cs_shm_group *shm);

/* A step of its own, which renews `distance`. */
collshim_status cs_shm_probe(cs_shm_group *shm, const cs_call *call);

/* Returns COLLSHIM_ERROR_MISMATCH. An all_to_all may go on after that, so the counts that follow
 * from each rank's own call start afresh. */
collshim_status cs_step_disagree(cs_shm_group *shm);

/* Awaits all flags, without spinning. */
collshim_status cs_step_wait_long(cs_shm_group *shm);

static inline char *cs_shm_region(const cs_shm_group *shm, int rank) {
    return shm->regions + (size_t)rank * shm->region_bytes;
}

static inline cs_flag *cs_flag_of(const cs_shm_group *shm, int rank, uint64_t step) {
    int odd = (int)(step & 1);
    return (cs_flag *)(shm->size == 2 ? cs_shm_region(shm, rank ^ odd)
                                      : cs_shm_region(shm, rank) + (odd ? CS_FLAG_ROOM : 0));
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
    if (bytes * (size_t)(shm->size - 1) <= CS_INLINE_BYTES) {
        return cs_flag_of(shm, from, step)->payload + (size_t)(to - (to > from)) * bytes;
    }
    bool odd = (shm->swaps + step - shm->step) & 1;
    int owner = odd ? from : to;
    int other = odd ? to : from;
    return cs_shm_region(shm, owner) + CS_FLAGS_ROOM + 2 * shm->chunk +
           (size_t)(other - (other > owner)) * shm->pair_slot_bytes;
}

/* For data that all peers read: the board, or the tray if there is one peer. */
static inline char *cs_shm_notice(const cs_shm_group *shm, int rank, uint64_t step, size_t bytes) {
    return shm->size == 2 ? cs_pair_slot(shm, rank, 1 - rank, step, bytes)
                          : cs_rank_slot(shm, rank, step, bytes);
}

/* Going round from its own rank keeps all ranks from reading one board at once. */
static inline int cs_shm_next(const cs_shm_group *shm, int rank) {
    return rank + 1 == shm->size ? 0 : rank + 1;
}

/* Copies a piece of a part of what the call sends to `shared`. */
static inline void cs_shm_stage(const cs_shm_group *shm, const cs_call *call, int part,
                                size_t offset, size_t piece, char *shared) {
    const cs_side *send = &call->send;
    cs_stage(cs_distance_is_far(&shm->distance) && !shm->holds_slot[0], &send->view,
             cs_part_offset(send, part) + offset, shared,
             cs_piece_of(cs_part_bytes(send, part), offset, piece));
}

/* With one peer, the tray that a rank reads is the next that it writes, and one pass does both.
 * This finds the piece at `next` of what goes to the peer, to replace the one at `offset` that came
 * from it. NULL unless both are full and contiguous. */
static inline const char *cs_shm_refill(const cs_shm_group *shm, const cs_call *call, size_t offset,
                                        size_t next, size_t piece) {
    int peer = 1 - shm->rank;
    if (next + piece > call->largest || shm->size != 2 || piece <= CS_INLINE_BYTES ||
        call->send.view.spans || call->recv.view.spans || !cs_flows(call, shm->rank, peer)) {
        return NULL;
    }
    int part = cs_send_part(call, peer);
    bool full = next + piece <= cs_part_bytes(&call->send, part) &&
                offset + piece <= cs_part_bytes(&call->recv, cs_recv_part(call, peer));
    return full ? call->send.view.dense + cs_part_offset(&call->send, part) + next : NULL;
}

/* Copies a piece of a part of what the call receives from `shared`. A `refill`, from
 * cs_shm_refill(), takes its place there. */
static inline void cs_shm_unstage(const cs_call *call, int part, size_t offset, size_t piece,
                                  char *shared, const char *refill) {
    const cs_side *recv = &call->recv;
    size_t start = cs_part_offset(recv, part) + offset;
    if (refill) {
        cs_fetch(recv->view.dense + start, shared, refill, piece);
    } else {
        cs_unstage(&recv->view, start, shared,
                   cs_piece_of(cs_part_bytes(recv, part), offset, piece));
    }
}

/* Puts a piece of each peer's part in its tray for the next step. */
static inline void cs_shm_fill_pair_slots(const cs_shm_group *shm, const cs_call *call,
                                          size_t offset, size_t piece) {
    for (int peer = 0; peer < shm->size; peer++) {
        if (peer != shm->rank && cs_flows(call, shm->rank, peer)) {
            cs_shm_stage(shm, call, peer, offset, piece,
                         cs_pair_slot(shm, shm->rank, peer, shm->step + 1, piece));
        }
    }
}

/* Starts to take the next flag's line from its readers, while the call is still being checked. */
static inline void cs_step_get_ready(const cs_shm_group *shm) {
    cs_claim_line(cs_flag_of(shm, shm->rank, shm->step + 1));
}

static inline void cs_step_post(cs_shm_group *shm, const cs_call *call) {
    cs_flag *flag = cs_flag_of(shm, shm->rank, ++shm->step);
    if (call->largest * (size_t)(shm->size - 1) > CS_INLINE_BYTES) {
        int peer = cs_shm_next(shm, shm->rank);
        bool holds_outgoing = shm->holds_slot[0] && !cs_flows(call, shm->rank, peer);
        shm->holds_slot[0] = shm->holds_slot[1] || cs_flows(call, peer, shm->rank);
        shm->holds_slot[1] = holds_outgoing;
        shm->swaps++;
    }
    flag->signature = call->signature;
    atomic_store_explicit(&flag->step, shm->step, memory_order_release);
    cs_bell_ring(&shm->header->bell);
}

static inline bool cs_step_sees(const cs_shm_group *shm, const cs_flag *flag) {
    return atomic_load_explicit(&flag->step, memory_order_acquire) == shm->step;
}

static inline collshim_status cs_step_await(cs_shm_group *shm, const cs_call *call) {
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
        agreed &= flag->signature == call->signature;
    }
    return agreed ? COLLSHIM_OK : cs_step_disagree(shm);
}

static inline collshim_status cs_step(cs_shm_group *shm, const cs_call *call) {
    cs_step_post(shm, call);
    return cs_step_await(shm, call);
}

#endif
