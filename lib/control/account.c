#include "lib/control/account.h"

#include "lib/control/shrinking.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* So that a line fits in a packet, and an account stays short however many groups there are. */
enum { MOST_WAITS = 16, MOST_GROUPS = 48, MOST_RANKS = 4096, FIELD_BYTES = 400 };

typedef struct account {
    const cs_control *control;
    cs_listener listener;
    bool *chosen; /* by rank of the world */
    int waits;
    char line[CS_MESSAGE_BYTES];
    cs_text text;
} account;

typedef struct call {
    const cs_members *group;
    uint64_t collective; /* or 0 */
    cs_record record;
} call;

static cs_text *begin_line(account *self, const char *kind) {
    self->text = cs_text_in(self->line, sizeof self->line);
    cs_text_add(&self->text, "%s\t%d\t", kind, self->control->rank);
    return &self->text;
}

/* The last field may hold the user's own words. */
static void end_line(account *self, const char *field, bool is_last) {
    char *start = self->line + self->text.length;
    cs_text_add(&self->text, "%s", field);
    for (char *letter = start; *letter; letter++) {
        *letter = iscntrl((unsigned char)*letter) ? ' ' : *letter;
    }
    self->listener.hear(self->listener.context, self->line, is_last);
}

static const char *words_for(const call *made, char words[FIELD_BYTES]) {
    cs_text text = cs_text_in(words, FIELD_BYTES);
    if (made->collective) {
        cs_text_add(&text, "collective #%" PRIu64 ", ",
                    cs_shown_number(made->group, made->collective));
    }
    cs_text_add_call(&text, &made->record.summary);
    return words;
}

typedef bool member_test(const cs_members *group, int member, int peer);

static bool is_member(const cs_members *group, int member, int peer) {
    (void)group, (void)member, (void)peer;
    return true;
}

static bool is_peer(const cs_members *group, int member, int peer) {
    return peer == COLLSHIM_ANY_SOURCE ? member != group->rank : member == peer;
}

static bool is_absent(const cs_members *group, int member, int peer) {
    (void)peer;
    if (!cs_is_shrinking(group)) {
        return !group->roll.members[member].greeted;
    }
    const cs_voter *voter = &group->roll.consensus->voters[member];
    return member != group->rank && !voter->stance.calls && !voter->gone;
}

static void choose(account *self, const cs_members *group, member_test *passes, int peer) {
    memset(self->chosen, 0, (size_t)self->control->size);
    for (int member = 0; member < group->size; member++) {
        self->chosen[group->world_ranks[member]] = passes(group, member, peer);
    }
}

static void add_group(account *self, const cs_members *group) {
    if (group->is_world) {
        cs_text_add(&self->text, "the world\t");
        return;
    }
    choose(self, group, is_member, 0);
    cs_text_add(&self->text, "the group of ");
    cs_text_add_ranks(&self->text, self->chosen, self->control->size);
    cs_text_add(&self->text, "\t");
}

/* It waits for those that are chosen. */
static void tell_wait(account *self, const call *open, double seconds, const char *words) {
    if (self->waits++ >= MOST_WAITS) {
        return;
    }
    cs_text *text = begin_line(self, "wait");
    cs_text_add(text, "%.0f\t%016" PRIx64 "\t", 1e3 * seconds, open->group->id);
    bool from_any = open->record.summary.operation == COLLSHIM_OP_RECV &&
                    open->record.summary.peer == COLLSHIM_ANY_SOURCE;
    from_any ? cs_text_add(text, "any\t") : cs_text_add(text, "%" PRIu64 "\t", open->collective);
    int size = self->control->size < MOST_RANKS ? self->control->size : MOST_RANKS;
    for (int first = 0; first < size; first += 4) {
        unsigned digit = 0;
        for (int rank = first; rank < first + 4 && rank < size; rank++) {
            digit |= (unsigned)self->chosen[rank] << (rank - first);
        }
        cs_text_add(text, "%x", digit);
    }
    cs_text_add(text, "\t");
    add_group(self, open->group);
    end_line(self, words, false);
}

static bool read_latest(const cs_history *history, call *latest) {
    uint64_t number = cs_sequence_latest(&history->sequence);
    latest->collective = history == &latest->group->collectives ? number : 0;
    return number > atomic_load(&history->unshown) &&
           cs_recorder_read(&history->recorder, number, &latest->record);
}

static void tell_waits(account *self, const cs_members *group) {
    char words[FIELD_BYTES];
    call open = {.group = group};
    if (group->roll.stage == CS_FORMING || cs_is_shrinking(group)) {
        const cs_consensus *consensus = group->roll.consensus;
        choose(self, group, is_absent, 0);
        bool shrinks = cs_is_shrinking(group);
        tell_wait(self, &open,
                  shrinks ? consensus->now - consensus->called_at : cs_now() - group->roll.since,
                  shrinks ? "group_shrink" : "group_create");
        return;
    }
    if (read_latest(&group->collectives, &open) && !open.record.end) {
        choose(self, group, is_peer, COLLSHIM_ANY_SOURCE);
        tell_wait(self, &open, cs_seconds_since(open.record.start), words_for(&open, words));
    }
    uint64_t number;
    const cs_summary *transfer = self->control->messages.awaited(group->roll.messages, &number);
    if (transfer) {
        open = (call){.group = group};
        /* If the record is gone, its place holds a later start, so the wait is at least that. */
        cs_recorder_read(&group->transfers.recorder, number, &open.record);
        open.record.summary = *transfer;
        choose(self, group, is_peer, transfer->peer);
        tell_wait(self, &open, cs_seconds_since(open.record.start), words_for(&open, words));
    }
}

static void tell_progress(account *self) {
    cs_text *text = begin_line(self, "progress");
    int listed = 0;
    for (int busy = 1; busy >= 0; busy--) {
        const cs_members *group;
        LIST_FOREACH (group, &self->control->groups, roll.link) {
            call latest = {.group = group};
            if (listed < MOST_GROUPS && read_latest(&group->collectives, &latest) &&
                (latest.record.end == 0) == busy) {
                cs_text_add(text, "%016" PRIx64 ":%" PRIu64 " ", group->id, latest.collective);
                listed++;
            }
        }
    }
    end_line(self, "", false);
}

static void tell_last_call(account *self) {
    call last = {0};
    const cs_members *group;
    LIST_FOREACH (group, &self->control->groups, roll.link) {
        const cs_history *histories[] = {&group->collectives, &group->transfers};
        for (int i = 0; i < 2; i++) {
            call latest = {.group = group};
            if (read_latest(histories[i], &latest) && latest.record.end > last.record.end) {
                last = latest;
            }
        }
    }
    if (last.group) {
        char words[FIELD_BYTES];
        cs_text_add(begin_line(self, "idle"), "%.0f\t", 1e3 * cs_seconds_since(last.record.end));
        add_group(self, last.group);
        end_line(self, words_for(&last, words), false);
    }
}

void cs_account_give(const cs_control *control, cs_listener listener) {
    account self = {control, listener,
                    .chosen = calloc((size_t)control->size, sizeof *self.chosen)};
    if (!self.chosen) {
        return;
    }
    const cs_members *failed = NULL;
    const cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        tell_waits(&self, group);
        failed = !failed && cs_members_failure(group) != COLLSHIM_OK ? group : failed;
    }
    tell_progress(&self);
    if (!self.waits) {
        tell_last_call(&self);
    }
    if (failed) {
        begin_line(&self, "failed");
        end_line(&self, failed->health.message, false);
    }
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    cs_text_add(begin_line(&self, "rank"), "%d\t", (int)getpid());
    end_line(&self, host, true);
    free(self.chosen);
}
