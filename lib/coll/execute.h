/* Plans a call of a group with peers, and runs the plan. */
#ifndef CS_COLL_EXECUTE_H
#define CS_COLL_EXECUTE_H

#include "lib/coll/engine.h"

/* `operation` is an index of cs_operations. */
collshim_status cs_execute(cs_engine *engine, const cs_call *call, int operation);

/* The hooks of cs_network, whose context is the engine. */
collshim_status cs_execute_on_node(void *context, const cs_call *call);
collshim_status cs_execute_natively(void *context, const collshim_native_call *call);
bool cs_execute_has_failed(void *context);

/* While the group forms: returns once all members are sure to enter the transport's blocking call.
 */
collshim_status cs_agree_to_block(cs_engine *engine);

#endif
