#include "lib/shm/rings.h"

#include "base/error.h"
#include "lib/topology/topology.h"

#include <stdlib.h>

enum {
    BUDGET = 2 << 20, /* for all of a rank's rings */
    SMALLEST_RING = 8 << 10,
    LARGEST_RING = 512 << 10,
    RECORDS_PER_RING = 8,
    APART = 2 * CS_LINE, /* adjacent lines are fetched in pairs */
    WRAP = 1             /* in place of a length: go on at the start of the ring */
};

/* The reader polls the length, which shares a line with a small record. The writer zeroes the
 * next length before it publishes this one, so old bytes are never taken for a length. */
typedef struct record {
    atomic_size_t length;
    char content[];
} record;

typedef struct ring {
    atomic_size_t freed;
    char apart[APART - sizeof(atomic_size_t)];
    atomic_bool far; /* the reader's verdict */
    char apart_too[APART - sizeof(atomic_bool)];
    char data[];
} ring;

/* A power of two. */
static size_t capacity_for(int ranks) {
    size_t capacity = LARGEST_RING;
    while (capacity > SMALLEST_RING && capacity * (size_t)ranks > BUDGET) {
        capacity /= 2;
    }
    return capacity;
}

/* A rank's region is its bell, then the rings that it reads. */
size_t cs_rings_bytes(int ranks) {
    return cs_whole_pages(APART + (size_t)(ranks - 1) * (sizeof(ring) + capacity_for(ranks)));
}

static char *region_of(const cs_rings *rings, int place) {
    return rings->base + (size_t)place * rings->region_bytes;
}

static ring *ring_between(const cs_rings *rings, int writer, int reader) {
    size_t index = (size_t)(writer - (writer > reader));
    return (ring *)(region_of(rings, reader) + APART + index * (sizeof(ring) + rings->capacity));
}

static record *record_at(const cs_rings *rings, ring *within, size_t position) {
    return (record *)(within->data + (position & (rings->capacity - 1)));
}

static size_t length_of(size_t bytes) {
    return cs_round_up(sizeof(record) + bytes, CS_LINE);
}

static size_t until_end(const cs_rings *rings, size_t position) {
    return rings->capacity - (position & (rings->capacity - 1));
}

collshim_status cs_rings_open(cs_rings *rings, char *base, int place, int ranks) {
    size_t capacity = capacity_for(ranks);
    *rings = (cs_rings){.base = base,
                        .place = place,
                        .region_bytes = cs_rings_bytes(ranks),
                        .capacity = capacity,
                        .record_limit =
                            cs_max(capacity / RECORDS_PER_RING + CS_LINE, CS_SMALLEST_RECORD_LIMIT),
                        .ends = calloc((size_t)ranks, sizeof *rings->ends)};
    cs_topology_place(region_of(rings, place), rings->region_bytes);
    for (int peer = 0; rings->ends && peer < ranks; peer++) {
        rings->ends[peer].distance.matters = cs_distance_matters();
    }
    return rings->ends ? COLLSHIM_OK : cs_no_memory();
}

void cs_rings_close(cs_rings *rings) {
    free(rings->ends);
}

cs_bell *cs_rings_bell(const cs_rings *rings, int place) {
    return (cs_bell *)region_of(rings, place);
}

static void publish(cs_rings *rings, int place, size_t step, size_t length) {
    ring *out = ring_between(rings, rings->place, place);
    size_t position = rings->ends[place].written;
    atomic_store_explicit(&record_at(rings, out, position + step)->length, 0, memory_order_relaxed);
    atomic_store_explicit(&record_at(rings, out, position)->length, length, memory_order_release);
    rings->ends[place].written += step;
    /* The next small record will zero a length in one of these. */
    cs_claim_line(record_at(rings, out, position + step + CS_LINE));
    cs_claim_line(record_at(rings, out, position + step + APART));
}

void *cs_rings_reserve(cs_rings *rings, int place, size_t bytes) {
    ring *out = ring_between(rings, rings->place, place);
    cs_ring_ends *ends = &rings->ends[place];
    size_t tail = until_end(rings, ends->written);
    size_t skipped = length_of(bytes) > tail ? tail : 0;
    size_t end = ends->written + skipped + length_of(bytes) + CS_LINE;
    if (end - ends->freed > rings->capacity) {
        ends->freed = atomic_load_explicit(&out->freed, memory_order_acquire);
        if (end - ends->freed > rings->capacity) {
            return NULL;
        }
    }
    if (skipped) {
        publish(rings, place, skipped, WRAP);
    }
    return record_at(rings, out, ends->written)->content;
}

void cs_rings_commit(cs_rings *rings, int place, size_t bytes) {
    publish(rings, place, length_of(bytes), length_of(bytes));
    cs_bell_ring(cs_rings_bell(rings, place));
}

void cs_rings_fill(const cs_rings *rings, int place, char *room, const cs_view *view, size_t offset,
                   size_t bytes) {
    const ring *out = ring_between(rings, rings->place, place);
    cs_stage(atomic_load_explicit(&out->far, memory_order_relaxed), view, offset, room, bytes);
}

bool cs_rings_consumed(const cs_rings *rings, int place, size_t position) {
    return atomic_load(&ring_between(rings, rings->place, place)->freed) >= position;
}

const void *cs_rings_peek(cs_rings *rings, int place) {
    ring *in = ring_between(rings, place, rings->place);
    for (cs_ring_ends *ends = &rings->ends[place];; ends->read += until_end(rings, ends->read)) {
        record *next = record_at(rings, in, ends->read);
        size_t length = atomic_load_explicit(&next->length, memory_order_acquire);
        if (cs_distance_due(&ends->distance, length)) { /* the writer has just zeroed that length */
            cs_distance_probe(&ends->distance, &record_at(rings, in, ends->read + length)->length,
                              &in->far);
        }
        if (length != WRAP) {
            return length ? next->content : NULL;
        }
    }
}

void cs_rings_consume(cs_rings *rings, int place) {
    ring *in = ring_between(rings, place, rings->place);
    size_t *read = &rings->ends[place].read;
    *read += atomic_load_explicit(&record_at(rings, in, *read)->length, memory_order_relaxed);
    atomic_store_explicit(&in->freed, *read, memory_order_release);
    cs_bell_ring(cs_rings_bell(rings, place));
}
