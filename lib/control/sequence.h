/* Numbers a group's calls on one rank. A collective has the same number on every rank, which is
 * how ranks tell it from its neighbours and say how far each has come. */
#ifndef CS_CONTROL_SEQUENCE_H
#define CS_CONTROL_SEQUENCE_H

#include <stdatomic.h>
#include <stdint.h>

/* One thread at a time advances it, and any thread may read it. */
typedef struct cs_sequence {
    _Atomic uint64_t latest; /* the first call is 1 */
} cs_sequence;

static inline uint64_t cs_sequence_latest(const cs_sequence *sequence) {
    return atomic_load_explicit(&sequence->latest, memory_order_acquire);
}

/* Whoever reads the new number also sees what this thread has written about that call. */
static inline void cs_sequence_advance(cs_sequence *sequence, uint64_t number) {
    atomic_store_explicit(&sequence->latest, number, memory_order_release);
}

#endif
