/* Carries packets between any two ranks of a job, in order unless urgent: through rings on a node,
 * and over the transport otherwise. Nothing here blocks. The caller holds the control lock. */
#ifndef CS_CHANNEL_CHANNEL_H
#define CS_CHANNEL_CHANNEL_H

#include "base/view.h"
#include "lib/channel/endpoints.h"

collshim_status cs_channel_open(cs_channel *channel);
void cs_channel_close(cs_channel *channel);

/* Sends a packet to another rank, with packet->bytes of `payload` from `offset`. One for a rank
 * that is gone is dropped. Fails only for lack of memory. */
collshim_status cs_channel_post(cs_channel *channel, int peer, cs_packet *packet,
                                const cs_view *payload, size_t offset);

/* The largest payload for that peer. */
size_t cs_channel_limit(const cs_channel *channel, int peer);

/* Whether such a payload would leave at once. */
bool cs_channel_has_room(cs_channel *channel, int peer, size_t bytes);

/* Sends what waited for room, and delivers what has come. Returns whether anything moved. */
bool cs_channel_progress(cs_channel *channel);

/* Whether something is still on its way to or from a rank that is not lost. */
bool cs_channel_busy(const cs_channel *channel);

/* Notices processes on this node that have ended. */
void cs_channel_check_node(cs_channel *channel);

/* Rung when a rank on this node has sent or taken something. */
cs_bell *cs_channel_bell(cs_channel *channel);

#endif
