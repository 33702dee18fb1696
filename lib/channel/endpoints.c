#include "lib/channel/endpoints.h"

void cs_channel_lose(cs_channel *channel, int peer) {
    cs_endpoint *endpoint = &channel->endpoints[peer];
    for (cs_parcel *parcel = TAILQ_FIRST(&endpoint->queue); parcel;
         parcel = TAILQ_NEXT(parcel, link)) {
        channel->queued--;
        endpoint->bereft |= cs_carries_message(&parcel->packet);
    }
    cs_parcels_free(&endpoint->queue);
    if (endpoint->presence == CS_PRESENT) {
        endpoint->presence = CS_LOST;
        channel->lose(channel->context, peer);
    }
}
