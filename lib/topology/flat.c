/* A build without hwloc takes every machine for one package with one cache of the usual size. */
#include "lib/topology/topology.h"

cs_site cs_topology_site(const cpu_set_t *cpus) {
    (void)cpus;
    return (cs_site){{[CS_PACKAGE] = -1, [CS_NUMA_NODE] = -1, [CS_CACHE] = -1}};
}

int cs_topology_cores(const cpu_set_t *cpus) {
    return CPU_COUNT(cpus);
}

size_t cs_topology_chunk(void) {
    return CS_USUAL_CHUNK;
}

size_t cs_topology_shared_cache(void) {
    return CS_USUAL_SHARED_CACHE;
}

void cs_topology_place(void *pages, size_t bytes) {
    (void)pages, (void)bytes;
}
