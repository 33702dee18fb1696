/* Packets over the transport. One receive from any source takes them all. A long payload or a
 * piece follows on a tag of its own, so that a slow sender never holds that receive up.
 *
 * On Gloo a stopped peer can still do so (inboxes.h). So urgent packets have a tag and a receive of
 * their own, where the transport allows two. Those are idle until something has gone wrong. */
#ifndef CS_CHANNEL_WIRE_H
#define CS_CHANNEL_WIRE_H

#include "lib/channel/endpoints.h"

enum { CS_WIRE_PAYLOAD_LIMIT = 32 << 10, CS_WIRE_PARCELS_PER_PEER = 8 };

static inline int cs_wire_tag(const cs_channel *channel, const cs_packet *packet) {
    return packet->is_urgent && channel->has_urgent_tag ? CS_URGENT_TAG : CS_PACKET_TAG;
}

/* Takes over the parcel. */
void cs_wire_send(cs_channel *channel, cs_parcel *parcel);

/* A piece goes in two steps. The first needs no lock, since a transport may copy all the data in
 * it. The second gets the first's result, and takes over the piece. */
collshim_status cs_wire_send_payload(const cs_channel *channel, cs_parcel *parcel);
void cs_wire_announce_piece(cs_channel *channel, cs_parcel *piece, collshim_status sent);

void cs_wire_progress(cs_channel *channel);
void cs_wire_close(cs_channel *channel);

#endif
