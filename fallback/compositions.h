/* The collectives, composed from a transport's send and receive.
 *
 * Costs are what a node sends for m bytes over n nodes, with L = ceil(log2 n). Messages are per
 * piece. Each call also pays the agreement's L messages; a flood of up to CS_ENVELOPE_BYTES rides
 * in those. All reductions combine nodes in node order, so all give the same bits. */
#ifndef CS_COMPOSITIONS_H
#define CS_COMPOSITIONS_H

#include "fallback/network.h"

typedef collshim_status cs_composition(cs_network *net, const cs_call *call);

/* ALL_REDUCE, REDUCE, REDUCE_SCATTER. Every node gets every node's data and reduces it all.
 * Bytes: (n - 1) m. Messages: L to 2 L. */
cs_composition cs_reduce_by_bruck_all_gather;

/* ALL_REDUCE, REDUCE. Each node reduces one slice, and the slices are gathered or sent to the root.
 * Bytes: 2 m (n - 1) / n, or m for REDUCE. Messages: n - 1, then L to 2 L, or 1. */
cs_composition cs_reduce_pairwise;

/* The same with the slices relayed, and always gathered. Each slice is padded to 16 bytes.
 * Bytes: up to m L / 2 + m (n - 1) / n. Messages: 2 L to 3 L. */
cs_composition cs_reduce_by_bruck_all_to_all;

/* REDUCE_SCATTER of m bytes in all. Bytes: m (n - 1) / n. Messages: n - 1. */
cs_composition cs_reduce_scatter_pairwise;

/* The same, relayed. Bytes: up to m L / 2, with parts padded to the largest. Messages: L. */
cs_composition cs_reduce_scatter_by_bruck_all_to_all;

/* BROADCAST. Each node receives m bytes once. Messages: up to L. */
cs_composition cs_broadcast_by_bruck_all_gather;

/* BROADCAST down a binary tree. Each node receives m bytes once. Messages: up to 2. */
cs_composition cs_broadcast_by_tree;

/* ALL_GATHER, GATHER of m bytes in all. Bytes: m (n - 1) / n. Messages: L to 2 L. */
cs_composition cs_gather_by_bruck_all_gather;

/* GATHER, SCATTER, ALL_TO_ALL. Ranks on different nodes talk to each other, not through leaders.
 * Each byte crosses once. Messages: one per pair of ranks that has data. The library puts an
 * all-gather of 24 bytes per rank before an all-to-all that is uneven or on two levels. */
cs_composition cs_exchange_pairwise;

/* Any call that the transport offers, where every rank is a node. One native call if every rank's
 * buffers allow it; otherwise flattened and run in pieces. */
cs_composition cs_run_natively;

#endif
