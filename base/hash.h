/* 64-bit fingerprints and random names. */
#ifndef CS_BASE_HASH_H
#define CS_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* One-to-one in each argument, so two sequences that differ in one value never collide. */
static inline uint64_t cs_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
    return hash ^ hash >> 29;
}

uint64_t cs_hash_text(uint64_t hash, const char *text);

uint64_t cs_random(void);

#endif
