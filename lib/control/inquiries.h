/* Answers `collshim status`. Each rank listens on an abstract Unix socket,
 * collshim-status-JOB-RANK. A process of the same user that connects gets the line "collshim-status
 * 1 SIZE BACKEND", then every rank's account or "lost RANK" or "left RANK", and then "end". Only
 * the service thread takes part. All but the first need the control lock. */
#ifndef CS_CONTROL_INQUIRIES_H
#define CS_CONTROL_INQUIRIES_H

#include "lib/control/members.h"

/* A rank that cannot listen goes without. */
void cs_inquiries_open(const cs_members *world);

void cs_inquiries_accept(cs_control *control);
void cs_inquiries_advance(cs_control *control);
void cs_inquiries_deliver(cs_control *control, const cs_packet *packet);
void cs_inquiries_drop(cs_control *control);

#endif
