/* The state of a group's sends and receives. All of it is under the control lock. */
#ifndef CS_P2P_MESSAGES_H
#define CS_P2P_MESSAGES_H

#include "base/call.h"
#include "base/index.h"
#include "lib/control/request.h"

typedef struct cs_message {
    collshim_request request;
    cs_side buffer;
    collshim_message_info *info;
    bool any_type; /* see collshim_recv_any_type() */

    /* The rest is set when it starts. */
    struct cs_p2p *p2p;
    TAILQ_ENTRY(cs_message) link;
    TAILQ_ENTRY(cs_message) turn; /* see cs_streams */
    cs_indexed entry;
    enum { CS_UNMATCHED, CS_MATCHED, CS_OVER } phase;
    int peer;        /* for a receive from any source, known once it is matched */
    uint64_t id;     /* in its packets */
    uint64_t number; /* in the flight record */
    size_t bytes;
    size_t moved;
    bool is_flushing; /* all of it is with a funneled transport, which has yet to send it */
    /* A thread is at the buffer, without the lock. Only that thread may finish the message. */
    bool is_being_copied;
    cs_parcels pieces; /* that have come for a receive, and are yet to be copied out */
    int waiters;
} cs_message;

typedef TAILQ_HEAD(cs_messages, cs_message) cs_messages;

/* An eager message or an RTS that came before its receive. */
typedef struct cs_arrival {
    TAILQ_ENTRY(cs_arrival) link;
    cs_indexed for_its_source;
    cs_indexed for_any_source;
    cs_packet packet; /* with room for all of an eager message, of which `bytes` have come */
} cs_arrival;

/* The messages of all a job's groups that have something to copy. */
typedef struct cs_streams {
    cs_index by_peer;     /* the sends that have their CTS */
    cs_messages firsts;   /* the oldest of those for each peer */
    cs_messages receives; /* those with pieces */
} cs_streams;

/* Eager bytes that have not yet been credited. */
typedef struct cs_account {
    size_t debt;        /* sent to the peer */
    size_t credit;      /* received from it */
    bool owed;          /* some send to it has completed */
    cs_arrival *latest; /* from it, unless that has been received */
} cs_account;

typedef struct cs_p2p {
    cs_members *group;
    cs_messages posted; /* receives that nothing has matched */
    cs_messages moving; /* all other pending messages */
    TAILQ_HEAD(, cs_arrival) unexpected;
    cs_index posted_index;     /* by source and tag */
    cs_index unexpected_index; /* the same */
    cs_index awaiting_packets; /* sends that wait for a CTS, and receives that wait for data */
    cs_streams *streams;
    cs_account *accounts; /* by rank */
    int pending;
    const cs_message *awaited; /* one that a thread is waiting for */
} cs_p2p;

#endif
