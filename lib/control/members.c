#include "lib/control/members.h"

#include "base/pages.h"

#include <stdlib.h>

static const size_t RECORDERS_BYTES = 2 * sizeof(cs_entry[CS_RECORDS]);

collshim_status cs_members_init(cs_members *group, cs_control *control, int size, double timeout) {
    group->control = control;
    group->size = size;
    group->generation = cs_process_generation;
    group->alone = size == 1 || !control->has_peers;
    group->references = 1;
    group->health.timeout = timeout;
    group->health.last_possible = UINT64_MAX;
    cs_entry *entries = cs_pages_new(RECORDERS_BYTES);
    if (!entries) {
        return cs_no_memory();
    }
    clockid_t clock = control->settings->trace_dir[0] ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE;
    group->collectives.recorder = (cs_recorder){clock, entries};
    group->transfers.recorder = (cs_recorder){clock, entries + CS_RECORDS};
    group->world_ranks = calloc((size_t)size, sizeof *group->world_ranks);
    group->tags = calloc((size_t)size, sizeof *group->tags);
    group->roll.members = calloc((size_t)size, sizeof *group->roll.members);
    return group->world_ranks && group->tags && group->roll.members ? COLLSHIM_OK : cs_no_memory();
}

void cs_members_free(cs_members *group) {
    cs_pages_free(group->collectives.recorder.entries, RECORDERS_BYTES);
    free(group->world_ranks);
    free(group->tags);
    free(group->roll.members);
    free(group->roll.first_error);
    free(group->roll.held_news);
    free(group->roll.consensus);
}

uint64_t cs_completed_collectives(const cs_members *group) {
    uint64_t latest = cs_latest_collective(group);
    cs_record record;
    return latest - (cs_recorder_read(&group->collectives.recorder, latest, &record) &&
                     record.end && record.status != COLLSHIM_OK);
}

void cs_members_release(cs_members *group) {
    if (atomic_fetch_sub(&group->references, 1) == 1) {
        group->destroy(group);
    }
}

void cs_text_add_members(cs_text *text, const cs_members *group, const bool *chosen) {
    cs_text_add_ranks(text, chosen, group->size);
    bool *in_world = calloc((size_t)group->control->size, sizeof *in_world);
    bool differ = false;
    for (int rank = 0; in_world && rank < group->size; rank++) {
        in_world[group->world_ranks[rank]] = chosen[rank];
        differ |= chosen[rank] && group->world_ranks[rank] != rank;
    }
    if (differ) {
        cs_text_add(text, " (world ");
        cs_text_add_ranks(text, in_world, group->control->size);
        cs_text_add(text, ")");
    }
    free(in_world);
}

void cs_text_add_self(cs_text *text, const cs_members *group) {
    cs_text_add(text, "rank %d", group->rank);
    if (group->rank != group->control->rank) {
        cs_text_add(text, " (world rank %d)", group->control->rank);
    }
}

collshim_status cs_members_post(cs_members *group, int member, cs_packet packet, const char *text) {
    cs_view payload = cs_view_of(text);
    cs_members_address(group, member, &packet);
    packet.bytes = text ? (uint32_t)strlen(text) + 1 : 0;
    return cs_channel_post(&group->control->channel, group->world_ranks[member], &packet, &payload,
                           0);
}

void cs_members_note_loss(cs_members *group, int world_rank) {
    for (int rank = 0; rank < group->size; rank++) {
        if (group->world_ranks[rank] == world_rank) {
            group->roll.members[rank].lost = true;
            if (!group->roll.members[rank].left) {
                atomic_store(&group->health.member_lost, true);
            }
        }
    }
}
