#include "fallback/rounds.h"

#include "fallback/try.h"

int cs_log_rounds(const cs_network *net) {
    int rounds = 0;
    while (1 << rounds < net->layout->nodes) {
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

cs_flood_step cs_plan_flood(const cs_network *net, const cs_lane *lane, int round) {
    int nodes = net->layout->nodes;
    int held = 1 << round;
    int count = held < nodes - held ? held : nodes - held;
    cs_flood_step step = {.to = leader_after(net, -held), .from = leader_after(net, held)};
    find_blocks(lane, nodes, net->node, count, step.send);
    find_blocks(lane, nodes, cs_node_after(net, held), count, step.recv);
    return step;
}

collshim_status cs_flood_round(cs_network *net, cs_lane *lane, int round) {
    cs_flood_step step = cs_plan_flood(net, lane, round);
    for (int i = 0; i < 2; i++) {
        CS_TRY(cs_lane_recv(net, lane, step.from, step.recv[i].data, step.recv[i].bytes));
        CS_TRY(cs_lane_send(net, lane, step.to, step.send[i].data, step.send[i].bytes));
    }
    return COLLSHIM_OK;
}

/* Both ways of dealing leave here the block that came from `distance` nodes before this one. */
static char *dealt_from(const cs_lane *lane, int distance) {
    return lane->in + (size_t)distance * lane->stride;
}

static char *dealt_to(const cs_lane *lane, int node) {
    return lane->out + (size_t)node * lane->stride;
}

static int window_end(const cs_network *net, int round) {
    int end = 1 + (round + 1) * CS_WINDOW;
    return end < net->layout->nodes ? end : net->layout->nodes;
}

static collshim_status deal_directly(cs_network *net, cs_lane *lane, int round) {
    for (int distance = 1 + round * CS_WINDOW; distance < window_end(net, round); distance++) {
        int to = cs_node_after(net, distance);
        CS_TRY(cs_lane_recv(net, lane, leader_after(net, -distance), dealt_from(lane, distance),
                            cs_block_bytes(lane, net->node)));
        CS_TRY(cs_lane_send(net, lane, cs_leader(net, to), dealt_to(lane, to),
                            cs_block_bytes(lane, to)));
    }
    return COLLSHIM_OK;
}

/* In round k a relay passes on the blocks whose distance has bit k set. They leave from the first
 * half of `out`, and their replacements arrive in the second. */
static char *relay_arrivals(const cs_network *net, const cs_lane *lane) {
    return dealt_to(lane, net->layout->nodes / 2);
}

static void take_relayed(const cs_network *net, cs_lane *lane, int round) {
    const char *arrived = relay_arrivals(net, lane);
    for (int distance = 1; distance < net->layout->nodes; distance++) {
        if (distance >> round & 1) {
            memcpy(dealt_from(lane, distance), arrived, lane->stride);
            arrived += lane->stride;
        }
    }
}

static collshim_status deal_by_relay(cs_network *net, cs_lane *lane, int round) {
    int nodes = net->layout->nodes;
    if (round > 0) {
        take_relayed(net, lane, round - 1);
    }
    for (int distance = 0; round == 0 && distance < nodes; distance++) {
        memcpy(dealt_from(lane, distance), dealt_to(lane, cs_node_after(net, distance)),
               lane->stride);
    }
    size_t bytes = 0;
    for (int distance = 1; distance < nodes; distance++) {
        if (distance >> round & 1) {
            memcpy(lane->out + bytes, dealt_from(lane, distance), lane->stride);
            bytes += lane->stride;
        }
    }
    int hop = 1 << round;
    CS_TRY(cs_lane_recv(net, lane, leader_after(net, -hop), relay_arrivals(net, lane), bytes));
    return cs_lane_send(net, lane, leader_after(net, hop), lane->out, bytes);
}

int cs_deal_rounds(const cs_network *net, bool relay) {
    return relay ? cs_log_rounds(net) : cs_window_rounds(net->layout->nodes - 1);
}

collshim_status cs_deal_round(cs_network *net, cs_lane *lane, bool relay, int round) {
    return relay ? deal_by_relay(net, lane, round) : deal_directly(net, lane, round);
}

void cs_deal_finish(cs_network *net, cs_lane *lane, bool relay) {
    for (int distance = 0; distance < net->layout->nodes; distance++) {
        net->sources[cs_node_after(net, -distance)] = dealt_from(lane, distance);
    }
    if (relay) {
        take_relayed(net, lane, cs_log_rounds(net) - 1);
    } else {
        net->sources[net->node] = dealt_to(lane, net->node);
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
