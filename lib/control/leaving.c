#include "lib/control/leaving.h"

#include "lib/control/failure.h"
#include "lib/control/hellos.h"
#include "lib/control/shrinking.h"

#include <string.h>

void cs_members_say_closing(cs_members *group, cs_closing closing, uint64_t collectives) {
    cs_member *self = &group->roll.members[group->rank];
    if (group->alone || (self->closing == closing && self->collectives == collectives)) {
        return;
    }
    self->closing = closing;
    self->collectives = collectives;
    cs_packet news = {CS_GOODBYE, .dtype = (uint8_t)closing, .value = collectives};
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank && cs_member_present(&group->roll.members[rank])) {
            cs_members_post(group, rank, news, NULL);
        }
    }
    cs_control_hand_over(group->control);
}

void cs_members_say_goodbye(cs_members *group, int exit_status) {
    cs_shrinking_say_last(group);
    cs_packet goodbye = cs_failure_packet(group, CS_GOODBYE);
    goodbye.value = cs_latest_collective(group);
    goodbye.tag = exit_status;
    cs_packet withdrawal = cs_failure_packet(group, CS_WITHDRAWAL);
    withdrawal.tag = (int32_t)group->handle;
    const char *error = goodbye.status ? group->health.message : cs_first_error(group->control);
    for (int rank = 0; group->control->has_peers && rank < group->size; rank++) {
        bool greeted = group->roll.members[rank].greeted;
        if (rank != group->rank && (greeted || withdrawal.status)) {
            cs_members_post(group, rank, greeted ? goodbye : withdrawal, error);
        }
    }
    cs_control_hand_over(group->control);
}

static void note_last_collective(cs_members *group, uint64_t last) {
    if (last < atomic_load(&group->health.last_possible)) {
        atomic_store(&group->health.last_possible, last);
    }
    group->control->tainted |= cs_latest_collective(group) > last;
}

void cs_members_note_goodbye(cs_members *group, const cs_packet *goodbye) {
    if (goodbye->dtype) {
        group->roll.members[goodbye->from].closing = (cs_closing)goodbye->dtype;
        note_last_collective(group, goodbye->value);
        return;
    }
    if (goodbye->status) { /* before any wait sees that the rank has left */
        cs_members_note_failure(group, goodbye);
    } else if (goodbye->bytes && !group->roll.first_error) {
        group->roll.first_error = strdup(cs_payload(goodbye));
    }
    cs_member *member = &group->roll.members[goodbye->from];
    member->left = true;
    member->left_after_error = goodbye->bytes;
    member->collectives = goodbye->value;
    member->exit_status = goodbye->tag;
    note_last_collective(group, goodbye->value);
}

void cs_members_note_withdrawal(cs_control *control, const cs_packet *withdrawal) {
    if (cs_hellos_withdraw(control, withdrawal)) {
        return;
    }
    int from = withdrawal->from;
    cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        if (from < group->size && group->world_ranks[from] == withdrawal->source &&
            group->roll.members[from].greeted &&
            group->roll.members[from].handle == (uint32_t)withdrawal->tag) {
            group->roll.members[from].left = true;
            cs_members_note_failure(group, withdrawal);
        }
    }
}

void cs_members_strike_off(cs_members *group) {
    cs_control *control = group->control;
    if (group->is_world) {
        control->world_calls = cs_world_calls(control);
        control->world = NULL;
    }
    cs_members_retire(group);
    LIST_REMOVE(group, roll.link);
    cs_index_remove(&control->groups_by_handle, &group->roll.entry);
    control->group_count--;
    group->roll.stage = CS_LEFT;
}
