/* Follows who waits for whom, to the ranks that hold up the rest. */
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
    if (place >= wait->digits) {
        return false;
    }
    char letter = wait->may_await[place];
    int digit = letter <= '9' ? letter - '0' : letter - 'a' + 10;
    return digit >> peer % 4 & 1 && !has_begun(&asked->ranks[peer], wait);
}

/* Counts the ranks that a long wait is for, and those of them that may be deadlocked. */
static int count_awaited(const job *asked, const call *wait, int *deadlocked) {
    int count = *deadlocked = 0;
    for (int peer = 0; wait->seconds >= STALLED_AFTER && peer < asked->size; peer++) {
        if (awaits(asked, wait, peer)) {
            count++;
            *deadlocked += asked->ranks[peer].is_deadlocked;
        }
    }
    return count;
}

static bool is_stalled(const job *asked, const rank *waiter, bool by_deadlocked) {
    for (size_t i = 0; waiter->state == WAITING && i < waiter->wait_count; i++) {
        int deadlocked;
        int count = count_awaited(asked, &waiter->waits[i], &deadlocked);
        if (count && (!by_deadlocked || deadlocked >= (waiter->waits[i].any_will_do ? count : 1))) {
            return true;
        }
    }
    return false;
}

static bool is_awaited(const job *asked, int peer, bool by_deadlocked) {
    for (const rank *waiter = asked->ranks; waiter < asked->ranks + asked->size; waiter++) {
        bool counts = waiter->state == WAITING && (!by_deadlocked || waiter->is_deadlocked);
        for (size_t i = 0; counts && i < waiter->wait_count; i++) {
            if (waiter->waits[i].seconds >= STALLED_AFTER &&
                awaits(asked, &waiter->waits[i], peer)) {
                return true;
            }
        }
    }
    return false;
}

/* Clears one rank after another: first those that may yet go on, then those that only wait for a
 * ring and are not in it. */
static void clear_ranks(job *asked, bool outside_rings) {
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < asked->size; i++) {
            rank *its = &asked->ranks[i];
            if (its->is_deadlocked &&
                !(outside_rings ? is_awaited(asked, i, true) : is_stalled(asked, its, true))) {
                its->is_deadlocked = false;
                changed = true;
            }
        }
    }
}

void find_culprits(job *asked) {
    for (int i = 0; i < asked->size; i++) {
        rank *its = &asked->ranks[i];
        its->is_deadlocked = is_stalled(asked, its, false);
        its->is_culprit =
            its->state == STOPPED || (!its->is_deadlocked && is_awaited(asked, i, false));
    }
    clear_ranks(asked, false);
    clear_ranks(asked, true);
}
