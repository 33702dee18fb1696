/* Point to point, as the entry points see it. These take the control lock themselves. */
#ifndef CS_P2P_P2P_H
#define CS_P2P_P2P_H

#include "lib/p2p/messages.h"

/* For a job's cs_control. All its groups share `streams`, which starts zeroed. */
cs_message_hooks cs_p2p_hooks(cs_streams *streams);
void cs_streams_free(cs_streams *streams);

/* Sets up zeroed memory. Free it even if this fails. */
collshim_status cs_p2p_init(cs_p2p *p2p, cs_members *group, cs_streams *streams);
void cs_p2p_free(cs_p2p *p2p);

/* Opens a described message and starts it. An error means that it was not opened. */
collshim_status cs_p2p_start(cs_p2p *p2p, cs_message *message);

/* All of a blocking call, from its described message to its result. */
collshim_status cs_p2p_run(cs_p2p *p2p, cs_message *message);

/* `timeout` is 0 for the group's. */
void cs_p2p_wait(cs_message *message, double timeout);
/* Leaves the message pending after `seconds`. */
void cs_p2p_wait_for(cs_message *message, double seconds);
void cs_p2p_test(cs_message *message);

#endif
