#include "lib/shm/team.h"

#include "fallback/try.h"
#include "lib/diagnostics/error.h"
#include "lib/topology/topology.h"

#include <stdlib.h>

enum { ALL_TRAYS = 2 << 20, PORTIONS_PER_CHUNK = 16 };

/* The trays share a chunk, but each stays worth a step for as long as there is room. */
static size_t portion_for(int size, size_t chunk) {
    size_t peers = (size_t)size - 1;
    return cs_whole_lines(cs_min(chunk / cs_min(peers, PORTIONS_PER_CHUNK), ALL_TRAYS / peers));
}

static size_t region_bytes_for(int size, size_t chunk) {
    return cs_whole_pages(CS_FLAGS_ROOM + 2 * chunk +
                          (size_t)(size - 1) * portion_for(size, chunk));
}

size_t cs_team_segment_bytes(int size, size_t chunk) {
    return cs_whole_pages(sizeof(cs_team_header)) + (size_t)size * region_bytes_for(size, chunk);
}

collshim_status cs_team_open(cs_team *team) {
    team->header = (cs_team_header *)team->segment.base;
    team->regions = team->segment.base + cs_whole_pages(sizeof(cs_team_header));
    team->region_bytes = region_bytes_for(team->size, team->chunk);
    team->portion = portion_for(team->size, team->chunk);
    team->stream_from = cs_topology_shared_cache() / 2;
    cs_topology_place(cs_team_region(team, team->rank), team->region_bytes);
    team->spare = malloc(2 * team->chunk);
    team->sources = calloc(3 * (size_t)team->size, sizeof *team->sources);
    return team->spare && team->sources ? COLLSHIM_OK : cs_no_memory();
}

void cs_team_close(cs_team *team) {
    cs_segment_close(&team->segment);
    free(team->spare);
    free(team->sources);
}

void cs_team_break(cs_team *team) {
    if (team->header) {
        atomic_exchange(&team->header->broken, true);
    }
}

collshim_status cs_team_probe(cs_team *team, const cs_call *call) {
    atomic_store_explicit(&team->header->probes[team->rank].step, team->step, memory_order_relaxed);
    CS_TRY(cs_team_step(team, &(cs_call){.signature = ~call->signature}));
    cs_distance_probe(&team->distance, &team->header->probes[1 - team->rank].step);
    return COLLSHIM_OK;
}

collshim_status cs_team_disagree(cs_team *team) {
    team->swaps = 0;
    team->distance.unprobed = 0;
    return COLLSHIM_ERROR_MISMATCH;
}

collshim_status cs_team_wait_long(cs_team *team) {
    cs_wait wait = {0};
    for (int peer = cs_team_next(team, team->rank); peer != team->rank;
         peer = cs_team_next(team, peer)) {
        const cs_flag *flag = cs_team_flag(team, peer, team->step);
        while (!cs_team_sees(team, flag)) {
            double nap;
            CS_TRY(team->pause(team->context, &wait, &nap));
            if (nap > 0) {
                cs_bell_arm(&team->header->bell);
            }
            if (nap > 0 && !cs_team_sees(team, flag)) {
                cs_bell_sleep(&team->header->bell, nap);
            }
        }
    }
    return COLLSHIM_OK;
}
