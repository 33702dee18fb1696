/* Arithmetic on sizes. */
#ifndef CS_BASE_SIZES_H
#define CS_BASE_SIZES_H

#include <stddef.h>

/* Pieces are cut at multiples of this, which never splits an element or a cache line. */
enum { CS_LINE = 64 };

enum { CS_WIDEST_ELEMENT = 16 };

static inline size_t cs_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t cs_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t cs_clamp(size_t value, size_t low, size_t high) {
    return cs_max(low, cs_min(value, high));
}

static inline size_t cs_divide_up(size_t value, size_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline size_t cs_round_up(size_t value, size_t unit) {
    return cs_divide_up(value, unit) * unit;
}

/* The most whole lines within `bytes`, and at least one. */
static inline size_t cs_whole_lines(size_t bytes) {
    return cs_max(bytes / CS_LINE * CS_LINE, CS_LINE);
}

/* How much of `total` lies in the piece of `piece` bytes that starts at `offset`. */
static inline size_t cs_piece_of(size_t total, size_t offset, size_t piece) {
    return offset < total ? cs_min(total - offset, piece) : 0;
}

#endif
