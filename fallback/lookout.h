/* Ends a transfer whose peer has died in the middle of it.
 *
 * When a connection closes, Gloo fails only the transfers whose bytes have not begun to move. So a
 * transfer that lasts long has a lookout posted for its peer: a receive that nothing matches. */
#ifndef CS_FALLBACK_LOOKOUT_H
#define CS_FALLBACK_LOOKOUT_H

#include <collshim/backend.h>

/* Replaces a connected transport that can be polled, which the new one's `disconnect` disconnects.
 * Keeps the highest tag for itself. */
collshim_status cs_post_lookouts(collshim_transport *transport, int size);

#endif
