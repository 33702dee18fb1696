#include "lib/control/failure.h"

#include "lib/control/trace.h"

#include <stdlib.h>

/* Seconds. A member that takes longer to form a group may be hung, and an abort must end the wait.
 */
static const double LONGEST_HOLD = 3;

static bool set_failure(cs_members *group, collshim_status status, const char *message) {
    if (cs_members_failure(group) != COLLSHIM_OK) {
        return false;
    }
    cs_text_copy(group->health.message, sizeof group->health.message, message);
    atomic_store_explicit(&group->health.failure, status, memory_order_release);
    return true;
}

/* See cs_control's doubted_until. */
static uint64_t doubt_after(const cs_control *control, collshim_status status) {
    /* Ranks that only disagreed, or left early, may well be saving their work. */
    if (status == COLLSHIM_ERROR_MISMATCH || status == COLLSHIM_ERROR_PEER_LOST) {
        return 0;
    }
    return control->world ? cs_latest_collective(control->world) + 1 : CS_FOR_GOOD;
}

uint64_t cs_world_calls(const cs_control *control) {
    const cs_members *world = control->world;
    if (!world) {
        return control->world_calls;
    }
    /* None begins after a failure, so only the latest can have failed. */
    uint64_t latest = cs_latest_collective(world);
    return latest - (latest && cs_members_failure(world) != COLLSHIM_OK);
}

const char *cs_first_error(const cs_control *control) {
    bool holds = control->first_error.message[0] &&
                 cs_world_calls(control) <= control->first_error.world_call;
    return holds ? control->first_error.message : NULL;
}

void cs_first_error_note(cs_control *control, const char *message) {
    if (!cs_first_error(control)) {
        control->first_error.world_call =
            control->world ? cs_latest_collective(control->world) : CS_FOR_GOOD;
        cs_text_copy(control->first_error.message, sizeof control->first_error.message, message);
    }
}

cs_packet cs_failure_packet(const cs_members *group, cs_packet_kind kind) {
    return (cs_packet){kind, .status = cs_members_failure(group),
                       .comes_after_forming = group->roll.has_formed, .id = group->roll.doubt};
}

static void follow_failure(cs_members *group) {
    cs_control *control = group->control;
    uint64_t doubted_until = group->roll.doubt;
    cs_first_error_note(control, group->health.message);
    control->tainted = true;
    control->doubted_until =
        doubted_until > control->doubted_until ? doubted_until : control->doubted_until;
    cs_control_hand_over(control);
    cs_log(CS_LOG_INFO, "rank %d: %s", group->rank, group->health.message);
    if (control->settings->trace_dir[0] &&
        cs_trace_write(group, control->settings->trace_dir) != COLLSHIM_OK) {
        cs_log(CS_LOG_WARN, "%s", collshim_last_error());
    }
    control->messages.fail(group->roll.messages);
}

void cs_members_fail(cs_members *group, collshim_status status, const char *message) {
    cs_members_release_news(group); /* it came first */
    if (!set_failure(group, status, message)) {
        return;
    }
    group->roll.doubt = doubt_after(group->control, status);
    cs_packet news = cs_failure_packet(group, CS_FAILURE);
    for (int rank = 0; group->control->has_peers && rank < group->size; rank++) {
        if (rank != group->rank && group->roll.members[rank].greeted) {
            cs_members_post(group, rank, news, group->health.message);
        }
    }
    follow_failure(group);
}

static void take_news(cs_members *group, const cs_packet *news) {
    if (set_failure(group, news->status, cs_payload(news))) {
        group->roll.doubt = news->id;
        follow_failure(group);
    }
}

void cs_members_note_failure(cs_members *group, const cs_packet *news) {
    cs_roll *roll = &group->roll;
    bool can_wait = news->comes_after_forming && roll->stage == CS_FORMING;
    if (can_wait && !roll->held_news) {
        roll->held_news = cs_parcel_copy(news);
    }
    if (!can_wait || !roll->held_news) {
        cs_members_release_news(group);
        take_news(group, news);
    }
}

void cs_members_release_news(cs_members *group) {
    cs_parcel *news = group->roll.held_news;
    if (news) {
        group->roll.held_news = NULL;
        take_news(group, &news->packet);
        free(news);
    }
}

void cs_members_check_held_news(cs_members *group) {
    if (group->roll.held_news && (atomic_load(&group->health.member_lost) ||
                                  cs_stopwatch_read(&group->roll.held_for) > LONGEST_HOLD)) {
        cs_members_release_news(group);
    }
}

void cs_text_add_subgroup(cs_text *text, const cs_members *group) {
    bool *members = group->is_world ? NULL : calloc((size_t)group->control->size, sizeof *members);
    if (members) {
        for (int rank = 0; rank < group->size; rank++) {
            members[group->world_ranks[rank]] = true;
        }
        cs_text_add(text, " (Ranks are counted within the subgroup of world ");
        cs_text_add_ranks(text, members, group->control->size);
        cs_text_add(text, ".)");
        free(members);
    }
}

void cs_members_failf(cs_members *group, collshim_status status, const char *format, ...) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    cs_text_add_list(&text, format, arguments);
    va_end(arguments);
    cs_text_add_subgroup(&text, group);
    cs_members_fail(group, status, message);
}

void cs_members_fail_here(cs_members *group, collshim_status status, const char *format, ...) {
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    cs_text_add_self(&text, group);
    va_list arguments;
    va_start(arguments, format);
    cs_text_add_list(&text, format, arguments);
    va_end(arguments);
    cs_members_failf(group, status, "%s", message);
}

bool cs_members_are_called_off(const cs_members *group) {
    const cs_members *parent = group->roll.parent;
    uint64_t attempt = group->roll.attempt;
    return parent && attempt != CS_SALVAGE &&
           (attempt ? attempt != atomic_load(&parent->health.ballot)
                    : cs_members_failure(parent) != COLLSHIM_OK);
}

void cs_members_follow_parent(cs_members *group) {
    cs_members *parent = group->roll.parent;
    if (!cs_members_are_called_off(group)) {
        return;
    }
    cs_members_release_news(group);
    if (group->roll.attempt) {
        set_failure(group, COLLSHIM_ERROR_ABORTED, "the shrink went on with another ballot");
    } else if (set_failure(group, cs_members_check(parent), parent->health.message)) {
        group->roll.doubt = parent->roll.doubt;
        follow_failure(group);
    }
}

void cs_members_retire(cs_members *group) {
    set_failure(group, COLLSHIM_ERROR_CANCELLED,
                "the group was closed, by its destruction, MPI_Finalize or the program's exit");
}
