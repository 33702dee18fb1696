/* Packets over the transport. One receive from any source takes them all. A long payload follows
 * on its own tag, so that a slow sender never holds that receive up. */
#ifndef CS_CHANNEL_WIRE_H
#define CS_CHANNEL_WIRE_H

#include "lib/channel/endpoints.h"

enum { CS_WIRE_PAYLOAD_LIMIT = 256 << 10, CS_WIRE_PARCELS_PER_PEER = 8 };

/* Takes over the parcel. */
void cs_wire_send(cs_channel *channel, cs_parcel *parcel);

void cs_wire_progress(cs_channel *channel);
void cs_wire_close(cs_channel *channel);

#endif
