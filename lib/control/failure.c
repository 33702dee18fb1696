#include "lib/control/failure.h"

#include "lib/control/trace.h"

#include <stdlib.h>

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
    const cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        if (group->is_world) {
            return cs_latest_collective(group) + 1;
        }
    }
    return CS_FOR_GOOD;
}

static void follow_failure(cs_members *group, uint64_t doubted_until) {
    cs_control *control = group->control;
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
    if (!set_failure(group, status, message)) {
        return;
    }
    cs_packet news = {
        .kind = CS_FAILURE, .tag = (int32_t)status, .value = doubt_after(group->control, status)};
    for (int rank = 0; group->control->has_peers && rank < group->size; rank++) {
        if (rank != group->rank && group->roll.members[rank].greeted) {
            cs_members_post(group, rank, news, group->health.message);
        }
    }
    follow_failure(group, news.value);
}

void cs_members_note_failure(cs_members *group, const cs_packet *news) {
    if (set_failure(group, (collshim_status)news->tag, cs_payload(news))) {
        follow_failure(group, news->value);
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

void cs_members_retire(cs_members *group) {
    set_failure(group, COLLSHIM_ERROR_CANCELLED,
                "the group was closed, by its destruction, MPI_Finalize or the program's exit");
}
