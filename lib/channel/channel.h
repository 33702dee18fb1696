/* Carries packets between any two ranks of a job, in order: through rings on a node, and over the
 * transport otherwise. Nothing here blocks. The caller holds the job's lock. */
#ifndef CS_CHANNEL_H
#define CS_CHANNEL_H

#include "base/view.h"
#include "lib/channel/packet.h"
#include "lib/shm/rings.h"

#include <collshim/backend.h>

enum { CS_PACKET_TAG, CS_PAYLOAD_TAG, CS_CHANNEL_TAGS };

typedef enum cs_presence { CS_PRESENT, CS_DEPARTED, CS_LOST } cs_presence;

typedef struct cs_endpoint {
    int place; /* on this node, or -1 */
    cs_presence presence;
    bool farewelled;  /* nothing more goes to it */
    int in_flight;    /* parcels on the wire to it */
    int arriving;     /* parcels from it that wait for a long payload */
    cs_parcels queue; /* parcels that wait for room */
} cs_endpoint;

typedef struct cs_channel {
    /* Set before cs_channel_open(). */
    int rank;
    int size;
    const cs_node *node;
    const collshim_transport *transport; /* NULL if every peer is on this node */
    void (*deliver)(void *context, const cs_packet *packet);
    void (*lose)(void *context, int peer);
    void *context;

    cs_endpoint *endpoints;
    int queued; /* parcels in all the queues */
    cs_rings rings;
    cs_bell own_bell; /* where there are no rings */
    bool moved;       /* since cs_channel_progress() began */
    cs_parcel *inbox;
    cs_parcels sending;
    cs_parcels arriving;
} cs_channel;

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

/* Marks a present peer as lost. */
void cs_channel_lose(cs_channel *channel, int peer);

/* Rung when a rank on this node has sent or taken something. */
cs_bell *cs_channel_bell(cs_channel *channel);

#endif
