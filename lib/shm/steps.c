#include "lib/shm/steps.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/topology/topology.h"

#include <stdlib.h>

enum { ALL_PAIR_SLOTS = 2 << 20, SLOTS_PER_CHUNK = 16 };

/* The pair slots share a chunk, but each stays worth a step for as long as there is room. */
size_t cs_pair_slot_bytes(int size, size_t chunk) {
    size_t peers = (size_t)size - 1;
    return cs_whole_lines(cs_min(chunk / cs_min(peers, SLOTS_PER_CHUNK), ALL_PAIR_SLOTS / peers));
}

static size_t region_bytes_for(int size, size_t chunk) {
    return cs_whole_pages(CS_FLAGS_ROOM + 2 * chunk +
                          (size_t)(size - 1) * cs_pair_slot_bytes(size, chunk));
}

size_t cs_shm_segment_bytes(int size, size_t chunk) {
    return cs_whole_pages(sizeof(cs_shm_header)) + (size_t)size * region_bytes_for(size, chunk);
}

collshim_status cs_shm_open(cs_shm_group *shm) {
    shm->header = (cs_shm_header *)shm->segment.base;
    shm->regions = shm->segment.base + cs_whole_pages(sizeof(cs_shm_header));
    shm->region_bytes = region_bytes_for(shm->size, shm->chunk);
    shm->pair_slot_bytes = cs_pair_slot_bytes(shm->size, shm->chunk);
    shm->odd_flag.offset = CS_FLAG_ROOM;
    shm->stream_from = cs_topology_shared_cache() / 2;
    cs_topology_place(cs_shm_region(shm, shm->rank), shm->region_bytes);
    shm->spare = malloc(2 * shm->chunk);
    shm->sources = calloc(3 * (size_t)shm->size, sizeof *shm->sources);
    return shm->spare && shm->sources ? COLLSHIM_OK : cs_no_memory();
}

void cs_shm_close(cs_shm_group *shm) {
    cs_segment_close(&shm->segment);
    free(shm->spare);
    free(shm->sources);
    free(shm->pair);
}

void cs_shm_break(cs_shm_group *shm) {
    if (shm->header) {
        atomic_exchange(&shm->header->broken, true);
    }
}

collshim_status cs_step_disagree(cs_shm_group *shm) {
    shm->swaps = 0;
    return COLLSHIM_ERROR_MISMATCH;
}

collshim_status cs_step_wait_long(cs_shm_group *shm) {
    cs_wait wait = {0};
    for (int peer = cs_shm_next(shm, shm->rank); peer != shm->rank; peer = cs_shm_next(shm, peer)) {
        const cs_flag *flag = cs_flag_of(shm, peer, shm->step);
        while (!cs_step_sees(shm, flag)) {
            double nap;
            CS_TRY(shm->pause(shm->context, &wait, &nap));
            if (nap > 0) {
                cs_bell_arm(&shm->header->bell);
            }
            if (nap > 0 && !cs_step_sees(shm, flag)) {
                cs_bell_sleep(&shm->header->bell, nap);
            }
        }
    }
    return COLLSHIM_OK;
}
