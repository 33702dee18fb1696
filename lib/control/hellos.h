/* Keeps greetings until this rank makes their group. All of this needs the control lock. */
#ifndef CS_CONTROL_HELLOS_H
#define CS_CONTROL_HELLOS_H

#include "lib/control/control.h"

/* For CS_HELLO and CS_REFUSAL. */
void cs_hellos_keep(cs_control *control, const cs_packet *packet);

/* Drops that rank's next greeting for the group with this key, now or when it comes. */
collshim_status cs_hellos_spurn(cs_control *control, uint64_t key, int source);

/* Makes a refusal of the hello that is withdrawn. Returns whether that was still here. */
bool cs_hellos_withdraw(cs_control *control, const cs_packet *withdrawal);

#endif
