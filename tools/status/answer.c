/* Reads what a job has answered. */
#include "tools/output.h"
#include "tools/status/job.h"

#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1 };

static const char *field(char **rest) {
    return *rest ? strsep(rest, "\t") : "";
}

static long number(char **rest) {
    return strtol(field(rest), NULL, 10);
}

static void read_wait(rank *its, char *rest) {
    its->waits = resized(its->waits, ++its->wait_count, sizeof *its->waits);
    call *wait = &its->waits[its->wait_count - 1];
    wait->seconds = 1e-3 * (double)number(&rest);
    wait->group_id = field(&rest);
    const char *collective = field(&rest);
    wait->collective = strtoull(collective, NULL, 10);
    wait->any_will_do = !strcmp(collective, "any");
    wait->may_await = field(&rest);
    wait->digits = strlen(wait->may_await);
    wait->group = field(&rest);
    wait->words = field(&rest);
}

static void read_line(job *asked, char *rest) {
    const char *kind = field(&rest);
    long index = rest ? number(&rest) : -1;
    if (index < 0 || index >= asked->size) {
        return;
    }
    rank *its = &asked->ranks[index];
    if (!strcmp(kind, "wait")) {
        read_wait(its, rest);
    } else if (!strcmp(kind, "progress")) {
        its->progress = field(&rest);
    } else if (!strcmp(kind, "idle")) {
        its->last.seconds = 1e-3 * (double)number(&rest);
        its->last.group = field(&rest);
        its->last.words = field(&rest);
    } else if (!strcmp(kind, "failed")) {
        its->failure = field(&rest);
    } else if (!strcmp(kind, "rank")) {
        its->state = its->wait_count ? WAITING : OUTSIDE;
        its->pid = (int)number(&rest);
        its->host = field(&rest);
    } else if (!strcmp(kind, "lost") || !strcmp(kind, "left")) {
        its->state = strcmp(kind, "lost") ? LEFT : LOST;
    }
}

/* A rank that is stopped cannot say which process it is, but its socket's name does. */
static void note_processes(job *asked) {
    for (const process *each = asked->processes; each < asked->processes + asked->process_count;
         each++) {
        rank *its = each->rank >= 0 && each->rank < asked->size ? &asked->ranks[each->rank] : NULL;
        if (its && its->state == SILENT) {
            its->state = each->is_stopped ? STOPPED : SILENT;
            its->pid = each->pid;
        }
    }
}

bool read_answer(job *asked) {
    char *rest = asked->answer;
    if (!rest || !strchr(rest, '\n')) {
        return true;
    }
    char *first = strsep(&rest, "\n");
    if (strcmp(field(&first), "collshim-status") != 0 || number(&first) != FORMAT_VERSION) {
        return false;
    }
    asked->size = (int)number(&first);
    asked->backend = field(&first);
    asked->ranks = resized(NULL, (size_t)asked->size, sizeof *asked->ranks);
    memset(asked->ranks, 0, (size_t)asked->size * sizeof *asked->ranks);
    while (strchr(rest, '\n')) {
        read_line(asked, strsep(&rest, "\n"));
    }
    note_processes(asked);
    return true;
}

void free_job(job *asked) {
    for (int i = 0; i < asked->size; i++) {
        free(asked->ranks[i].waits);
    }
    free(asked->ranks);
    free(asked->processes);
    free(asked->answer);
}
