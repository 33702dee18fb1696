#include "fallback/rounds.h"

#include "base/try.h"

int cs_log2_up(int nodes) {
    int rounds = 0;
    while (1L << rounds < nodes) {
        rounds++;
    }
    return rounds;
}

static int leader_after(const cs_network *net, int distance) {
    return cs_leader(net, cs_node_after(net, distance));
}

static void find_blocks(const cs_lane *lane, int nodes, int first, int count, cs_extent found[2]) {
    int wrapped = first + count > nodes ? first + count - nodes : 0;
    size_t start = lane->bounds[first];
    found[0] = (cs_extent){lane->out + start, lane->bounds[first + count - wrapped] - start};
    found[1] = (cs_extent){lane->out, lane->bounds[wrapped]};
}

cs_bruck_step cs_all_gather_step(const cs_network *net, const cs_lane *lane, int round) {
    int nodes = net->layout->nodes;
    int held = 1 << round;
    int count = held < nodes - held ? held : nodes - held;
    cs_bruck_step step = {.to = leader_after(net, -held), .from = leader_after(net, held)};
    find_blocks(lane, nodes, net->node, count, step.send);
    find_blocks(lane, nodes, cs_node_after(net, held), count, step.recv);
    return step;
}

collshim_status cs_all_gather_round(cs_network *net, cs_lane *lane, int round) {
    cs_bruck_step step = cs_all_gather_step(net, lane, round);
    for (int i = 0; i < 2; i++) {
        CS_TRY(cs_lane_recv(net, lane, step.from, step.recv[i].data, step.recv[i].bytes));
        CS_TRY(cs_lane_send(net, lane, step.to, step.send[i].data, step.send[i].bytes));
    }
    return COLLSHIM_OK;
}

/* Both all-to-alls leave here the block that came from `distance` nodes before this one. */
static char *block_from(const cs_lane *lane, int distance) {
    return lane->in + (size_t)distance * lane->stride;
}

static char *block_to(const cs_lane *lane, int node) {
    return lane->out + (size_t)node * lane->stride;
}

static int window_end(const cs_network *net, int round) {
    int end = 1 + (round + 1) * CS_WINDOW;
    return end < net->layout->nodes ? end : net->layout->nodes;
}

static collshim_status pairwise_round(cs_network *net, cs_lane *lane, int round) {
    for (int distance = 1 + round * CS_WINDOW; distance < window_end(net, round); distance++) {
        int to = cs_node_after(net, distance);
        CS_TRY(cs_lane_recv(net, lane, leader_after(net, -distance), block_from(lane, distance),
                            cs_block_bytes(lane, net->node)));
        CS_TRY(cs_lane_send(net, lane, cs_leader(net, to), block_to(lane, to),
                            cs_block_bytes(lane, to)));
    }
    return COLLSHIM_OK;
}

/* In round k Bruck's all-to-all passes on the blocks whose distance has bit k set. They leave from
 * the first half of `out`, and their replacements arrive in the second. */
static char *arrivals(const cs_network *net, const cs_lane *lane) {
    return block_to(lane, net->layout->nodes / 2);
}

static void take_arrivals(const cs_network *net, cs_lane *lane, int round) {
    const char *arrived = arrivals(net, lane);
    for (int distance = 1; distance < net->layout->nodes; distance++) {
        if (distance >> round & 1) {
            memcpy(block_from(lane, distance), arrived, lane->stride);
            arrived += lane->stride;
        }
    }
}

static collshim_status bruck_round(cs_network *net, cs_lane *lane, int round) {
    int nodes = net->layout->nodes;
    if (round > 0) {
        take_arrivals(net, lane, round - 1);
    }
    for (int distance = 0; round == 0 && distance < nodes; distance++) {
        memcpy(block_from(lane, distance), block_to(lane, cs_node_after(net, distance)),
               lane->stride);
    }
    size_t bytes = 0;
    for (int distance = 1; distance < nodes; distance++) {
        if (distance >> round & 1) {
            memcpy(lane->out + bytes, block_from(lane, distance), lane->stride);
            bytes += lane->stride;
        }
    }
    int hop = 1 << round;
    CS_TRY(cs_lane_recv(net, lane, leader_after(net, -hop), arrivals(net, lane), bytes));
    return cs_lane_send(net, lane, leader_after(net, hop), lane->out, bytes);
}

int cs_all_to_all_rounds(const cs_network *net, bool bruck) {
    return bruck ? cs_log_rounds(net) : cs_window_rounds(net->layout->nodes - 1);
}

collshim_status cs_all_to_all_round(cs_network *net, cs_lane *lane, bool bruck, int round) {
    return bruck ? bruck_round(net, lane, round) : pairwise_round(net, lane, round);
}

void cs_all_to_all_finish(cs_network *net, cs_lane *lane, bool bruck) {
    for (int distance = 0; distance < net->layout->nodes; distance++) {
        net->sources[cs_node_after(net, -distance)] = block_from(lane, distance);
    }
    if (bruck) {
        take_arrivals(net, lane, cs_log_rounds(net) - 1);
    } else {
        net->sources[net->node] = block_to(lane, net->node);
    }
}

collshim_status cs_funnel_round(cs_network *net, cs_lane *lane, int sink, int round) {
    if (net->node != sink) {
        return cs_lane_send(net, lane, cs_leader(net, sink), lane->out + lane->bounds[net->node],
                            round == 0 ? cs_block_bytes(lane, net->node) : 0);
    }
    for (int distance = 1 + round * CS_WINDOW; distance < window_end(net, round); distance++) {
        int from = cs_node_after(net, distance);
        CS_TRY(cs_lane_recv(net, lane, cs_leader(net, from), lane->out + lane->bounds[from],
                            cs_block_bytes(lane, from)));
    }
    return COLLSHIM_OK;
}
