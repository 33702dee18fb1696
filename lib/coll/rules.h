/* The one table of rules. A level runs the algorithm of its first rule that applies. */
#ifndef CS_COLL_RULES_H
#define CS_COLL_RULES_H

#include "lib/coll/algorithms.h"

/* How a rule measures a call, from the bytes of its largest whole or part. A level's peers are the
 * node's ranks, or the nodes. */
typedef enum cs_measure {
    CS_BYTES,
    CS_BYTES_IF_16_BIT_FLOATS, /* or else 0 */
    CS_TIMES_PEERS,
    CS_OVER_PEERS,
    CS_TIMES_RANKS,
    CS_TIMES_RANKS_AND_PEERS
} cs_measure;

/* It applies to a call that its algorithm can run, if all of these hold. Zero means no bound. */
typedef struct cs_rule {
    cs_algorithm_id algorithm;
    unsigned patterns; /* 0 for all that the algorithm runs */
    int most_peers;
    cs_measure measure;
    size_t above;
    size_t up_to;
    bool named_backend;
} cs_rule;

/* By level. Each pattern has a rule with no bound. */
extern const cs_rule *const cs_rules[CS_LEVELS];

/* Below this, the two extra steps of reading node-shared buffers cost more than the copy. */
enum { CS_ZERO_COPY_FROM = 16 << 10 };

#endif
