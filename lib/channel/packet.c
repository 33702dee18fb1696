#include "lib/channel/packet.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(offsetof(cs_parcel, packet) + sizeof(cs_packet) == sizeof(cs_parcel),
               "a parcel's payload follows its packet");

cs_parcel *cs_parcel_new(const cs_packet *packet, uint64_t payload) {
    cs_parcel *parcel = malloc(sizeof *parcel + payload);
    if (parcel) {
        *parcel = (cs_parcel){.peer = packet->source, .packet = *packet};
    }
    return parcel;
}

cs_parcel *cs_parcel_copy(const cs_packet *packet) {
    cs_parcel *parcel = cs_parcel_new(packet, packet->bytes);
    if (parcel) {
        memcpy(cs_parcel_payload(parcel), cs_payload(packet), packet->bytes);
    }
    return parcel;
}

void cs_parcels_free(cs_parcels *parcels) {
    for (cs_parcel *parcel = TAILQ_FIRST(parcels), *next; parcel; parcel = next) {
        next = TAILQ_NEXT(parcel, link);
        free(parcel);
    }
    TAILQ_INIT(parcels);
}
