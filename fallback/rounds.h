/* The message patterns between leaders, one round at a time, on the blocks of a lane. */
#ifndef CS_ROUNDS_H
#define CS_ROUNDS_H

#include "fallback/network.h"

/* ceil(log2 nodes) */
int cs_log_rounds(const cs_network *net);

/* Rounds that it takes to meet `peers` peers, a window at a time. */
static inline int cs_window_rounds(int peers) {
    return (peers + CS_WINDOW - 1) / CS_WINDOW;
}

static inline size_t cs_block_bytes(const cs_lane *lane, int node) {
    return lane->bounds[node + 1] - lane->bounds[node];
}

/* Flood: each node starts with its own block in `out`, and ends with all of them (Bruck's
 * all-gather). It takes cs_log_rounds() rounds of one message, or two where the blocks wrap round,
 * and each block reaches each node once. */
typedef struct cs_extent {
    char *data;
    size_t bytes;
} cs_extent;

typedef struct cs_flood_step {
    int to;
    int from;
    cs_extent send[2];
    cs_extent recv[2];
} cs_flood_step;

cs_flood_step cs_plan_flood(const cs_network *net, const cs_lane *lane, int round);
collshim_status cs_flood_round(cs_network *net, cs_lane *lane, int round);

/* Deal: block n of `out`, which starts at n * stride, goes to node n.
 * Directly, that is nodes - 1 messages, and each block crosses once. By relay (Bruck's all-to-all)
 * it is cs_log_rounds() messages of up to half the blocks each.
 * After the last round, cs_deal_finish() points net->sources at what each node dealt to this one.
 */
int cs_deal_rounds(const cs_network *net, bool relay);
collshim_status cs_deal_round(cs_network *net, cs_lane *lane, bool relay, int round);
void cs_deal_finish(cs_network *net, cs_lane *lane, bool relay);

/* Funnel: each node's block of `out` goes to the node `sink`, in one message.
 * It takes cs_window_rounds(nodes - 1) rounds. */
collshim_status cs_funnel_round(cs_network *net, cs_lane *lane, int sink, int round);

#endif
