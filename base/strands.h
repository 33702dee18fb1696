/* How to walk bytes that another core has written: as three strands, a line of each in turn.
 *
 * A core prefetches only so far along one run, which is too little to cover a miss in a distant
 * cache. With three, a power of two in size does not put the strands in the same cache sets. */
#ifndef CS_BASE_STRANDS_H
#define CS_BASE_STRANDS_H

#include "base/sizes.h"

enum { CS_STRANDS = 3, CS_STRANDS_FROM_BYTES = 2 << 10 };

/* The length of each strand, in bytes of whole lines. What is left follows the last one. */
static inline size_t cs_strand_bytes(size_t bytes) {
    return bytes < CS_STRANDS_FROM_BYTES ? 0 : bytes / CS_LINE / CS_STRANDS * CS_LINE;
}

/* Loops `line` over the offset of each line in the strands. */
#define CS_FOR_EACH_LINE(line, strand)                                                             \
    for (size_t first_line = 0; first_line < (strand); first_line += CS_LINE)                      \
        for (size_t line = first_line; (line) < CS_STRANDS * (strand); (line) += (strand))

#endif
