/* Lets any thread use MPI's transport where only some may call MPI. The others leave their
 * transfers in a list, which those that may call work through whenever they are in the library. */
#ifndef CS_MPI_FUNNEL_H
#define CS_MPI_FUNNEL_H

#include <collshim/backend.h>

/* Replaces the transport with one that has no collectives of its own, since those block. */
collshim_status cs_funnel(collshim_transport *transport);

/* Starts and tests the transfers of all funnels, if this thread may. */
void cs_funnel_progress(void);

#endif
