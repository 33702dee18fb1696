#include "lib/control/hellos.h"

#include <stdlib.h>

/* Returns whether there was one. */
static bool drop_oldest(cs_parcels *parcels, uint64_t key, int source) {
    cs_parcel *parcel;
    TAILQ_FOREACH (parcel, parcels, link) {
        if (parcel->packet.id == key && parcel->packet.source == source) {
            TAILQ_REMOVE(parcels, parcel, link);
            free(parcel);
            return true;
        }
    }
    return false;
}

void cs_hellos_keep(cs_control *control, const cs_packet *packet) {
    cs_parcel *kept;
    /* Without memory for it, its sender is reported as absent. */
    if (!drop_oldest(&control->spurned, packet->id, packet->source) &&
        (kept = cs_parcel_copy(packet))) {
        TAILQ_INSERT_TAIL(&control->hellos, kept, link);
    }
}

collshim_status cs_hellos_spurn(cs_control *control, uint64_t key, int source) {
    if (drop_oldest(&control->hellos, key, source)) {
        return COLLSHIM_OK;
    }
    cs_parcel *mark = cs_parcel_new(&(cs_packet){.source = source, .id = key}, 0);
    if (!mark) {
        return cs_no_memory();
    }
    TAILQ_INSERT_TAIL(&control->spurned, mark, link);
    return COLLSHIM_OK;
}

bool cs_hellos_withdraw(cs_control *control, const cs_packet *withdrawal) {
    cs_parcel *hello = TAILQ_FIRST(&control->hellos);
    while (hello &&
           !(hello->packet.kind == CS_HELLO && hello->packet.source == withdrawal->source &&
             hello->packet.tag == withdrawal->tag)) {
        hello = TAILQ_NEXT(hello, link);
    }
    cs_parcel *refusal = hello ? cs_parcel_copy(withdrawal) : NULL;
    if (refusal) {
        refusal->packet.kind = CS_REFUSAL;
        refusal->packet.id = hello->packet.id;
        TAILQ_INSERT_BEFORE(hello, refusal, link);
        TAILQ_REMOVE(&control->hellos, hello, link);
        free(hello);
    }
    return refusal;
}
