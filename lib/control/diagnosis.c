#include "lib/control/diagnosis.h"

#include "lib/control/failure.h"
#include "lib/control/roll_call.h"

#include <inttypes.h>

static void name_call(const cs_members *group, const cs_trouble *trouble, cs_text *text) {
    if (trouble->collective) {
        cs_text_add(text, "collective #%" PRIu64, trouble->collective);
    } else if (trouble->in_transfer) {
        cs_text_add(text, "rank %d's ", group->rank);
        cs_text_add_call(text, &trouble->transfer);
    } else {
        cs_text_add(text, "making the group");
    }
}

static cs_question question_for(const cs_trouble *trouble) {
    return (cs_question){.collective = trouble->collective,
                         .only =
                             trouble->in_transfer ? trouble->transfer.peer : COLLSHIM_ANY_SOURCE,
                         .await_stragglers = trouble->status == COLLSHIM_ERROR_MISMATCH};
}

void cs_diagnose(cs_members *group, const cs_trouble *trouble) {
    if (cs_members_failure(group) != COLLSHIM_OK) {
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
    cs_members_failf(group, trouble->status, "%s", message);
}

void cs_warn_of_stall(cs_members *group, const cs_trouble *trouble) {
    char answers[CS_MESSAGE_BYTES - 512];
    bool first = cs_roll_call_hold(group, question_for(trouble), answers, sizeof answers);
    if (first && cs_members_failure(group) == COLLSHIM_OK) {
        char message[CS_MESSAGE_BYTES];
        cs_text text = cs_text_in(message, sizeof message);
        name_call(group, trouble, &text);
        cs_text_add(&text, " is still waiting after %g s: %s.", trouble->waited, answers);
        cs_text_add_subgroup(&text, group);
        cs_log(CS_LOG_WARN, "%s", message);
    }
}
