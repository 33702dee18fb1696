/* Matches sends with receives. A small message goes eagerly. A large one sends an RTS, and its
 * data follows the receiver's CTS. All of this needs the control lock, and keeps it. */
#ifndef CS_P2P_MATCHING_H
#define CS_P2P_MATCHING_H

#include "lib/p2p/messages.h"

/* Opens a described message and starts it. An error means that it was not opened. */
collshim_status cs_message_start(cs_p2p *p2p, cs_message *message);

/* Takes the message off its list, and gives it back to its caller. */
void cs_message_finish(cs_message *message, collshim_status status);

void cs_p2p_deliver(cs_p2p *p2p, const cs_packet *packet);

/* Sends the next piece of one of them. Returns whether there was room for any. */
bool cs_p2p_stream(cs_streams *streams);

/* Finishes the receives that nothing has matched. */
void cs_p2p_end_receives(cs_p2p *p2p, collshim_status status);

/* A send, or a receive that has been matched; NULL if there is none. */
static inline cs_message *cs_p2p_moving(const cs_p2p *p2p) {
    return TAILQ_FIRST(&p2p->moving);
}

#endif
