/* Records between the ranks of a node: one ring, with one writer and one reader, for each ordered
 * pair. A rank that is stopped half-way through a record therefore holds up nobody else's. */
#ifndef CS_SHM_RINGS_H
#define CS_SHM_RINGS_H

#include "base/backoff.h"
#include "lib/shm/cells.h"
#include "lib/shm/distance.h"
#include "lib/shm/segment.h"

/* Every ring takes a record of this size, however many ranks there are. */
enum { CS_SMALLEST_RECORD_LIMIT = 2560 };

/* Every record starts with this many bytes of its writer's own. */
enum { CS_RECORD_HEAD = 40 };

/* The two rings between this rank and another. Positions count all bytes so far. */
typedef struct cs_ring_ends {
    struct cs_ring *out;
    struct cs_ring *in;
    size_t written;
    size_t freed;   /* of `written`, when last looked up */
    size_t claimed; /* lines before this are on their way into the writer's cache */
    size_t read;
    unsigned idle;        /* looks at `in` since its latest record */
    cs_distance distance; /* as seen in reading */
} cs_ring_ends;

typedef struct cs_rings {
    char *base; /* of the shared memory */
    int place;  /* of this rank */
    int ranks;
    size_t region_bytes; /* with the cells */
    size_t capacity;
    size_t record_limit;
    cs_ring_ends *ends; /* by place */
    cs_cells cells;
} cs_rings;

/* Shared bytes per rank. */
size_t cs_rings_bytes(int ranks);

collshim_status cs_rings_open(cs_rings *rings, char *base, int place, int ranks);
void cs_rings_close(cs_rings *rings);

/* Rung when the rank at `place` has a new record, or new room. */
static inline cs_bell *cs_rings_bell(const cs_rings *rings, int place) {
    return (cs_bell *)(rings->base + (size_t)place * rings->region_bytes);
}

/* A bit for each group in which another rank has gone on without the one at `place`. Unlike a
 * record, it always finds room. */
static inline _Atomic uint64_t *cs_rings_overruled(const cs_rings *rings, int place) {
    return (_Atomic uint64_t *)cs_rings_bell(rings, place) + 1;
}

/* Room for a record to `place`, or NULL if there is none now. Fill it, then commit it. */
void *cs_rings_reserve(cs_rings *rings, int place, size_t bytes);
void cs_rings_commit(cs_rings *rings, int place, size_t bytes);

/* Starts to fetch the room for the next `bytes` to `place`, so that writing them need not wait. */
void cs_rings_claim(cs_rings *rings, int place, size_t bytes);

/* cs_view_read() into shared memory, in the way that is fastest for the rank at `place`. Any thread
 * may call it at any time. */
void cs_rings_fill(const cs_rings *rings, int place, char *room, const cs_view *view, size_t offset,
                   size_t bytes);

/* Whether the rank at `place` has consumed all that was written before `position`. */
bool cs_rings_consumed(const cs_rings *rings, int place, size_t position);

/* The first other place from `place` on whose ring may hold a record, or -1. On a large node, those
 * are the ones that have lately been written to. */
int cs_rings_next_active(const cs_rings *rings, int place);

/* The next record from `place`, or NULL. It stays valid until it is consumed. */
const void *cs_rings_peek(cs_rings *rings, int place);
void cs_rings_consume(cs_rings *rings, int place);

/* Says how many bytes of data the record that was peeked at has brought; see distance.h. */
void cs_rings_gauge(cs_rings *rings, int place, size_t bytes);

/* A word that is zero until the next record from `place` has come. Any thread may poll it. */
const atomic_size_t *cs_rings_next_word(const cs_rings *rings, int place);

#endif
