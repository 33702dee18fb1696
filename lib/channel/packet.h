/* What ranks tell each other outside collectives: point-to-point data, and control. */
#ifndef CS_CHANNEL_PACKET_H
#define CS_CHANNEL_PACKET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

typedef enum cs_packet_kind {
    /* Point to point. A small message goes at once; a large one waits for its CTS. */
    CS_EAGER, /* tag, dtype, value: its bytes; id; as payload its start, and CS_DATA has any more */
    CS_RTS,   /* tag, dtype, value: its bytes; id */
    CS_CTS,   /* id */
    CS_DATA,  /* id; value: an offset in the message; as payload, the bytes there */
    CS_PIECE, /* the same, but copied without the lock: in a cell, or in a transfer of their own */
    CS_CREDIT, /* value: eager bytes that have been received */
    /* A group's life. A doubt is as cs_control's doubted_until. */
    CS_GOODBYE, /* value: collectives that the sender made; tag: its exit status; as payload, the
                 * first error that it met, if any; status and id (doubt) if the group has failed.
                 * With a dtype, which is a cs_closing, it only says that a goodbye will come. */
    CS_FAILURE, /* status; id: doubt; the message as payload */
    CS_QUERY,   /* id; value: the collective asked about, or 0; tag: the sender's handle */
    CS_ANSWER,  /* id; tag: the standing; words as payload */
    CS_COMPARE, /* value: a collective of the sender; id: its signature */
    CS_REPORT,  /* a cs_report as payload */
    /* From here on, `group` is not used. */
    CS_HELLO,      /* id: which group; tag: the sender's handle for it; value: its bootstrap;
                    * status: COLLSHIM_ERROR_LIMIT if it may open no more native communicators */
    CS_REFUSAL,    /* in place of a hello. id: which group; status; the reason as payload */
    CS_WITHDRAWAL, /* a failure, for a rank whose handle is not known. tag: the sender's handle */
    CS_PING,       /* id: asks for an echo, unless it is 0 */
    CS_ECHO,       /* id */
    CS_LOSS,       /* tag: a rank that has died */
    CS_INQUIRY,    /* id: asks for an account */
    CS_ACCOUNT,    /* id; tag: whether it is the last; a line as payload */
    CS_FAREWELL    /* the last packet each way between two ranks */
} cs_packet_kind;

typedef struct cs_packet {
    uint8_t kind;
    uint8_t dtype;
    uint8_t status : 7;
    bool comes_after_forming : 1; /* the failure that `status` tells of, on the sender */
    bool is_urgent : 1; /* a question or its answer, which is short and may overtake others */
    /* On a node, where a message's bytes lie in place of a payload; see cs_cell_number(). While it
     * is on the wire, its turn; see inboxes.h. */
    uint8_t cell : 7;
    int32_t source; /* in the world */
    uint32_t group; /* the receiver's handle */
    int32_t from;   /* in the group */
    int32_t tag;
    uint32_t bytes; /* of the payload, which follows, or of a piece */
    uint64_t id;
    uint64_t value;
} cs_packet;

static inline bool cs_carries_message(const cs_packet *packet) {
    return packet->kind == CS_EAGER || packet->kind == CS_DATA || packet->kind == CS_PIECE;
}

/* News of trouble, and questions about it, go ahead of the packets that are queued. */
static inline bool cs_overtakes(const cs_packet *packet) {
    return packet->is_urgent || packet->kind == CS_FAILURE || packet->kind == CS_LOSS;
}

static inline uint32_t cs_payload_bytes(const cs_packet *packet) {
    return packet->kind == CS_PIECE || packet->cell ? 0 : packet->bytes;
}

static inline const char *cs_payload(const cs_packet *packet) {
    return (const char *)(packet + 1);
}

/* A packet that is kept for later, with its payload. */
typedef struct cs_parcel {
    TAILQ_ENTRY(cs_parcel) link;
    int peer;
    void *transfers[2]; /* on the wire: of the packet, and of a long payload or a piece */
    char *data;         /* of a piece; see pieces.h */
    cs_packet packet;
} cs_parcel;

typedef TAILQ_HEAD(cs_parcels, cs_parcel) cs_parcels;

/* Copies the packet, with room for `payload` bytes. NULL if there is no memory. */
cs_parcel *cs_parcel_new(const cs_packet *packet, uint64_t payload);

/* The same, with a copy of its payload. */
cs_parcel *cs_parcel_copy(const cs_packet *packet);

void cs_parcels_free(cs_parcels *parcels);

static inline char *cs_parcel_payload(cs_parcel *parcel) {
    return (char *)(parcel + 1);
}

#endif
