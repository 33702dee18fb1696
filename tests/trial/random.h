/* Repeatable pseudo-random numbers, so that each rank can work out what the others hold. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* A hash of both values, with SplitMix64's constants. */
static inline uint64_t random_mix(uint64_t seed, uint64_t value) {
    uint64_t x = seed + (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

static inline uint64_t random_next(uint64_t *state) {
    return *state = random_mix(*state, 0);
}

/* From 0 to `choices` - 1. */
static inline size_t random_below(uint64_t *state, size_t choices) {
    return choices ? random_next(state) % choices : 0;
}

static inline void random_permutation(uint64_t *state, int *items, int count) {
    for (int i = 0; i < count; i++) {
        size_t other = random_below(state, (size_t)i + 1);
        items[i] = i;
        items[i] = items[other];
        items[other] = i;
    }
}

#endif
