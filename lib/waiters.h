/* Turns a transport that can only block into one that can be polled, by waiting for each transfer
 * on a thread. Threads are started as transfers need them, and kept. */
#ifndef CS_WAITERS_H
#define CS_WAITERS_H

#include <collshim/backend.h>

/* Replaces a connected transport, which the new one's `disconnect` disconnects. */
collshim_status cs_waiters_wrap(collshim_transport *transport);

#endif
