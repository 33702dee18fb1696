/* Prints a job, for people and as JSON. */
#include "tools/output.h"
#include "tools/status/job.h"

#include <stdlib.h>
#include <string.h>

static const char *const state_names[] = {"silent", "stopped", "lost",
                                          "left",   "outside", "waiting"};

static const char *const state_words[] = {[SILENT] = "did not answer (stopped, killed or cut off)",
                                          [STOPPED] = "stopped by a signal or a debugger",
                                          [LOST] = "lost (killed, crashed or unreachable)",
                                          [LEFT] = "left the job",
                                          [OUTSIDE] = "outside collshim",
                                          [WAITING] = "busy in collshim"};

static ranges awaited_by(const job *asked, const call *wait) {
    ranges awaited = {0};
    for (int peer = 0; peer < asked->size; peer++) {
        if (awaits(asked, wait, peer)) {
            ranges_add(&awaited, peer);
        }
    }
    return awaited;
}

static bool same_text(const char *one, const char *other) {
    return one && other ? !strcmp(one, other) : one == other;
}

static bool same_call(const call *one, const call *other) {
    return same_text(one->words, other->words) && same_text(one->group, other->group) &&
           same_text(one->group_id, other->group_id);
}

static bool do_the_same(const job *asked, const rank *one, const rank *other) {
    bool same = one->state == other->state && one->wait_count == other->wait_count &&
                same_call(&one->last, &other->last);
    for (size_t i = 0; same && i < one->wait_count; i++) {
        same = same_call(&one->waits[i], &other->waits[i]);
        for (int peer = 0; same && peer < asked->size; peer++) {
            same = awaits(asked, &one->waits[i], peer) == awaits(asked, &other->waits[i], peer);
        }
    }
    return same;
}

/* Ranks that do the same share their lines, which give the longest of their times. */
static void print_alike(const job *asked, int first, bool *printed) {
    const rank *model = &asked->ranks[first];
    ranges alike = {0};
    for (int other = first; other < asked->size; other++) {
        const rank *its = &asked->ranks[other];
        if (do_the_same(asked, model, its)) {
            printed[other] = true;
            ranges_add(&alike, other);
            bool is_longer = its->wait_count ? its->waits[0].seconds > model->waits[0].seconds
                                             : its->last.seconds > model->last.seconds;
            model = is_longer ? its : model;
        }
    }
    for (size_t i = 0; model->state == WAITING && i < model->wait_count; i++) {
        const call *wait = &model->waits[i];
        ranges awaited = awaited_by(asked, wait);
        printf("  " RANKS_FORMAT ": %.1f s in %s, of %s", RANKS_OF(alike), wait->seconds,
               wait->words, wait->group);
        awaited.count ? printf(", waiting for " RANKS_FORMAT "\n", RANKS_OF(awaited)) : puts("");
    }
    if (model->state == OUTSIDE && model->last.words) {
        printf("  " RANKS_FORMAT ": %.1f s outside collshim, since %s, of %s\n", RANKS_OF(alike),
               model->last.seconds, model->last.words, model->last.group);
    } else if (model->state != WAITING) {
        printf("  " RANKS_FORMAT ": %s\n", RANKS_OF(alike), state_words[model->state]);
    }
}

static void print_culprits(const job *asked, rank_state state) {
    ranges culprits = {0};
    const rank *last = NULL;
    for (int i = 0; i < asked->size; i++) {
        if (asked->ranks[i].is_culprit && asked->ranks[i].state == state) {
            ranges_add(&culprits, i);
            last = &asked->ranks[i];
        }
    }
    if (!last) {
        return;
    }
    printf("  Held up by " RANKS_FORMAT, RANKS_OF(culprits));
    if (culprits.count == 1 && last->pid) {
        printf(", process %d on %s", last->pid, last->host ? last->host : "this node");
    }
    printf(": %s.\n", state_words[state]);
}

static void print_verdict(const job *asked) {
    ranges deadlocked = {0};
    const char *failure = NULL;
    for (int i = 0; i < asked->size; i++) {
        failure = failure ? failure : asked->ranks[i].failure;
        if (asked->ranks[i].is_deadlocked) {
            ranges_add(&deadlocked, i);
        }
    }
    if (failure) {
        printf("  A group has failed: %s\n", failure);
    }
    for (rank_state state = SILENT; state <= WAITING; state++) {
        print_culprits(asked, state);
    }
    if (deadlocked.count) {
        printf("  Deadlock: " RANKS_FORMAT " %s.\n", RANKS_OF(deadlocked),
               deadlocked.count == 1 ? "waits for itself" : "wait for each other");
    }
}

void print_job(const job *asked) {
    printf("job %s, with %zu ", asked->id, asked->process_count);
    if (!asked->size) {
        printf("rank%s here: %s\n", plural(asked->process_count), asked->program);
        for (size_t i = 0; i < asked->process_count; i++) {
            const process *each = &asked->processes[i];
            printf("  rank %d, process %d: %s\n", each->rank, each->pid,
                   state_words[each->is_stopped ? STOPPED : SILENT]);
        }
        return;
    }
    printf("of %d ranks here, on %s: %s\n", asked->size, asked->backend, asked->program);
    bool *printed = resized(NULL, (size_t)asked->size, sizeof *printed);
    memset(printed, 0, (size_t)asked->size);
    for (int i = 0; i < asked->size; i++) {
        if (!printed[i]) {
            print_alike(asked, i, printed);
        }
    }
    free(printed);
    print_verdict(asked);
}

/* ---- JSON ------------------------------------------------------------------------------------ */

static void print_call_as_json(const call *made) {
    print_json_member("{", "group", made->group);
    print_json_member(", ", "call", made->words);
    printf(", \"seconds\": %.3f", made->seconds);
}

static void print_wait_as_json(const job *asked, const call *wait) {
    print_call_as_json(wait);
    print_json_member(", ", "group_id", wait->group_id);
    printf(", \"waiting_for\": [");
    for (int peer = 0, listed = 0; peer < asked->size; peer++) {
        if (awaits(asked, wait, peer)) {
            printf("%s%d", listed++ ? ", " : "", peer);
        }
    }
    printf("]}");
}

static void print_rank_as_json(const job *asked, int index) {
    const rank *its = &asked->ranks[index];
    printf("%s\n    {\"rank\": %d", index ? "," : "", index);
    print_json_member(", ", "state", state_names[its->state]);
    print_json_member(", ", "host", its->host);
    its->pid ? printf(", \"pid\": %d", its->pid) : printf(", \"pid\": null");
    print_json_member(", ", "failure", its->failure);
    printf(", \"last_call\": ");
    if (its->last.words) {
        print_call_as_json(&its->last);
    }
    printf("%s, \"waits\": [", its->last.words ? "}" : "null");
    for (size_t i = 0; i < its->wait_count; i++) {
        printf("%s", i ? ", " : "");
        print_wait_as_json(asked, &its->waits[i]);
    }
    printf("]}");
}

static void print_ranks_as_json(const job *asked, bool deadlocked) {
    printf(",\n   \"%s\": [", deadlocked ? "deadlocked" : "culprits");
    for (int i = 0, listed = 0; i < asked->size; i++) {
        if (deadlocked ? asked->ranks[i].is_deadlocked : asked->ranks[i].is_culprit) {
            printf("%s%d", listed++ ? ", " : "", i);
        }
    }
    for (size_t i = 0, listed = 0; !deadlocked && !asked->size && i < asked->process_count; i++) {
        if (asked->processes[i].is_stopped) { /* and none was left to answer */
            printf("%s%d", listed++ ? ", " : "", asked->processes[i].rank);
        }
    }
    printf("]");
}

void print_job_as_json(const job *asked) {
    print_json_member("\n  {", "id", asked->id);
    print_json_member(", ", "program", asked->program);
    print_json_member(", ", "backend", asked->backend);
    printf(",\n   \"here\": [");
    for (size_t i = 0; i < asked->process_count; i++) {
        const process *each = &asked->processes[i];
        printf("%s{\"rank\": %d, \"pid\": %d, \"stopped\": %s}", i ? ", " : "", each->rank,
               each->pid, each->is_stopped ? "true" : "false");
    }
    printf("]");
    print_ranks_as_json(asked, false);
    print_ranks_as_json(asked, true);
    printf(",\n   \"ranks\": [");
    for (int i = 0; i < asked->size; i++) {
        print_rank_as_json(asked, i);
    }
    printf("]}");
}
