#include "lib/topology/topology.h"

#include "base/sizes.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdbool.h>

enum { SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 256 << 10, USUAL_SHARED_CACHE = 32 << 20 };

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
        return LARGEST_CHUNK;
    }
    size_t threads = (size_t)hwloc_bitmap_weight(cache->cpuset);
    size_t chunk = cache->attr->cache.size / cs_max(threads, 1) / CHUNKS_PER_CACHE;
    return cs_clamp(chunk, SMALLEST_CHUNK, LARGEST_CHUNK);
}

size_t cs_topology_shared_cache(void) {
    hwloc_obj_t cache = find_cache(HWLOC_OBJ_L3CACHE);
    return cache ? cache->attr->cache.size : USUAL_SHARED_CACHE;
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
