#include "lib/mail/mail.h"

#include "lib/diagnostics/error.h"
#include "lib/mail/wire.h"

#include <stdlib.h>

_Static_assert(sizeof(cs_packet) + CS_MESSAGE_BYTES <= CS_SMALLEST_RECORD_LIMIT,
               "every ring takes an error message");

static bool has_rings(const cs_mail *mail) {
    return mail->node->size > 1;
}

collshim_status cs_mail_open(cs_mail *mail) {
    TAILQ_INIT(&mail->sending);
    TAILQ_INIT(&mail->arriving);
    mail->addresses = calloc((size_t)mail->size, sizeof *mail->addresses);
    if (!mail->addresses) {
        return cs_no_memory();
    }
    for (int peer = 0; peer < mail->size; peer++) {
        mail->addresses[peer].place = -1;
        TAILQ_INIT(&mail->addresses[peer].queue);
    }
    for (int place = 0; place < mail->node->size; place++) {
        mail->addresses[mail->node->neighbours[place].rank].place = place;
    }
    return has_rings(mail) ? cs_rings_open(&mail->rings, mail->node) : COLLSHIM_OK;
}

void cs_mail_close(cs_mail *mail) {
    if (!mail->addresses) {
        return;
    }
    if (mail->transport) {
        cs_wire_close(mail);
    }
    for (int peer = 0; peer < mail->size; peer++) {
        cs_parcels_free(&mail->addresses[peer].queue);
    }
    cs_rings_close(&mail->rings);
    free(mail->addresses);
    mail->addresses = NULL;
}

size_t cs_mail_limit(const cs_mail *mail, int peer) {
    if (mail->addresses[peer].place < 0) {
        return CS_WIRE_PAYLOAD_LIMIT;
    }
    return (mail->rings.record_limit - sizeof(cs_packet)) / CS_LINE * CS_LINE;
}

static bool link_has_room(cs_mail *mail, const cs_address *address, size_t bytes) {
    return address->place < 0
               ? address->in_flight < CS_WIRE_PARCELS_PER_PEER
               : cs_rings_reserve(&mail->rings, address->place, sizeof(cs_packet) + bytes) != NULL;
}

bool cs_mail_has_room(cs_mail *mail, int peer, size_t bytes) {
    const cs_address *address = &mail->addresses[peer];
    return address->presence == CS_PRESENT && TAILQ_EMPTY(&address->queue) &&
           link_has_room(mail, address, bytes);
}

static bool write_to_ring(cs_mail *mail, int place, const cs_packet *packet, const cs_view *payload,
                          size_t offset) {
    size_t bytes = sizeof *packet + packet->bytes;
    cs_packet *record = cs_rings_reserve(&mail->rings, place, bytes);
    if (record) {
        if (packet->bytes) {
            cs_stage(cs_rings_far(&mail->rings, place), payload, offset, (char *)(record + 1),
                     packet->bytes);
        }
        *record = *packet;
        cs_rings_commit(&mail->rings, place, bytes);
    }
    return record;
}

static void flush(cs_mail *mail, cs_address *address) {
    /* A send that fails empties the queue, so the head is read anew each time. */
    cs_parcel *parcel;
    while ((parcel = TAILQ_FIRST(&address->queue))) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that TAILQ_REMOVE moves the head
        if (!link_has_room(mail, address, parcel->packet.bytes)) {
            return;
        }
        TAILQ_REMOVE(&address->queue, parcel, link);
        mail->queued--;
        mail->moved = true;
        if (address->place < 0) {
            cs_wire_send(mail, parcel);
        } else {
            cs_view payload = cs_view_of(cs_parcel_payload(parcel));
            write_to_ring(mail, address->place, &parcel->packet, &payload, 0);
            free(parcel);
        }
    }
}

collshim_status cs_mail_post(cs_mail *mail, int peer, cs_packet *packet, const cs_view *payload,
                             size_t offset) {
    cs_address *address = &mail->addresses[peer];
    if (address->farewelled || address->presence == CS_LOST) {
        return COLLSHIM_OK;
    }
    address->farewelled = packet->kind == CS_FAREWELL;
    packet->source = mail->rank;
    if (address->place >= 0 && TAILQ_EMPTY(&address->queue) &&
        write_to_ring(mail, address->place, packet, payload, offset)) {
        return COLLSHIM_OK;
    }
    cs_parcel *parcel = cs_parcel_new(packet, packet->bytes);
    if (!parcel) {
        return cs_no_memory();
    }
    parcel->peer = peer;
    if (packet->bytes) {
        cs_view_read(payload, offset, cs_parcel_payload(parcel), packet->bytes);
    }
    TAILQ_INSERT_TAIL(&address->queue, parcel, link);
    mail->queued++;
    flush(mail, address);
    return COLLSHIM_OK;
}

/* Takes one record at most. Looking for another costs a cache miss, which a receive that has just
 * completed should not wait for. Returns whether the ring was empty. */
static bool read_ring(cs_mail *mail, int place) {
    const cs_packet *packet = cs_rings_peek(&mail->rings, place);
    if (packet) {
        mail->deliver(mail->context, packet);
        cs_rings_consume(&mail->rings, place);
        mail->moved = true;
    }
    return !packet;
}

bool cs_mail_progress(cs_mail *mail) {
    mail->moved = false;
    for (int place = 0; place < mail->node->size; place++) {
        if (place != mail->node->place) {
            read_ring(mail, place);
        }
    }
    if (mail->transport) {
        cs_wire_progress(mail);
    }
    for (int peer = 0; mail->queued && peer < mail->size; peer++) {
        flush(mail, &mail->addresses[peer]);
    }
    return mail->moved;
}

bool cs_mail_busy(const cs_mail *mail) {
    if (!mail->queued && TAILQ_EMPTY(&mail->sending) && TAILQ_EMPTY(&mail->arriving)) {
        return false;
    }
    for (const cs_address *address = mail->addresses; address < mail->addresses + mail->size;
         address++) {
        if (address->presence != CS_LOST &&
            (address->in_flight || address->arriving || !TAILQ_EMPTY(&address->queue))) {
            return true;
        }
    }
    return false;
}

void cs_mail_lose(cs_mail *mail, int peer) {
    cs_address *address = &mail->addresses[peer];
    for (cs_parcel *parcel = TAILQ_FIRST(&address->queue); parcel;
         parcel = TAILQ_NEXT(parcel, link)) {
        mail->queued--;
    }
    cs_parcels_free(&address->queue);
    if (address->presence == CS_PRESENT) {
        address->presence = CS_LOST;
        mail->lose(mail->context, peer);
    }
}

void cs_mail_check_node(cs_mail *mail) {
    for (int place = 0; place < mail->node->size; place++) {
        int peer = mail->node->neighbours[place].rank;
        /* Its last packets may say that it left in good order. */
        if (peer != mail->rank && mail->addresses[peer].presence == CS_PRESENT &&
            !cs_node_alive(mail->node, place) && read_ring(mail, place)) {
            cs_mail_lose(mail, peer);
        }
    }
}

cs_bell *cs_mail_bell(cs_mail *mail) {
    return has_rings(mail) ? cs_rings_bell(&mail->rings, mail->node->place) : &mail->own_bell;
}
