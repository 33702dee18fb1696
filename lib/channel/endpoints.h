/* The control channel's state: an endpoint for each rank of the job. */
#ifndef CS_CHANNEL_ENDPOINTS_H
#define CS_CHANNEL_ENDPOINTS_H

#include "base/error.h"
#include "base/spares.h"
#include "lib/channel/packet.h"
#include "lib/shm/node.h"
#include "lib/shm/rings.h"

#include <collshim/backend.h>

enum { CS_PACKET_TAG, CS_URGENT_TAG, CS_PAYLOAD_TAG, CS_PIECE_TAG, CS_CHANNEL_TAGS };

typedef enum cs_presence { CS_PRESENT, CS_DEPARTED, CS_LOST } cs_presence;

typedef struct cs_endpoint {
    int place; /* on this node, or -1 */
    cs_presence presence;
    bool farewelled; /* nothing more goes to it */
    bool owed;       /* this rank has reported messages to it as sent */
    bool bereft;     /* it was lost while such messages were still here */
    bool is_silent;  /* since a shrink left it out, so sends to it are not watched */
    bool is_probed;
    uint8_t turns_out[CS_PAYLOAD_TAG], turns_in[CS_PAYLOAD_TAG]; /* by tag; see inboxes.h */
    size_t messages_end;                                         /* in its ring */
    uint64_t echoed;  /* the latest ping that it has answered */
    int in_flight;    /* parcels on the wire to it */
    int arriving;     /* parcels from it that wait for a long payload or a piece */
    int buffers_from; /* that its pieces take up */
    cs_parcels queue; /* parcels that wait for room */
} cs_endpoint;

typedef struct cs_inboxes {
    cs_parcels posted; /* oldest first */
    int count;
    cs_parcel *open;    /* holds the next packet */
    cs_stopwatch quiet; /* since the latest packet, or the latest new inbox */
} cs_inboxes;

typedef struct cs_channel {
    /* Set before cs_channel_open(). */
    int rank;
    int size;
    const cs_node *node;
    const collshim_transport *transport; /* NULL if every peer is on this node */
    void (*deliver)(void *context, const cs_packet *packet);
    void (*lose)(void *context, int peer);
    /* The transport has failed for a cause in this process, which is the thread's last error. */
    void (*fail)(void *context, collshim_status status);
    void *context;
    bool has_urgent_tag; /* see wire.h */
    bool funneled;       /* the transport moves only during the program's calls */

    cs_endpoint *endpoints;
    int queued; /* parcels in all the queues */
    cs_rings rings;
    cs_bell own_bell;        /* where there are no rings */
    bool moved;              /* since cs_channel_progress() began */
    collshim_status trouble; /* for `fail`, which may not run in the middle of a send */
    cs_saved_error troubles_cause;
    cs_inboxes inboxes[CS_PAYLOAD_TAG]; /* by tag */
    cs_parcels sending;
    cs_parcels arriving;
    cs_spares spare_pieces;
    cs_spares spare_buffers;
    int buffers_in_use;
    cs_parcel *delivered_piece; /* during `deliver` */
} cs_channel;

/* Marks a present peer as lost. */
void cs_channel_lose(cs_channel *channel, int peer);

#endif
