/* Carries packets between any two ranks of a job: through rings on a node, and over the transport
 * otherwise. They keep their order, but for pieces and those that overtake. Nothing here blocks.
 * The caller holds the control lock. */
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

/* The largest payload that reaches that peer in one go. */
size_t cs_channel_limit(const cs_channel *channel, int peer);

/* Whether such a payload would leave at once. */
bool cs_channel_has_room(cs_channel *channel, int peer, size_t bytes);

/* False if so much is on its way there that the peer is not reading, and need not be asked again.
 */
bool cs_channel_takes_repeats(const cs_channel *channel, int peer);

/* A piece for the bytes that `packet` names, or NULL in `piece` if the peer has no room now. Fill
 * it and then post it, before taking that peer's next. These two fail only for lack of memory. */
collshim_status cs_channel_take_piece(cs_channel *channel, int peer, const cs_packet *packet,
                                      cs_parcel **piece);
collshim_status cs_channel_post_piece(cs_channel *channel, cs_parcel *piece,
                                      collshim_status filled);

/* Copies the piece's bytes from the message and, between nodes, hands them to the transport. This
 * alone needs no lock. Its result is for cs_channel_post_piece(). */
collshim_status cs_channel_fill(const cs_channel *channel, cs_parcel *piece,
                                const cs_view *message);

/* Whether that peer gets no piece because other peers do not give theirs back. */
bool cs_channel_lacks_cells(cs_channel *channel, int peer);

/* A word that is zero until the peer's next packet has come, and that needs no lock to be polled.
 * NULL unless the peer is another rank on this node. */
const atomic_size_t *cs_channel_next_word(const cs_channel *channel, int peer);

/* Sends what waited for room, and delivers what has come. Returns whether anything moved. */
bool cs_channel_progress(cs_channel *channel);

/* Whether something is still on its way to or from a rank that is neither lost nor silent. */
bool cs_channel_busy(const cs_channel *channel);

/* A lost peer that is owed a message whose transfer has neither finished nor failed, or NULL. */
cs_endpoint *cs_channel_in_doubt(cs_channel *channel);

/* Notices processes on this node that have ended. */
void cs_channel_check_node(cs_channel *channel);

/* Call it often while a packet is due on that tag within `seconds`. It gets past a stopped peer
 * that holds it up. */
void cs_channel_unblock(cs_channel *channel, int tag, double seconds);

/* Has the next pass look at one send to each silent peer. If that has ended, so has the silence. */
void cs_channel_probe_silent(cs_channel *channel);

/* Rung when a rank on this node has sent or taken something. */
cs_bell *cs_channel_bell(cs_channel *channel);

#endif
