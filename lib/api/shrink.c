/* collshim_group_shrink(): the calling thread forms the groups that the consensus asks for. */
#include "base/sized.h"
#include "lib/api/closing.h"
#include "lib/api/forming.h"
#include "lib/control/failure.h"
#include "lib/control/shrinking.h"

#include <stdlib.h>

typedef struct shrink {
    collshim_group *old;
    int *ranks; /* room for all */
} shrink;

/* Lists the members that have the mark, or that lack it, and counts them. */
static int list_ranks(const cs_members *members, unsigned mark, bool wanted, int *ranks) {
    int count = 0;
    for (int rank = 0; rank < members->size; rank++) {
        if ((bool)(members->roll.consensus->own->marks[rank] & mark) == wanted) {
            ranks[count++] = rank;
        }
    }
    return count;
}

/* With the control lock, which it drops meanwhile. A loss is left to the next ballot. */
static collshim_status form_candidate(shrink *self, uint64_t ballot) {
    cs_members *members = &self->old->members;
    collshim_group *fresh;
    cs_greeting greeting = {.ranks = self->ranks,
                            .count = list_ranks(members, CS_CALLS, true, self->ranks),
                            .attempt = ballot};
    cs_control_unlock(members->control);
    collshim_status status =
        cs_group_form(self->old->job, self->old, greeting, cs_members_timeout(members), &fresh);
    cs_control_lock(members->control);
    if (status == COLLSHIM_OK) {
        SLIST_INSERT_HEAD(&self->old->candidates, fresh, candidacy);
    }
    if (status != COLLSHIM_OK && status != COLLSHIM_ERROR_PEER_LOST &&
        status != COLLSHIM_ERROR_TIMEOUT && status != COLLSHIM_ERROR_ABORTED) {
        return status;
    }
    cs_shrinking_formed(members, ballot, status == COLLSHIM_OK);
    return COLLSHIM_OK;
}

static collshim_status agree(shrink *self, double timeout, bool allows_minority) {
    cs_members *members = &self->old->members;
    CS_TRY(cs_shrinking_begin(members, timeout, allows_minority));
    for (uint64_t ballot;;) {
        CS_TRY(cs_shrinking_await(members, &ballot));
        if (!ballot) {
            return COLLSHIM_OK;
        }
        CS_TRY(form_candidate(self, ballot));
    }
}

static void take_decided(shrink *self, collshim_shrink_info *found, collshim_group **survivors) {
    cs_members *members = &self->old->members;
    const cs_proposal *decision = &members->roll.consensus->own->proposal;
    /* It was proposed only once every survivor had formed it. */
    collshim_group *chosen = SLIST_FIRST(&self->old->candidates);
    while (chosen->members.roll.attempt != decision->formed_in) {
        chosen = SLIST_NEXT(chosen, candidacy);
    }
    SLIST_REMOVE(&self->old->candidates, chosen, collshim_group, candidacy);
    *survivors = chosen;
    found->lost_count = list_ranks(members, CS_SURVIVES, false, self->ranks);
    found->completed_on_all = cs_shown_number(members, decision->completed);
}

static collshim_status shrink_with_peers(shrink *self, double timeout, bool allows_minority,
                                         collshim_shrink_info *found, collshim_group **survivors) {
    cs_control *control = self->old->members.control;
    cs_control_lock(control);
    collshim_status status = agree(self, timeout, allows_minority);
    cs_shrinking_withdraw(&self->old->members);
    if (status == COLLSHIM_OK) {
        take_decided(self, found, survivors);
        control->first_error.message[0] = '\0'; /* it no longer explains why this rank leaves */
    }
    const cs_consensus *consensus = self->old->members.roll.consensus;
    bool is_decided = consensus && consensus->outcome == CS_DECIDED;
    cs_control_hand_over(control);
    cs_control_unlock(control);
    if (is_decided) { /* or another call may yet decide on one */
        cs_group_drop_candidates(self->old);
    }
    return status;
}

static collshim_status shrink_alone(shrink *self, collshim_group **survivors) {
    const cs_members *members = &self->old->members;
    for (int rank = 0; rank < members->size; rank++) {
        self->ranks[rank] = rank;
    }
    cs_greeting all = {.ranks = self->ranks, .count = members->size, .attempt = CS_SALVAGE};
    return cs_group_form(self->old->job, self->old, all, cs_members_timeout(members), survivors);
}

static void end_calls(collshim_group *group) {
    cs_members *members = &group->members;
    cs_control_lock(members->control);
    cs_members_fail_here(members, COLLSHIM_ERROR_ABORTED, " is shrinking the group");
    atomic_store(&members->health.failure_known, true);
    cs_control_unlock(members->control);
    for (cs_wait wait = {0}; cs_queue_busy(&group->queue) && !atomic_load(&group->queue.closed);) {
        cs_idle(&wait);
    }
}

static collshim_status run(collshim_group *group, double timeout, bool allows_minority,
                           collshim_shrink_info *info, collshim_group **survivors) {
    cs_members *members = &group->members;
    shrink self = {group, calloc((size_t)members->size, sizeof *self.ranks)};
    if (!self.ranks) {
        return cs_no_memory();
    }
    end_calls(group);
    uint64_t completed = cs_shown_number(members, cs_completed_collectives(members));
    collshim_shrink_info found = {
        .lost = self.ranks, .completed_on_all = completed, .completed_here = completed};
    collshim_status status =
        members->alone ? shrink_alone(&self, survivors)
                       : shrink_with_peers(&self, timeout, allows_minority, &found, survivors);
    if (status != COLLSHIM_OK) {
        free(self.ranks);
        return status;
    }
    (*survivors)->lost = self.ranks;
    return info ? cs_sized_write("collshim_shrink_info", info, &found, sizeof found) : COLLSHIM_OK;
}

static collshim_status check_arguments(collshim_group *group, double timeout,
                                       const collshim_shrink_info *info, bool has_place) {
    CS_TRY(cs_group_check_handle(group, "group_shrink"));
    CS_TRY(cs_group_check_thread(group, "group_shrink"));
    collshim_shrink_info unused;
    CS_TRY(info ? cs_sized_read("collshim_shrink_info", info, &unused, sizeof unused)
                : COLLSHIM_OK);
    if (!has_place) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "group_shrink: `survivors` is NULL");
    }
    if (!(timeout >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_shrink: the timeout is %g; give seconds, or 0 for the group's",
                        timeout);
    }
    if (group->members.size > COLLSHIM_MAX_SHRINK_RANKS) {
        return cs_error(COLLSHIM_ERROR_LIMIT,
                        "group_shrink: the group has %d ranks, and the limit is %d. "
                        "group_salvage has none.",
                        group->members.size, COLLSHIM_MAX_SHRINK_RANKS);
    }
    return COLLSHIM_OK;
}

collshim_status collshim_group_shrink(collshim_group *group, double timeout, bool allow_minority,
                                      collshim_shrink_info *info, collshim_group **survivors) {
    CS_ENTER_LIBRARY();
    if (survivors) {
        *survivors = NULL;
    }
    CS_TRY(check_arguments(group, timeout, info, survivors));
    if (atomic_exchange(&group->is_shrunk, true)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_shrink: this rank has already shrunk the group. After another "
                        "failure, shrink the group of the survivors.");
    }
    cs_group_visit(group);
    collshim_status status = run(group, timeout, allow_minority, info, survivors);
    atomic_store(&group->is_shrunk, status == COLLSHIM_OK);
    return cs_group_end_visit(group, status);
}
