#include "lib/control/joining.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/try.h"
#include "fallback/network.h"
#include "lib/control/failure.h"

#include <stdlib.h>

typedef struct joining {
    cs_members *group;
    cs_greeting *greeting;
    uint64_t key; /* the same on all members */
    bool *absent; /* by rank of the parent, or of the world */
} joining;

/* Tags are used in rotation, so that a stray message for an old group is long gone. */
static int first_tag(const cs_control *control, uint32_t handle) {
    uint32_t room =
        control->transport ? (uint32_t)(control->transport->max_tag - CS_CHANNEL_TAGS) : INT16_MAX;
    return CS_CHANNEL_TAGS + (int)(handle % (room / CS_LANES) * CS_LANES);
}

collshim_status cs_members_enrol(cs_members *group) {
    cs_control *control = group->control;
    if (control->group_count == COLLSHIM_MAX_GROUPS) {
        return cs_error(COLLSHIM_ERROR_LIMIT, "group_create: there are already %d groups",
                        COLLSHIM_MAX_GROUPS);
    }
    const cs_members *other;
    do {
        group->handle = control->next_handle++;
        other = LIST_FIRST(&control->groups);
        while (other && first_tag(control, other->handle) != first_tag(control, group->handle)) {
            other = LIST_NEXT(other, roll.link);
        }
    } while (other);
    LIST_INSERT_HEAD(&control->groups, group, roll.link);
    cs_index_add(&control->groups_by_handle, &group->roll.entry, group->handle);
    control->group_count++;
    group->roll.members[group->rank] = (cs_member){.handle = group->handle, .greeted = true};
    return COLLSHIM_OK;
}

/* Takes the oldest greeting of each member for this list of ranks. Returns how many it took. */
static int take_greetings(joining *state) {
    cs_members *group = state->group;
    int taken = 0;
    for (cs_parcel *hello = TAILQ_FIRST(&group->control->hellos), *next; hello; hello = next) {
        next = TAILQ_NEXT(hello, link);
        const cs_packet *packet = &hello->packet;
        if (packet->id != state->key || group->roll.members[packet->from].greeted) {
            continue;
        }
        group->roll.members[packet->from].greeted = true;
        group->roll.members[packet->from].handle = (uint32_t)packet->tag;
        if (packet->from == state->greeting->leader) {
            state->greeting->bootstrap = packet->value;
        }
        group->id += cs_hash(packet->value, (uint64_t)packet->from);
        TAILQ_REMOVE(&group->control->hellos, hello, link);
        free(hello);
        taken++;
    }
    return taken;
}

/* Marks the absent members, or with `only_gone` those that will never come. */
static bool find_absent(joining *state, bool only_gone) {
    const cs_members *group = state->group;
    bool any = false;
    for (int rank = 0; rank < group->size; rank++) {
        int outer = state->greeting->parent ? state->greeting->ranks[rank] : rank;
        bool gone =
            group->control->channel.endpoints[group->world_ranks[rank]].presence != CS_PRESENT ||
            (state->greeting->parent && state->greeting->parent->roll.members[outer].left);
        any |= state->absent[outer] = !group->roll.members[rank].greeted && (gone || !only_gone);
    }
    return any;
}

static void name_absent(const joining *state, const char *opening, double waited) {
    char ranks[CS_MESSAGE_BYTES / 2];
    cs_text text = cs_text_in(ranks, sizeof ranks);
    cs_text_add_ranks(&text, state->absent, state->group->control->size);
    cs_error_format("%s %s after %.1f s: %s did not join. All %d members must make the same call.",
                    state->greeting->parent ? "group_create" : "init", opening, waited, ranks,
                    state->group->size);
}

static collshim_status await_greetings(joining *state) {
    cs_members *group = state->group;
    bool warned = false;
    cs_wait wait = {0};
    for (int missing = group->size - 1; (missing -= take_greetings(state));) {
        if (state->greeting->parent) {
            CS_TRY(cs_members_check(state->greeting->parent));
        }
        double waited = cs_stopwatch_read(&wait.watch);
        if (find_absent(state, true)) {
            name_absent(state, "found that a member has left or was lost", waited);
            return COLLSHIM_ERROR_PEER_LOST;
        }
        if (waited > cs_members_timeout(group) && find_absent(state, false)) {
            name_absent(state, "timed out", waited);
            return COLLSHIM_ERROR_TIMEOUT;
        }
        if (!warned && waited > group->control->settings->warn_after && find_absent(state, false)) {
            warned = true;
            name_absent(state, "is still waiting", waited);
            cs_log(CS_LOG_WARN, "%s", collshim_last_error());
        }
        cs_control_poll(group->control, &wait);
    }
    return COLLSHIM_OK;
}

static collshim_status greet(joining *state) {
    cs_members *group = state->group;
    /* A bootstrap's name is random, and so is its stand-in: the greetings give a fresh id. */
    cs_packet hello = {.kind = CS_HELLO,
                       .id = state->key,
                       .tag = (int32_t)group->handle,
                       .value =
                           state->greeting->bootstrap ? state->greeting->bootstrap : cs_random()};
    group->id = cs_hash(hello.value, (uint64_t)group->rank);
    if (group->alone) {
        return COLLSHIM_OK;
    }
    if (state->greeting->parent) {
        /* The others' greetings may be followed by unread news that they have given up. */
        while (cs_control_progress(group->control)) {
        }
        CS_TRY(cs_members_check(state->greeting->parent));
    }
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank) {
            CS_TRY(cs_members_post(group, rank, hello, NULL));
        }
    }
    collshim_status status = await_greetings(state);
    cs_control_hand_over(group->control);
    for (int rank = 0; rank < group->size; rank++) {
        group->tags[rank] = first_tag(group->control, group->roll.members[rank].handle);
        if (group->control->channel.endpoints[group->world_ranks[rank]].presence == CS_LOST) {
            cs_members_note_loss(group, group->world_ranks[rank]);
        }
    }
    return status;
}

collshim_status cs_members_greet(cs_members *group, cs_greeting *greeting) {
    cs_members *parent = greeting->parent;
    joining state = {group, greeting, parent ? parent->id : 0,
                     calloc((size_t)group->control->size, sizeof *state.absent)};
    for (int rank = 0; rank < group->size; rank++) {
        state.key = cs_hash(state.key, (uint64_t)group->world_ranks[rank]);
    }
    collshim_status status = state.absent ? greet(&state) : cs_no_memory();
    free(state.absent);
    if (status != COLLSHIM_OK && parent) {
        /* Greetings are now out of step, so the parent can make no more groups. */
        cs_saved_error cause = cs_error_save();
        cs_members_fail(parent, status, cause.message);
        cs_error_restore(&cause);
    }
    return status;
}

void cs_members_say_goodbye(cs_members *group, int exit_status) {
    cs_packet goodbye = {
        .kind = CS_GOODBYE, .value = cs_latest_collective(group), .tag = exit_status};
    for (int rank = 0; group->control->has_peers && rank < group->size; rank++) {
        if (rank != group->rank && group->roll.members[rank].greeted) {
            cs_members_post(group, rank, goodbye, NULL);
        }
    }
    cs_control_hand_over(group->control);
}

void cs_members_withdraw(cs_members *group) {
    cs_control *control = group->control;
    if (group->is_world) { /* none begins after a failure, so only the latest can have failed */
        uint64_t latest = cs_latest_collective(group);
        control->world_calls = latest - (latest && cs_members_failure(group) != COLLSHIM_OK);
    }
    cs_members_retire(group);
    LIST_REMOVE(group, roll.link);
    cs_index_remove(&control->groups_by_handle, &group->roll.entry);
    control->group_count--;
    group->roll.stage = CS_LEFT;
}
