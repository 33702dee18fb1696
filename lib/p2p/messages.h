/* The state of a group's sends and receives. All of it is under the control lock. */
#ifndef CS_P2P_MESSAGES_H
#define CS_P2P_MESSAGES_H

#include "base/call.h"
#include "lib/control/request.h"

typedef struct cs_message {
    collshim_request request;
    cs_side buffer;
    collshim_message_info *info;

    /* The rest is set when it starts. */
    struct cs_p2p *p2p;
    TAILQ_ENTRY(cs_message) link;
    enum { CS_UNMATCHED, CS_MATCHED, CS_OVER } phase;
    int peer;        /* for a receive from any source, known once it is matched */
    uint64_t id;     /* in its packets */
    uint64_t number; /* in the flight record */
    size_t bytes;
    size_t moved;
    int waiters;
} cs_message;

typedef TAILQ_HEAD(cs_messages, cs_message) cs_messages;

/* Eager bytes that have not yet been credited. */
typedef struct cs_account {
    size_t debt;   /* sent to the peer */
    size_t credit; /* received from it */
} cs_account;

typedef struct cs_p2p {
    cs_members *group;
    cs_messages posted;     /* receives that nothing has matched */
    cs_messages receiving;  /* receives that have answered an RTS */
    cs_messages announced;  /* sends that wait for a CTS */
    cs_messages *streaming; /* sends that have their CTS, of all the job's groups */
    cs_parcels unexpected;  /* eager messages and RTSs that came before their receive */
    cs_account *accounts;   /* by rank */
    int pending;
    const cs_message *awaited; /* one that a thread is waiting for */
} cs_p2p;

#endif
