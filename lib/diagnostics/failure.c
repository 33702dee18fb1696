#include "lib/diagnostics/failure.h"

#include "base/try.h"
#include "lib/diagnostics/roll_call.h"
#include "lib/diagnostics/trace.h"
#include "lib/service.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool set_failure(collshim_group *group, collshim_status status, const char *message) {
    if (cs_group_failure(group) != COLLSHIM_OK) {
        return false;
    }
    snprintf(group->message, sizeof group->message, "%s", message);
    atomic_store_explicit(&group->failure, status, memory_order_release);
    return true;
}

/* See cs_job's doubted_until. */
static uint64_t doubt_after(const cs_job *job, collshim_status status) {
    /* Ranks that only disagreed, or left early, may well be saving their work. */
    if (status == COLLSHIM_ERROR_MISMATCH || status == COLLSHIM_ERROR_PEER_LOST) {
        return 0;
    }
    const collshim_group *group;
    LIST_FOREACH(group, &job->groups, link) {
        if (group->is_world) {
            return cs_recorder_latest(&group->collectives) + 1;
        }
    }
    return CS_FOR_GOOD;
}

static void follow_failure(collshim_group *group, uint64_t doubted_until) {
    cs_job *job = group->job;
    job->tainted = true;
    job->doubted_until = doubted_until > job->doubted_until ? doubted_until : job->doubted_until;
    cs_service_hand_over(job);
    cs_log(CS_LOG_INFO, "rank %d: %s", group->rank, group->message);
    if (job->settings.trace_dir[0] &&
        cs_trace_write(group, job->settings.trace_dir) != COLLSHIM_OK) {
        cs_log(CS_LOG_WARN, "%s", collshim_last_error());
    }
    cs_messages_fail(group);
}

void cs_group_fail(collshim_group *group, collshim_status status, const char *message) {
    if (!set_failure(group, status, message)) {
        return;
    }
    cs_packet notice = {
        .kind = CS_FAILURE, .tag = (int32_t)status, .value = doubt_after(group->job, status)};
    for (int rank = 0; cs_has_peers(group->job) && rank < group->size; rank++) {
        if (rank != group->rank && group->members[rank].greeted) {
            cs_group_post(group, rank, notice, group->message);
        }
    }
    follow_failure(group, notice.value);
}

void cs_group_note_failure(collshim_group *group, const cs_packet *notice) {
    if (set_failure(group, (collshim_status)notice->tag, cs_payload(notice))) {
        follow_failure(group, notice->value);
    }
}

/* Ranks in a message are the group's own, so a subgroup says which it is. */
static void name_group(const collshim_group *group, cs_text *text) {
    bool *members = group->is_world ? NULL : calloc((size_t)group->job->size, sizeof *members);
    if (members) {
        for (int rank = 0; rank < group->size; rank++) {
            members[group->world_ranks[rank]] = true;
        }
        cs_text_add(text, " (Ranks are counted within the subgroup of world ");
        cs_text_add_ranks(text, members, group->job->size);
        cs_text_add(text, ".)");
        free(members);
    }
}

void cs_group_failf(collshim_group *group, collshim_status status, const char *format, ...) {
    char body[CS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(body, sizeof body, format, arguments);
    va_end(arguments);

    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    cs_text_add(&text, "%s", body);
    name_group(group, &text);
    cs_group_fail(group, status, message);
}

void cs_group_retire(collshim_group *group) {
    set_failure(group, COLLSHIM_ERROR_CANCELLED,
                "the group was closed, by its destruction, MPI_Finalize or the program's exit");
}

static void name_call(const collshim_group *group, const cs_trouble *trouble, cs_text *text) {
    if (trouble->collective) {
        cs_text_add(text, "collective #%" PRIu64, trouble->collective);
    } else if (trouble->transfer) {
        cs_text_add(text, "rank %d's ", group->rank);
        cs_text_add_call(text, trouble->transfer);
    } else {
        cs_text_add(text, "making the group");
    }
}

static cs_question question_for(const cs_trouble *trouble) {
    return (cs_question){.collective = trouble->collective,
                         .only = trouble->transfer ? trouble->transfer->peer : COLLSHIM_ANY_SOURCE,
                         .await_stragglers = trouble->status == COLLSHIM_ERROR_MISMATCH};
}

void cs_group_diagnose(collshim_group *group, const cs_trouble *trouble) {
    if (cs_group_failure(group) != COLLSHIM_OK) {
        return;
    }
    char answers[CS_MESSAGE_BYTES - 512];
    cs_roll_call_hold(group, question_for(trouble), answers, sizeof answers);

    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    name_call(group, trouble, &text);
    if (trouble->status == COLLSHIM_ERROR_MISMATCH) {
        cs_text_add(&text, " differs between ranks: %s.", answers);
    } else if (trouble->status == COLLSHIM_ERROR_TIMEOUT) {
        cs_text_add(&text, " timed out after %g s: %s.", trouble->waited, answers);
    } else {
        cs_text_add(&text, " cannot finish: %s.", answers);
    }
    const char *advice = "Every rank must make the same calls in the same order.";
    if (trouble->detail || trouble->status == COLLSHIM_ERROR_MISMATCH) {
        cs_text_add(&text, " %s", trouble->detail ? trouble->detail : advice);
    }
    cs_group_failf(group, trouble->status, "%s", message);
}

void cs_group_warn(collshim_group *group, const cs_trouble *trouble) {
    char answers[CS_MESSAGE_BYTES - 512];
    bool first = cs_roll_call_hold(group, question_for(trouble), answers, sizeof answers);
    if (first && cs_group_failure(group) == COLLSHIM_OK) {
        char message[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(message, sizeof message);
        name_call(group, trouble, &text);
        cs_text_add(&text, " is still waiting after %g s: %s.", trouble->waited, answers);
        name_group(group, &text);
        cs_log(CS_LOG_WARN, "%s", message);
    }
}

collshim_status collshim_group_abort(collshim_group *group, const char *reason) {
    CS_TRY(cs_group_check_handle(group, "group_abort"));
    cs_job_lock(group->job);
    if (cs_group_failure(group) == COLLSHIM_OK) {
        atomic_store(&group->failure_known, true);
    }
    cs_group_failf(group, COLLSHIM_ERROR_ABORTED, "rank %d aborted the group%s%s", group->rank,
                   reason ? ": " : "", reason ? reason : "");
    cs_job_unlock(group->job);
    return COLLSHIM_OK;
}
