/* What hwloc knows of this machine. Without it the library is slower, never wrong. */
#ifndef CS_TOPOLOGY_TOPOLOGY_H
#define CS_TOPOLOGY_TOPOLOGY_H

#include <stddef.h>

/* Bytes per shared-memory step, such that a step's data stays in a core's own cache. */
size_t cs_topology_chunk(void);

/* Bytes in a last-level cache. */
size_t cs_topology_shared_cache(void);

/* Asks for untouched pages to come from the memory nearest to the cores this process may use. */
void cs_topology_place(void *pages, size_t bytes);

#endif
