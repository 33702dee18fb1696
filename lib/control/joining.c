#include "lib/control/joining.h"

#include "base/hash.h"
#include "base/try.h"
#include "fallback/network.h"
#include "lib/control/absences.h"
#include "lib/control/diagnosis.h"
#include "lib/control/failure.h"
#include "lib/control/hellos.h"

#include <stdlib.h>

typedef struct joining {
    cs_members *group;
    cs_greeting *greeting;
    uint64_t key;
    bool *absent; /* by rank of the parent, or of the world */
} joining;

_Static_assert(COLLSHIM_MAX_GROUPS <= (INT16_MAX - CS_CHANNEL_TAGS) / CS_FLIGHTS,
               "every transport has tags for that many groups");

/* Tags are used in rotation, so that a stray message for an old group is long gone. */
static int first_tag(const cs_control *control, uint32_t handle) {
    uint32_t room =
        control->transport ? (uint32_t)(control->transport->max_tag - CS_CHANNEL_TAGS) : INT16_MAX;
    return CS_CHANNEL_TAGS + (int)(handle % (room / CS_FLIGHTS) * CS_FLIGHTS);
}

static cs_members *owner_of_tags(cs_control *control, uint32_t handle) {
    cs_indexed *entry =
        cs_index_oldest(&control->groups_by_handle, (uint64_t)first_tag(control, handle));
    return entry ? CS_OWNER(entry, cs_members, roll.entry) : NULL;
}

cs_members *cs_members_find(cs_control *control, uint32_t handle) {
    cs_members *group = owner_of_tags(control, handle);
    return group && group->handle == handle ? group : NULL;
}

collshim_status cs_members_enrol(cs_members *group) {
    cs_control *control = group->control;
    if (control->group_count == COLLSHIM_MAX_GROUPS) {
        return cs_error(COLLSHIM_ERROR_LIMIT, "it already has %d groups", COLLSHIM_MAX_GROUPS);
    }
    do {
        group->handle = control->next_handle++;
    } while (owner_of_tags(control, group->handle));
    LIST_INSERT_HEAD(&control->groups, group, roll.link);
    cs_index_add(&control->groups_by_handle, &group->roll.entry,
                 (uint64_t)first_tag(control, group->handle));
    control->group_count++;
    control->world = group->is_world ? group : control->world;
    group->roll.members[group->rank] = (cs_member){.handle = group->handle, .greeted = true};
    return COLLSHIM_OK;
}

static int outer_rank(const cs_greeting *greeting, int member) {
    return greeting->parent ? greeting->ranks[member] : member;
}

static int world_rank(const cs_greeting *greeting, int member) {
    return greeting->parent ? greeting->parent->world_ranks[greeting->ranks[member]] : member;
}

/* Names the group until it has handles, and is the same on all members. */
static uint64_t key_of(const cs_greeting *greeting) {
    uint64_t key = greeting->parent ? cs_hash(greeting->parent->id, greeting->attempt) : 0;
    for (int member = 0; member < greeting->count; member++) {
        key = cs_hash(key, (uint64_t)world_rank(greeting, member));
    }
    return key;
}

const char *cs_greeting_call(const cs_greeting *greeting) {
    if (greeting->attempt) {
        return greeting->attempt == CS_SALVAGE ? "group_salvage" : "group_shrink";
    }
    return greeting->parent ? "group_create" : "init";
}

/* Greetings are out of step after some failures, and the parent can then make no more groups. */
static void fail_parent(const cs_greeting *greeting, collshim_status status, const char *message) {
    if (greeting->parent && !greeting->attempt) {
        cs_members_fail(greeting->parent, status, message);
    }
}

collshim_status cs_members_decline(cs_control *control, const cs_greeting *greeting,
                                   collshim_status status) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    cs_text_add(&text, "%s failed on %srank %d: %s", cs_greeting_call(greeting),
                greeting->parent && !greeting->parent->is_world ? "world " : "", control->rank,
                collshim_last_error());
    cs_view reason = cs_view_of(message);
    cs_packet refusal = {CS_REFUSAL, .status = status, .id = key_of(greeting),
                         .bytes = (uint32_t)text.length + 1};
    while (world_rank(greeting, refusal.from) != control->rank) {
        refusal.from++;
    }
    for (int member = 0; control->has_peers && member < greeting->count; member++) {
        int peer = world_rank(greeting, member);
        if (peer != control->rank &&
            (cs_channel_post(&control->channel, peer, &refusal, &reason, 0) != COLLSHIM_OK ||
             cs_hellos_spurn(control, refusal.id, peer) != COLLSHIM_OK)) {
            fail_parent(greeting, status, message);
        }
    }
    cs_control_hand_over(control);
    return cs_error(status, "%s", message);
}

static void take_hello(joining *state, const cs_packet *hello) {
    cs_members *group = state->group;
    group->roll.members[hello->from].greeted = true;
    group->roll.members[hello->from].handle = (uint32_t)hello->tag;
    if (hello->from == state->greeting->leader) {
        state->greeting->bootstrap = hello->value;
    }
    state->greeting->out_of_comms |= hello->status == COLLSHIM_ERROR_LIMIT;
    group->id += cs_hash(hello->value, (uint64_t)hello->from);
}

/* Takes the oldest greeting of each member for this list of ranks, and counts `missing` down. */
static collshim_status take_greetings(joining *state, int *missing) {
    cs_members *group = state->group;
    for (cs_parcel *hello = TAILQ_FIRST(&group->control->hellos), *next; hello; hello = next) {
        next = TAILQ_NEXT(hello, link);
        const cs_packet *packet = &hello->packet;
        if (packet->id != state->key || group->roll.members[packet->from].greeted) {
            continue;
        }
        if (packet->kind == CS_REFUSAL) {
            return cs_error((collshim_status)packet->status, "%s", cs_payload(packet));
        }
        take_hello(state, packet);
        TAILQ_REMOVE(&group->control->hellos, hello, link);
        free(hello);
        --*missing;
    }
    return COLLSHIM_OK;
}

/* Marks the absent members, or with `only_gone` those that will never come. */
static bool find_absent(joining *state, bool only_gone) {
    const cs_members *group = state->group;
    bool any = false;
    for (int rank = 0; rank < group->size; rank++) {
        int outer = outer_rank(state->greeting, rank);
        bool gone =
            group->control->channel.endpoints[group->world_ranks[rank]].presence != CS_PRESENT ||
            (state->greeting->parent && (state->greeting->parent->roll.members[outer].left ||
                                         state->greeting->parent->roll.members[outer].closing));
        any |= state->absent[outer] = !group->roll.members[rank].greeted && (gone || !only_gone);
    }
    return any;
}

static void name_absent(cs_text *text, const joining *state, const char *opening, double waited) {
    const cs_members *parent = state->greeting->parent;
    cs_text_add(text, "%s %s after %.1f s: ", cs_greeting_call(state->greeting), opening, waited);
    cs_text_add_members(text, parent ? parent : state->group, state->absent);
    cs_text_add(text, " did not join. All %d members must make the same call.", state->group->size);
}

static void give_up(const joining *state, collshim_status status, double waited) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    bool timed_out = status == COLLSHIM_ERROR_TIMEOUT;
    name_absent(&text, state, timed_out ? "timed out" : "found that a member has left or was lost",
                waited);
    cs_text_add(&text, "%s", timed_out ? " Raise the timeout if one is only slow." : "");
    cs_text_add_absences(&text, state->group->control, timed_out);
    if (state->greeting->parent) {
        cs_text_add_first_error(&text, state->greeting->parent);
    }
    fail_parent(state->greeting, status, message);
    cs_members_follow_parent(state->group);
    cs_members_fail(state->group, status, message);
}

static void warn(const joining *state, double waited) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    name_absent(&text, state, "is still waiting", waited);
    cs_log(CS_LOG_WARN, "%s", message);
}

static collshim_status await_greetings(joining *state) {
    cs_members *group = state->group;
    bool warned = false;
    cs_wait wait = {0};
    for (int missing = group->size - 1;;) {
        CS_TRY(take_greetings(state, &missing));
        if (!missing) {
            return COLLSHIM_OK;
        }
        cs_members_follow_parent(group);
        CS_TRY(cs_members_check(group));
        double waited = cs_stopwatch_read(&wait.watch);
        if (find_absent(state, true)) {
            give_up(state, COLLSHIM_ERROR_PEER_LOST, waited);
        } else if (waited > cs_members_timeout(group) && find_absent(state, false)) {
            give_up(state, COLLSHIM_ERROR_TIMEOUT, waited);
        } else if (!warned && waited > group->control->settings->warn_after &&
                   find_absent(state, false)) {
            warned = true;
            warn(state, waited);
        } else {
            if (state->greeting->attempt == CS_SALVAGE) { /* ever more rarely, as one may be late */
                cs_channel_unblock(&group->control->channel, CS_PACKET_TAG, 0.05 + waited / 8);
            }
            cs_control_poll(group->control, &wait);
        }
    }
}

static void post_hellos(const joining *state, cs_packet hello) {
    cs_members *group = state->group;
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank && cs_members_post(group, rank, hello, NULL) != COLLSHIM_OK) {
            cs_members_fail_here(group, COLLSHIM_ERROR_NO_MEMORY, " has no memory to make a group");
            fail_parent(state->greeting, COLLSHIM_ERROR_NO_MEMORY, group->health.message);
        }
    }
}

/* Each call takes one greeting of each member, if only later, so that all stay in step. */
static void spurn_the_rest(const joining *state) {
    cs_members *group = state->group;
    cs_saved_error cause = cs_error_save();
    for (int rank = 0; rank < group->size; rank++) {
        if (!group->roll.members[rank].greeted &&
            cs_hellos_spurn(group->control, state->key, group->world_ranks[rank]) != COLLSHIM_OK) {
            fail_parent(state->greeting, COLLSHIM_ERROR_NO_MEMORY, cause.message);
        }
    }
    cs_error_restore(&cause);
}

static collshim_status greet(joining *state) {
    cs_members *group = state->group;
    /* A bootstrap's name is random, and so is its stand-in: the greetings give a fresh id. */
    cs_packet hello = {.kind = CS_HELLO,
                       .status = state->greeting->out_of_comms ? COLLSHIM_ERROR_LIMIT : COLLSHIM_OK,
                       .id = state->key,
                       .tag = (int32_t)group->handle,
                       .value =
                           state->greeting->bootstrap ? state->greeting->bootstrap : cs_random()};
    group->id = cs_hash(hello.value, (uint64_t)group->rank);
    if (group->alone) {
        return COLLSHIM_OK;
    }
    /* The others' greetings may be followed by unread news that they have given up. */
    while (cs_control_progress(group->control)) {
    }
    cs_members_follow_parent(group);
    CS_TRY(cs_members_check(group));
    post_hellos(state, hello);
    collshim_status status = await_greetings(state);
    if (status != COLLSHIM_OK) {
        spurn_the_rest(state);
    }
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
    joining state = {group, greeting, key_of(greeting),
                     calloc((size_t)group->control->size, sizeof *state.absent)};
    group->roll.parent = greeting->parent;
    group->roll.attempt = greeting->attempt;
    group->roll.since = cs_now();
    collshim_status status =
        state.absent ? greet(&state) : cs_members_decline(group->control, greeting, cs_no_memory());
    free(state.absent);
    return status;
}
