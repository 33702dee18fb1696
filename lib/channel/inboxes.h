/* The receives from any source that take packets off the wire: one for each tag, as a rule.
 *
 * Gloo ties such a receive to a peer that has announced a packet, though it may be stopped or cut
 * off before it sends. The receive cannot be withdrawn, nor told from an idle one, so the way past
 * it is to post another. Each packet carries its turn, which keeps a peer's in order, and
 * shows if one is missing. */
#ifndef CS_CHANNEL_INBOXES_H
#define CS_CHANNEL_INBOXES_H

#include "lib/channel/endpoints.h"

/* A packet with this payload stays under the 4 KiB that MPI sends eagerly on any fabric. */
enum { CS_INLINE_PAYLOAD = 3840, CS_TURNS = 128 };

/* The next packet on that tag, or NULL. It stays valid until it is consumed. */
const cs_packet *cs_inboxes_peek(cs_channel *channel, int tag);
void cs_inboxes_consume(cs_channel *channel, int tag);

/* Posts another if calls to this have seen no packet for that long. */
void cs_inboxes_unblock(cs_channel *channel, int tag, double seconds);

void cs_inboxes_close(cs_channel *channel, int tag);

#endif
