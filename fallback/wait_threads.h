/* Turns a transport that can only block into one that can be polled, by waiting for each transfer
 * on a thread. Threads are started as transfers need them, and kept. */
#ifndef CS_FALLBACK_WAIT_THREADS_H
#define CS_FALLBACK_WAIT_THREADS_H

#include <collshim/backend.h>

/* Replaces a connected transport, which the new one's `disconnect` disconnects. */
collshim_status cs_wait_on_threads(collshim_transport *transport);

#endif
