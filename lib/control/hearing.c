#include "lib/control/hearing.h"

#include "base/clock.h"

static const double LONG_WAIT = 0.2;
static const double ECHO_WITHIN = 0.05;

static bool is_old(const cs_history *history, uint64_t number) {
    cs_record record;
    return cs_recorder_read(&history->recorder, number, &record) && !record.end &&
           cs_seconds_since(record.start) > LONG_WAIT;
}

static bool has_long_wait(const cs_members *group) {
    if (group->roll.stage == CS_FORMING) {
        return cs_now() - group->roll.since > LONG_WAIT;
    }
    uint64_t transfer;
    return is_old(&group->collectives, cs_latest_collective(group)) ||
           (group->control->messages.awaited(group->roll.messages, &transfer) &&
            is_old(&group->transfers, transfer));
}

static bool waits_long(const cs_control *control) {
    const cs_members *group;
    LIST_FOREACH (group, &control->groups, roll.link) {
        if (has_long_wait(group)) {
            return true;
        }
    }
    return false;
}

/* A ping to a stopped peer stays in flight, so each costs one spare inbox at most. */
static void ping_next_peer(cs_control *control) {
    for (int step = 1; step <= control->size; step++) {
        int peer = (control->hearing.peer + step) % control->size;
        const cs_endpoint *endpoint = &control->channel.endpoints[peer];
        if (peer != control->rank && endpoint->place < 0 && endpoint->presence == CS_PRESENT &&
            !endpoint->in_flight) {
            control->hearing.peer = peer;
            control->hearing.ping = ++control->pings_sent;
            cs_packet ping = {CS_PING, .is_urgent = true, .id = control->hearing.ping};
            cs_channel_post(&control->channel, peer, &ping, NULL, 0);
            return;
        }
    }
}

void cs_hearing_check(cs_control *control) {
    if (control->channel.endpoints[control->hearing.peer].echoed < control->hearing.ping) {
        cs_channel_unblock(&control->channel, CS_URGENT_TAG, ECHO_WITHIN);
    }
    control->hearing.ping = 0;
    if (control->has_urgent_tag && waits_long(control)) {
        ping_next_peer(control);
    }
}
