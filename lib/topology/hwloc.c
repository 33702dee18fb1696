#include "lib/topology/topology.h"

#include "base/sizes.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <pthread.h>
#include <stdbool.h>

enum { SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = CS_USUAL_CHUNK };

/* A step touches its input, its output, and shared memory each way. */
enum { CHUNKS_PER_CACHE = 4 };

static hwloc_topology_t machine;

static void load(void) {
    hwloc_topology_t loading;
    if (hwloc_topology_init(&loading)) {
        return;
    }
    /* The x86 component moves the thread from core to core, and the kernel's data is enough. */
    hwloc_topology_set_components(loading, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(loading)) {
        hwloc_topology_destroy(loading);
        return;
    }
    machine = loading;
}

static bool loaded(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return machine;
}

static hwloc_obj_t find_cache(hwloc_obj_type_t level) {
    hwloc_obj_t cache = loaded() ? hwloc_get_obj_by_type(machine, level, 0) : NULL;
    return cache && cache->attr->cache.size ? cache : NULL;
}

size_t cs_topology_chunk(void) {
    hwloc_obj_t cache = find_cache(HWLOC_OBJ_L2CACHE);
    if (!cache) {
        return CS_USUAL_CHUNK;
    }
    size_t threads = (size_t)hwloc_bitmap_weight(cache->cpuset);
    size_t chunk = cache->attr->cache.size / cs_max(threads, 1) / CHUNKS_PER_CACHE;
    return cs_clamp(chunk, SMALLEST_CHUNK, LARGEST_CHUNK);
}

size_t cs_topology_shared_cache(void) {
    hwloc_obj_t cache = find_cache(HWLOC_OBJ_L3CACHE);
    return cache ? cache->attr->cache.size : CS_USUAL_SHARED_CACHE;
}

/* To free. NULL if hwloc has failed. */
static hwloc_cpuset_t set_of(const cpu_set_t *cpus) {
    hwloc_cpuset_t set = loaded() ? hwloc_bitmap_alloc() : NULL;
    if (set) {
        hwloc_cpuset_from_glibc_sched_affinity(machine, set, cpus, sizeof *cpus);
    }
    return set;
}

/* A domain goes by its first CPU. hwloc's own numbers leave out what a rank's cgroup hides. */
static int domain_of(hwloc_const_cpuset_t set, hwloc_obj_type_t level) {
    for (hwloc_obj_t next = NULL; (next = hwloc_get_next_obj_by_type(machine, level, next));) {
        if (hwloc_bitmap_isincluded(set, next->cpuset)) {
            return hwloc_bitmap_first(next->complete_cpuset);
        }
    }
    return -1;
}

cs_site cs_topology_site(const cpu_set_t *cpus) {
    static const hwloc_obj_type_t levels[CS_DEPTHS] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE,
                                                       HWLOC_OBJ_L3CACHE};
    hwloc_cpuset_t set = set_of(cpus);
    cs_site site;
    for (int depth = 0; depth < CS_DEPTHS; depth++) {
        site.domains[depth] = set ? domain_of(set, levels[depth]) : -1;
    }
    hwloc_bitmap_free(set);
    return site;
}

int cs_topology_cores(const cpu_set_t *cpus) {
    hwloc_cpuset_t set = set_of(cpus);
    int cores = 0;
    for (hwloc_obj_t core = NULL; set && (core = hwloc_get_next_obj_covering_cpuset_by_type(
                                              machine, set, HWLOC_OBJ_CORE, core));) {
        cores++;
    }
    hwloc_bitmap_free(set);
    return cores ? cores : CPU_COUNT(cpus);
}

void cs_topology_place(void *pages, size_t bytes) {
    if (!loaded() || hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_NUMANODE) < 2) {
        return;
    }
    hwloc_cpuset_t cores = hwloc_bitmap_alloc();
    if (cores && !hwloc_get_cpubind(machine, cores, HWLOC_CPUBIND_PROCESS)) {
        hwloc_set_area_membind(machine, pages, bytes, cores, HWLOC_MEMBIND_BIND, 0);
    }
    hwloc_bitmap_free(cores);
}
