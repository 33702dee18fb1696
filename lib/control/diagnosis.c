#include "lib/control/diagnosis.h"

#include "lib/control/absences.h"
#include "lib/control/failure.h"
#include "lib/control/roll_call.h"

#include <inttypes.h>
#include <stdio.h>

static void name_call(const cs_members *group, const cs_trouble *trouble, cs_text *text) {
    if (trouble->collective) {
        cs_text_add(text, "collective #%" PRIu64, cs_shown_number(group, trouble->collective));
    } else if (trouble->in_transfer) {
        cs_text_add(text, "rank %d's ", group->rank);
        cs_text_add_call(text, &trouble->transfer);
    } else {
        cs_text_add(text, "%s", trouble->call);
    }
}

static cs_question question_for(const cs_trouble *trouble) {
    return (cs_question){.collective = trouble->collective,
                         .only =
                             trouble->in_transfer ? trouble->transfer.peer : COLLSHIM_ANY_SOURCE,
                         .await_stragglers = trouble->status == COLLSHIM_ERROR_MISMATCH,
                         .presence_only = !trouble->collective && !trouble->in_transfer};
}

void cs_text_add_first_error(cs_text *text, const cs_members *group) {
    if (group->roll.first_error) {
        cs_first_error_note(group->control, group->roll.first_error);
        cs_text_add(text, " The first error was: %s", group->roll.first_error);
    }
}

/* A rank that is closing may still make a call, but has told its peers that it will not. */
static void add_closing_rank(cs_text *text, const cs_members *group, uint64_t collective) {
    for (int rank = 0; rank < group->size; rank++) {
        const cs_member *member = &group->roll.members[rank];
        if (member->closing && !member->left && member->collectives < collective) {
            cs_text_add(text, " Rank %d had already begun to destroy the group.", rank);
            return;
        }
    }
}

void cs_diagnose(cs_members *group, const cs_trouble *trouble) {
    if (cs_members_failure(group) != COLLSHIM_OK) {
        return;
    }
    char answers[CS_MESSAGE_BYTES - 512];
    cs_findings found = cs_roll_call_hold(group, question_for(trouble), answers, sizeof answers);
    if (cs_members_failure(group) != COLLSHIM_OK) {
        return;
    }

    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    const char *verb = " cannot finish";
    const char *advice = NULL;
    char on_timeout[100];
    if (trouble->status == COLLSHIM_ERROR_MISMATCH) {
        verb = " differs between ranks";
        advice = "Every rank must make the same calls in the same order.";
    } else if (trouble->status == COLLSHIM_ERROR_TIMEOUT) {
        /* Programs search errors for "Timed out waiting 5ms", "timed out after" or "timeout". */
        cs_text_add(&text, "Timed out waiting %.10gms for ", trouble->waited * 1000);
        verb = "";
        snprintf(on_timeout, sizeof on_timeout,
                 "It timed out after %g s; if a rank is only slow, raise the timeout.",
                 trouble->waited);
        advice = on_timeout;
    }
    name_call(group, trouble, &text);
    cs_text_add(&text, "%s: %s.", verb, answers);
    if (trouble->detail || advice) {
        cs_text_add(&text, " %s", trouble->detail ? trouble->detail : advice);
    }
    add_closing_rank(&text, group, trouble->collective);
    cs_text_add_subgroup(&text, group);
    if (found.some_left_after_error) {
        cs_text_add_first_error(&text, group);
    } else if (!found.some_are_missing && trouble->status != COLLSHIM_ERROR_MISMATCH) {
        cs_text_add_absences(&text, group->control, trouble->status == COLLSHIM_ERROR_TIMEOUT);
    }
    cs_members_fail(group, trouble->status, message);
}

void cs_warn_of_stall(cs_members *group, const cs_trouble *trouble) {
    char answers[CS_MESSAGE_BYTES - 512];
    cs_findings found = cs_roll_call_hold(group, question_for(trouble), answers, sizeof answers);
    if (found.calls_differ && trouble->is_uncompared) {
        atomic_store(&group->health.calls_differ, true);
    } else if (found.first_to_wait && cs_members_failure(group) == COLLSHIM_OK) {
        char message[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(message, sizeof message);
        name_call(group, trouble, &text);
        cs_text_add(&text, " is still waiting after %g s: %s.", trouble->waited, answers);
        cs_text_add_subgroup(&text, group);
        cs_log(CS_LOG_WARN, "%s", message);
    }
}
