/* What hwloc knows of this machine. Without it the library is slower, never wrong. */
#ifndef CS_TOPOLOGY_TOPOLOGY_H
#define CS_TOPOLOGY_TOPOLOGY_H

#include <sched.h>
#include <stddef.h>

/* The levels of a machine, from the outermost. */
enum { CS_PACKAGE, CS_NUMA_NODE, CS_CACHE, CS_DEPTHS };

/* What is taken where the machine does not say. */
enum { CS_USUAL_CHUNK = 256 << 10, CS_USUAL_SHARED_CACHE = 32 << 20 };

/* Where a rank is bound: at each level a number for its domain, or -1 if it spans several. */
typedef struct cs_site {
    int domains[CS_DEPTHS];
} cs_site;

cs_site cs_topology_site(const cpu_set_t *cpus);

/* How many cores those hardware threads belong to. */
int cs_topology_cores(const cpu_set_t *cpus);

/* Bytes per shared-memory step, such that a step's data stays in a core's own cache. */
size_t cs_topology_chunk(void);

/* Bytes in a last-level cache. */
size_t cs_topology_shared_cache(void);

/* Asks for untouched pages to come from the memory nearest to the cores this process may use. */
void cs_topology_place(void *pages, size_t bytes);

#endif
