/* Follows who waits for whom, to the ranks that hold up the rest. */
#include "tools/output.h"
#include "tools/status/job.h"

#include <stdlib.h>
#include <string.h>

/* Ranks answer at different moments, so the short waits of a healthy job can seem to form a ring.
 */
static const double STALLED_AFTER = 0.5;

static bool has_begun(const rank *peer, const call *wait) {
    const char *entry = peer->state >= OUTSIDE && peer->progress && wait->collective
                            ? strstr(peer->progress, wait->group_id)
                            : NULL;
    const char *colon = entry ? strchr(entry, ':') : NULL;
    return colon && strtoull(colon + 1, NULL, 10) >= wait->collective;
}

bool awaits(const job *asked, const call *wait, int peer) {
    size_t place = (size_t)peer / 4;
    if (strnlen(wait->may_await, place + 1) <= place) {
        return false;
    }
    long digit = strtol((char[]){wait->may_await[place], '\0'}, NULL, 16);
    return digit >> peer % 4 & 1 && !has_begun(&asked->ranks[peer], wait);
}

static bool is_stalled_by(const job *asked, const rank *waiter, int peer) {
    for (size_t i = 0; waiter->state == WAITING && i < waiter->wait_count; i++) {
        if (waiter->waits[i].seconds >= STALLED_AFTER && awaits(asked, &waiter->waits[i], peer)) {
            return true;
        }
    }
    return false;
}

/* Takes away each rank that waits for none of the others, or for which none waits, until only the
 * rings are left. */
static void find_rings(job *asked, const bool *edges, int *awaited, int *awaiting) {
    size_t size = (size_t)asked->size;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t one = 0; one < size; one++) {
            if (!asked->ranks[one].is_deadlocked || (awaited[one] && awaiting[one])) {
                continue;
            }
            asked->ranks[one].is_deadlocked = false;
            changed = true;
            for (size_t other = 0; other < size; other++) {
                awaited[other] -= edges[one * size + other];
                awaiting[other] -= edges[other * size + one];
            }
        }
    }
}

void find_culprits(job *asked) {
    size_t size = (size_t)asked->size;
    bool *edges = resized(NULL, size + 1, size + 1);
    int *awaited = resized(NULL, 2 * size + 1, sizeof *awaited);
    int *awaiting = awaited + size;
    memset(awaited, 0, 2 * size * sizeof *awaited);
    for (size_t one = 0; one < size; one++) {
        for (size_t other = 0; other < size; other++) {
            bool edge = is_stalled_by(asked, &asked->ranks[one], (int)other);
            edges[one * size + other] = edge;
            awaiting[one] += edge;
            awaited[other] += edge;
        }
    }
    for (size_t one = 0; one < size; one++) {
        rank *its = &asked->ranks[one];
        its->is_culprit = awaited[one] && !awaiting[one];
        its->is_deadlocked = true;
    }
    find_rings(asked, edges, awaited, awaiting);
    free(edges);
    free(awaited);
}
