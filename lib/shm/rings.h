/* Records between the ranks of a node: one ring, with one writer and one reader, for each ordered
 * pair. A rank that is stopped half-way through a record therefore holds up nobody else's. */
#ifndef CS_SHM_RINGS_H
#define CS_SHM_RINGS_H

#include "base/backoff.h"
#include "lib/shm/distance.h"
#include "lib/shm/segment.h"

/* Every ring takes a record of this size, however many ranks there are. */
enum { CS_SMALLEST_RECORD_LIMIT = 2560 };

/* Bytes written and read so far, as this rank knows them. */
typedef struct cs_ring_ends {
    size_t written;
    size_t freed; /* of `written`, when last looked up */
    size_t read;
    cs_distance distance; /* as seen in reading */
} cs_ring_ends;

typedef struct cs_rings {
    char *base; /* of the shared memory */
    int place;  /* of this rank */
    size_t region_bytes;
    size_t capacity;
    size_t record_limit;
    cs_ring_ends *ends; /* by place */
} cs_rings;

/* Shared bytes per rank. */
size_t cs_rings_bytes(int ranks);

collshim_status cs_rings_open(cs_rings *rings, char *base, int place, int ranks);
void cs_rings_close(cs_rings *rings);

/* Rung when the rank at `place` has a new record, or new room. */
cs_bell *cs_rings_bell(const cs_rings *rings, int place);

/* Room for a record to `place`, or NULL if there is none now. Fill it, then commit it. */
void *cs_rings_reserve(cs_rings *rings, int place, size_t bytes);
void cs_rings_commit(cs_rings *rings, int place, size_t bytes);

/* cs_view_read() into reserved room, in the way that is fastest for the rank at `place`. */
void cs_rings_fill(const cs_rings *rings, int place, char *room, const cs_view *view, size_t offset,
                   size_t bytes);

/* Whether the rank at `place` has consumed all that was written before `position`. */
bool cs_rings_consumed(const cs_rings *rings, int place, size_t position);

/* The next record from `place`, or NULL. It stays valid until it is consumed. */
const void *cs_rings_peek(cs_rings *rings, int place);
void cs_rings_consume(cs_rings *rings, int place);

#endif
