#include "lib/control/comparison.h"

#include "lib/control/roll_call.h"

static void send_call(cs_members *group, int member, uint64_t number) {
    cs_record record;
    if (cs_recorder_read(&group->collectives.recorder, number, &record)) {
        cs_packet packet = {CS_COMPARE, .id = record.summary.signature, .value = number};
        cs_members_post(group, member, packet, NULL);
    }
}

void cs_comparison_ask(cs_members *group) {
    uint64_t latest = cs_latest_collective(group);
    send_call(group, (group->rank + 1) % group->size, latest);
    send_call(group, (group->rank + group->size - 1) % group->size, latest);
    cs_control_hand_over(group->control);
}

/* Only the rank that is ahead has both calls. */
void cs_comparison_answer(cs_members *group, const cs_packet *theirs) {
    uint64_t latest = cs_latest_collective(group);
    cs_record mine;
    if (latest < theirs->value) {
        send_call(group, theirs->from, latest);
    } else if (cs_recorder_read(&group->collectives.recorder, theirs->value, &mine) &&
               mine.summary.signature != theirs->id &&
               !atomic_exchange(&group->health.calls_differ, true)) {
        send_call(group, theirs->from, theirs->value);
    }
}

uint64_t cs_first_difference(cs_members *group, uint64_t first, uint64_t last) {
    uint64_t oldest = last > CS_RECORDS ? last - CS_RECORDS + 1 : 1;
    for (uint64_t number = first > oldest ? first : oldest; number < last; number++) {
        char unused[16];
        cs_findings found = cs_roll_call_hold(
            group, (cs_question){number, .only = COLLSHIM_ANY_SOURCE}, unused, sizeof unused);
        if (found.calls_differ) {
            return number;
        }
        if (found.some_are_missing || cs_members_failure(group) != COLLSHIM_OK) {
            break;
        }
    }
    return last;
}
