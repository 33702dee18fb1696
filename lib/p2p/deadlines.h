/* Waits for sends and receives, and ends those that can no longer finish. All of this needs the
 * control lock, and may drop it meanwhile. */
#ifndef CS_P2P_DEADLINES_H
#define CS_P2P_DEADLINES_H

#include "lib/p2p/messages.h"

/* These are for the message's owner. `timeout` is 0 for the group's, and fails the group when it
 * runs out. `seconds` only ends the wait. */
void cs_message_await(cs_message *message, double timeout);
void cs_message_await_for(cs_message *message, double seconds);
void cs_message_poll(cs_message *message);

/* Ends messages whose peer is lost or has left, though nobody may be waiting for them. Returns
 * whether it dropped the lock. */
bool cs_p2p_check_losses(cs_p2p *p2p);

/* Waits for all that is moving, and forgets messages that were never received. */
void cs_p2p_drain(cs_p2p *p2p);

/* Has the end of the job wait until the sends that have completed have also arrived. */
void cs_p2p_promise_delivery(const cs_p2p *p2p);

#endif
