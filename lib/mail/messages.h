/* Point to point: matches a group's sends with its receives. All of it needs the job's lock. */
#ifndef CS_MESSAGES_H
#define CS_MESSAGES_H

#include "lib/calls/request.h"
#include "lib/job.h"

typedef struct cs_messages {
    cs_requests posted;    /* receives that nothing has matched */
    cs_requests receiving; /* receives that have accepted an offer */
    cs_requests offered;   /* sends that nothing has matched */
    cs_parcels unexpected; /* messages and offers that came before their receive */
    int pending;
    const collshim_request *awaited; /* one that a thread is waiting for */
} cs_messages;

void cs_messages_init(cs_messages *messages);

/* Opens a described request and starts it, and with `blocks` completes it too. An error here means
 * that it was not opened. */
collshim_status cs_messages_start(collshim_group *group, collshim_request *request, bool blocks);

void cs_messages_deliver(collshim_group *group, const cs_packet *packet);

/* Sends the next pieces of accepted offers. Returns whether there were any. */
bool cs_messages_stream(cs_job *job);

void cs_messages_finish(collshim_request *request, collshim_status status);

/* Completes everything with the group's failure. */
void cs_messages_fail(collshim_group *group);

void cs_messages_cancel_receives(collshim_group *group);

/* A send, or a receive that has been matched; NULL if there is none. */
collshim_request *cs_messages_moving(const collshim_group *group);

/* The waiting is in awaiting.c. These drop the lock meanwhile. */

/* `timeout` is 0 for the group's. */
void cs_messages_await(collshim_request *request, double timeout);
void cs_messages_poll(collshim_request *request);

/* Ends requests whose peer is lost or has left, though nobody may be waiting for them. Returns
 * whether it dropped the lock. */
bool cs_messages_check_losses(collshim_group *group);

/* Waits for all that is moving, and forgets messages that were never received. */
void cs_messages_drain(collshim_group *group);

/* What a thread is waiting for in this group, or NULL. */
const cs_summary *cs_messages_awaited(const collshim_group *group);

#endif
