#include "lib/control/roll_call.h"

#include "base/clock.h"
#include "lib/control/absences.h"
#include "lib/control/failure.h"
#include "lib/control/shrinking.h"

#include <inttypes.h>
#include <stdlib.h>

#define CALLED "called "

enum { WORDS_BYTES = 384, MOST_CLAUSES = 8 };

static const double PATIENCE_FOR_STRAGGLERS = 0.25;

/* In the order of a report, which puts those to blame first. */
typedef enum standing { LOST, LEFT, SILENT, ELSEWHERE, INSIDE, BEYOND, UNASKED } standing;

typedef struct reply {
    standing standing;
    char words[WORDS_BYTES];
} reply;

typedef struct cs_roll_call {
    LIST_ENTRY(cs_roll_call) link;
    uint64_t id;
    reply *replies;
} cs_roll_call;

static void add_numbered_call(cs_text *text, const cs_members *group, uint64_t number,
                              const cs_record *record) {
    cs_text_add(text, "#%" PRIu64 ", ", cs_shown_number(group, number));
    cs_text_add_call(text, &record->summary);
}

static bool add_open_call(cs_text *text, const cs_members *asked, const cs_members *group) {
    cs_record record;
    uint64_t latest = cs_latest_collective(group);
    uint64_t unused;
    const cs_summary *transfer = group->control->messages.awaited(group->roll.messages, &unused);
    if (cs_recorder_read(&group->collectives.recorder, latest, &record) && !record.end) {
        cs_text_add(text, "waiting in collective ");
        add_numbered_call(text, group, latest, &record);
    } else if (transfer) {
        cs_text_add(text, "waiting in ");
        cs_text_add_call(text, transfer);
    } else {
        return false;
    }
    cs_text_add(text, group == asked ? "" : " of another group");
    return true;
}

static void add_activity(cs_text *text, const cs_members *asked) {
    if (add_open_call(text, asked, asked)) {
        return;
    }
    const cs_members *group;
    LIST_FOREACH (group, &asked->control->groups, roll.link) {
        if (group->roll.stage == CS_FORMING || cs_is_shrinking(group)) {
            cs_text_add(text, "waiting in group_%s", cs_is_shrinking(group) ? "shrink" : "create");
            return;
        }
        if (add_open_call(text, asked, group)) {
            return;
        }
    }
    cs_record record;
    uint64_t latest = cs_latest_collective(asked);
    cs_text_add(text, "busy outside collshim");
    if (cs_shown_number(asked, latest) &&
        cs_recorder_read(&asked->collectives.recorder, latest, &record)) {
        cs_text_add(text, " since collective ");
        add_numbered_call(text, asked, latest, &record);
    }
}

static void describe_self(const cs_members *group, uint64_t collective, reply *mine) {
    cs_text text = cs_text_in(mine->words, sizeof mine->words);
    cs_record record;
    if (!collective || collective > cs_latest_collective(group)) {
        mine->standing = ELSEWHERE;
        cs_text_add(&text, collective ? "did not reach it (" : "did not match it (");
        add_activity(&text, group);
        cs_text_add(&text, ")");
    } else if (cs_recorder_read(&group->collectives.recorder, collective, &record)) {
        mine->standing = record.end ? BEYOND : INSIDE;
        cs_text_add(&text, CALLED);
        cs_text_add_call(&text, &record.summary);
    } else {
        mine->standing = BEYOND;
        cs_text_add(&text, "went past it");
    }
}

void cs_roll_call_answer(cs_members *group, const cs_packet *query) {
    /* A rank that is still forming the group may not have taken the asker's greeting yet. */
    group->roll.members[query->from].handle = (uint32_t)query->tag;
    reply mine;
    describe_self(group, query->value, &mine);
    cs_packet answer = {.kind = CS_ANSWER, .id = query->id, .tag = (int32_t)mine.standing};
    bool has_failed = cs_members_failure(group) != COLLSHIM_OK; /* and the asker has yet to hear */
    if (has_failed) {
        answer = cs_failure_packet(group, CS_FAILURE);
        answer.comes_after_forming = false; /* the asker is in trouble, and must not hold it back */
    }
    answer.is_urgent = true;
    cs_members_post(group, query->from, answer, has_failed ? group->health.message : mine.words);
}

void cs_roll_call_note(cs_control *control, const cs_packet *answer) {
    cs_roll_call *call;
    LIST_FOREACH (call, &control->roll_calls, link) {
        if (call->id == answer->id) {
            reply *theirs = &call->replies[answer->from];
            theirs->standing = (standing)answer->tag;
            cs_text_copy(theirs->words, sizeof theirs->words, cs_payload(answer));
        }
    }
}

static void note_departure(const cs_members *group, const cs_member *member, reply *theirs) {
    cs_text text = cs_text_in(theirs->words, sizeof theirs->words);
    theirs->standing = member->left ? LEFT : LOST;
    if (member->left) {
        uint64_t made = cs_shown_number(group, member->collectives);
        cs_text_add(&text, " after %" PRIu64 " collective%s", made, made == 1 ? "" : "s");
    }
    if (member->left && member->exit_status) {
        cs_text_add(&text, " with exit status %d", member->exit_status);
    }
}

/* Returns whether some rank has that standing. */
static bool any_is(const cs_members *group, reply *replies, standing wanted) {
    bool any = false;
    for (int rank = 0; rank < group->size; rank++) {
        const cs_member *member = &group->roll.members[rank];
        if (replies[rank].standing == SILENT && (member->left || member->lost)) {
            note_departure(group, member, &replies[rank]);
        }
        any |= replies[rank].standing == wanted;
    }
    return any;
}

static void ask(cs_members *group, cs_roll_call *call, uint64_t collective, standing whom) {
    cs_packet query = {.kind = CS_QUERY,
                       .is_urgent = true,
                       .tag = (int32_t)group->handle,
                       .id = call->id,
                       .value = collective};
    for (int rank = 0; rank < group->size; rank++) {
        if (call->replies[rank].standing == whom && rank != group->rank) {
            call->replies[rank] = (reply){.standing = SILENT};
            if (cs_member_present(&group->roll.members[rank])) {
                cs_members_post(group, rank, query, NULL);
            }
        }
    }
    double patience = cs_patience_for(group->size);
    cs_wait wait = {0};
    while (any_is(group, call->replies, SILENT) && cs_members_failure(group) == COLLSHIM_OK &&
           cs_control_poll(group->control, &wait) < patience) {
    }
}

static void collect(cs_members *group, cs_question question, cs_roll_call *call) {
    for (int rank = 0; rank < group->size; rank++) {
        bool asked = question.only == COLLSHIM_ANY_SOURCE || question.only == rank;
        call->replies[rank].standing = asked && rank != group->rank ? SILENT : UNASKED;
    }
    if (question.collective || question.only == group->rank || group->size == 1) {
        describe_self(group, question.collective, &call->replies[group->rank]);
    }
    double started = cs_now();
    ask(group, call, question.collective, SILENT);
    while (question.await_stragglers && any_is(group, call->replies, ELSEWHERE) &&
           cs_members_failure(group) == COLLSHIM_OK &&
           cs_now() - started < PATIENCE_FOR_STRAGGLERS) {
        cs_control_unlock(group->control);
        cs_sleep(PATIENCE_FOR_STRAGGLERS / 10);
        cs_control_lock(group->control);
        ask(group, call, question.collective, ELSEWHERE);
    }
}

/* Adds the clause of all ranks that say what `first` says, and takes them off the list. */
static void add_clause(cs_text *text, const cs_members *group, reply *replies, bool *chosen,
                       int first) {
    int size = group->size;
    reply said = replies[first];
    int count = 0;
    for (int rank = 0; rank < size; rank++) {
        bool both_called = said.standing >= INSIDE && replies[rank].standing >= INSIDE;
        chosen[rank] = replies[rank].standing != UNASKED &&
                       (both_called || replies[rank].standing == said.standing) &&
                       !strcmp(replies[rank].words, said.words);
        replies[rank].standing = chosen[rank] ? UNASKED : replies[rank].standing;
        count += chosen[rank];
    }
    cs_text_add(text, text->length ? ", " : "");
    if (said.standing <= ELSEWHERE) {
        cs_text_add_members(text, group, chosen);
    } else {
        cs_text_add_ranks(text, chosen, size);
    }
    if (said.standing == LOST) {
        cs_text_add_lost(text, count);
    } else if (said.standing == LEFT) {
        cs_text_add(text, " %s left%s", count > 1 ? "have" : "has", said.words);
    } else if (said.standing == SILENT) {
        cs_text_add_silent(text, group->control);
    } else {
        cs_text_add(text, " %s", said.words);
    }
}

/* Ranks for which no clause is left share one of two. */
static void sum_up(reply *replies, int size, bool calls_named) {
    for (reply *theirs = replies; theirs < replies + size; theirs++) {
        if (theirs->standing < INSIDE) {
            *theirs = (reply){ELSEWHERE, "did not come either"};
        } else if (theirs->standing < UNASKED) {
            *theirs = calls_named ? (reply){INSIDE, "made other calls"} : (reply){INSIDE, "came"};
        }
    }
}

static void report(cs_text *text, const cs_members *group, reply *replies) {
    int size = group->size;
    bool *chosen = (bool *)(replies + size);
    int clauses = 0;
    for (standing next = LOST; next < UNASKED; next++) {
        for (int rank = 0; rank < size; rank++) {
            if (replies[rank].standing != next) {
                continue;
            }
            add_clause(text, group, replies, chosen, rank);
            if (++clauses == MOST_CLAUSES) {
                sum_up(replies, size, next >= INSIDE);
            }
        }
    }
}

static bool names_call(const reply *theirs) {
    return strncmp(theirs->words, CALLED, strlen(CALLED)) == 0;
}

static cs_findings judge(const cs_members *group, cs_question question, reply *replies) {
    cs_findings found = {.first_to_wait = true};
    const reply *mine = &replies[group->rank];
    for (int rank = 0; rank < group->size; rank++) {
        standing theirs = replies[rank].standing;
        found.first_to_wait &= rank >= group->rank || theirs != INSIDE;
        found.some_are_missing |= theirs == LOST || theirs == SILENT;
        found.some_left_after_error |= theirs == LEFT && group->roll.members[rank].left_after_error;
        found.calls_differ |= names_call(mine) && names_call(&replies[rank]) &&
                              strcmp(mine->words, replies[rank].words) != 0;
        if (question.presence_only && theirs == ELSEWHERE) {
            replies[rank] = (reply){INSIDE, "came"};
        }
    }
    return found;
}

cs_findings cs_roll_call_hold(cs_members *group, cs_question question, char *answers,
                              size_t capacity) {
    cs_text text = cs_text_in(answers, capacity);
    cs_roll_call call = {.id = group->control->next_id++,
                         .replies = calloc((size_t)group->size, sizeof(reply) + sizeof(bool))};
    if (!call.replies) {
        cs_text_add(&text, "there is no memory to ask the other ranks");
        return (cs_findings){.first_to_wait = true};
    }
    LIST_INSERT_HEAD(&group->control->roll_calls, &call, link);
    collect(group, question, &call);
    LIST_REMOVE(&call, link);
    cs_control_hand_over(group->control);

    cs_findings found = judge(group, question, call.replies);
    report(&text, group, call.replies);
    free(call.replies);
    return found;
}
