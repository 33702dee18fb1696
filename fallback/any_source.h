/* Keeps the receive from any source working after a peer's death.
 *
 * Gloo remembers that a peer has offered a message. If that peer dies first, each later receive
 * from any source picks its offer and fails, and torch has no way to leave a peer out. From the
 * first such refusal on, a receive from each peer stands in for it. */
#ifndef CS_FALLBACK_ANY_SOURCE_H
#define CS_FALLBACK_ANY_SOURCE_H

#include <collshim/backend.h>

/* Replaces a connected transport that can be polled, which the new one's `disconnect` disconnects.
 * It guards the first tag that is received from any source, which must always have one size. */
collshim_status cs_guard_any_source(collshim_transport *transport, int rank, int size);

#endif
