/* Turns a transport that can only block into one that can be polled, by waiting for its transfers
 * on a few threads. docs/networks.md says how those are shared. */
#ifndef CS_FALLBACK_WAIT_THREADS_H
#define CS_FALLBACK_WAIT_THREADS_H

#include "fallback/peers.h"

/* Replaces a connected transport, which the new one's `disconnect` disconnects. Called by all
 * ranks, and fails on all if one cannot start its threads. Disconnect it then too. */
collshim_status cs_wait_on_threads(collshim_transport *transport, int rank, const cs_peers *peers);

#endif
