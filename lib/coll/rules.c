#include "lib/coll/rules.h"

#define KIB ((size_t)1024)

static const cs_rule on_node[] = {
    /* Kernels for 16-bit floats are slow enough for the work to be worth sharing. */
    {CS_PAIR_HALVES, .measure = CS_BYTES_IF_16_BIT_FLOATS, .above = 16 * KIB},
    {.algorithm = CS_PAIR_REDUCE},
    {.algorithm = CS_PAIR_COPY},
    {.algorithm = CS_FLAT_BARRIER},
    {CS_ONE_SHOT, CS_ONLY(ALL_REDUCE), .measure = CS_TIMES_PEERS, .up_to = 16 * KIB},
    {CS_ONE_SHOT, CS_ONLY(ALL_REDUCE), .up_to = 256},
    {CS_ONE_SHOT, CS_ONLY(REDUCE), .up_to = 8 * KIB},
    {.algorithm = CS_TWO_SHOT},
    {.algorithm = CS_REDUCE_PARTS},
    {.algorithm = CS_RANK_SLOTS},
    {.algorithm = CS_PAIR_SLOTS},
};

static const cs_rule between_nodes[] = {
    {.algorithm = CS_DISSEMINATION},
    /* The `mpi` backend always takes MPI's own collective. `auto` does for whatever is too large to
     * ride in the agreement, since a real fabric may offload it. */
    {CS_NATIVE, .named_backend = true},
    {CS_NATIVE, .measure = CS_TIMES_RANKS, .above = CS_ENVELOPE_BYTES},
    {CS_BRUCK_REDUCE, CS_ONLY(ALL_REDUCE), .most_peers = 2},
    {CS_BRUCK_REDUCE, CS_REDUCTIONS, .measure = CS_TIMES_PEERS, .up_to = CS_ENVELOPE_BYTES},
    {CS_BRUCK_SLICES, .measure = CS_OVER_PEERS, .up_to = KIB},
    {.algorithm = CS_PAIRWISE_SLICES},
    {CS_BRUCK_REDUCE, .measure = CS_TIMES_RANKS_AND_PEERS, .up_to = CS_ENVELOPE_BYTES},
    {CS_BRUCK_PARTS, .up_to = KIB},
    {.algorithm = CS_PAIRWISE_PARTS},
    {CS_BRUCK_BROADCAST, .up_to = CS_ENVELOPE_BYTES},
    {.algorithm = CS_BINARY_TREE},
    {CS_BRUCK_GATHER, .patterns = CS_ONLY(ALL_GATHER)},
    {CS_BRUCK_GATHER, .measure = CS_TIMES_RANKS, .up_to = CS_ENVELOPE_BYTES},
    {.algorithm = CS_PAIRWISE_EXCHANGE},
};

const cs_rule *const cs_rules[CS_LEVELS] = {on_node, between_nodes};
