/* What ranks tell each other outside collectives: point-to-point data, and control. */
#ifndef CS_CHANNEL_PACKET_H
#define CS_CHANNEL_PACKET_H

#include <stdint.h>
#include <sys/queue.h>

typedef enum cs_packet_kind {
    /* Point to point. A small message goes at once; a large one waits for its CTS. */
    CS_EAGER,  /* tag, dtype, value: its bytes; payload */
    CS_RTS,    /* tag, dtype, value: its bytes; id */
    CS_CTS,    /* id */
    CS_DATA,   /* id; the next piece as payload */
    CS_CREDIT, /* value: eager bytes that have been received */
    /* A group's life. */
    CS_HELLO,   /* id: which group; tag: the sender's handle for it; value: its bootstrap */
    CS_GOODBYE, /* value: collectives that the sender made; tag: its exit status */
    CS_FAILURE, /* tag: the status; value: see cs_control's doubted_until; the message as payload */
    CS_QUERY,   /* id; value: the collective asked about, or 0 */
    CS_ANSWER,  /* id; tag: the standing; words as payload */
    /* The job's. */
    CS_PING,    /* nothing: sent only to see the transport fail */
    CS_FAREWELL /* the last packet each way between two ranks */
} cs_packet_kind;

typedef struct cs_packet {
    uint8_t kind;
    uint8_t dtype;
    int32_t source; /* in the world */
    uint32_t group; /* the receiver's handle */
    int32_t from;   /* in the group */
    int32_t tag;
    uint32_t bytes; /* of the payload, which follows */
    uint64_t id;
    uint64_t value;
} cs_packet;

static inline const char *cs_payload(const cs_packet *packet) {
    return (const char *)(packet + 1);
}

/* A packet that is kept for later, with its payload. */
typedef struct cs_parcel {
    TAILQ_ENTRY(cs_parcel) link;
    int peer;
    void *transfers[2]; /* on the wire: of the packet, and of a long payload */
    cs_packet packet;
} cs_parcel;

typedef TAILQ_HEAD(cs_parcels, cs_parcel) cs_parcels;

/* Copies the packet, with room for `payload` bytes. NULL if there is no memory. */
cs_parcel *cs_parcel_new(const cs_packet *packet, uint64_t payload);

void cs_parcels_free(cs_parcels *parcels);

static inline char *cs_parcel_payload(cs_parcel *parcel) {
    return (char *)(parcel + 1);
}

#endif
