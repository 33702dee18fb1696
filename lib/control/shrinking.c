#include "lib/control/shrinking.h"

#include "base/try.h"
#include "lib/control/absences.h"
#include "lib/control/failure.h"

#include <math.h>
#include <stdlib.h>

static const double BEAT = 0.05;
static const double BEAT_PER_RANK = 1e-3;
static const double LONGEST_SILENCE = 5;

_Static_assert(sizeof(cs_packet) + sizeof(cs_report) + COLLSHIM_MAX_SHRINK_RANKS <=
                   CS_SMALLEST_RECORD_LIMIT,
               "every ring takes a report");

static void post_report(cs_members *group, int member, bool is_urgent) {
    if (!group->roll.members[member].greeted) { /* this rank is still forming the group */
        return;
    }
    cs_packet packet = {CS_REPORT, .is_urgent = is_urgent,
                        .bytes = (uint32_t)cs_report_bytes(group->size)};
    cs_view payload = cs_view_of(group->roll.consensus->own);
    cs_members_address(group, member, &packet);
    cs_channel_post(&group->control->channel, group->world_ranks[member], &packet, &payload, 0);
}

static void send_report(void *context, int member, bool repeats) {
    cs_members *group = context;
    const cs_channel *channel = &group->control->channel;
    const cs_endpoint *endpoint = &channel->endpoints[group->world_ranks[member]];
    if (repeats && !cs_channel_takes_repeats(channel, group->world_ranks[member])) {
        return;
    }
    post_report(group, member, true);
    /* cs_channel_unblock() needs traffic on both tags. */
    if (repeats && endpoint->place < 0 && TAILQ_EMPTY(&endpoint->queue)) {
        cs_members_post(group, member, (cs_packet){.kind = CS_PING}, NULL);
    }
}

/* Groups may share a bit, which only makes a rank trust fewer deaths. */
static uint64_t bit_of(const cs_members *group) {
    return group->roll.stage == CS_FORMING ? UINT64_MAX : UINT64_C(1) << group->id % 64;
}

static void overrule(void *context, int member) {
    cs_members *group = context;
    cs_channel *channel = &group->control->channel;
    int place = channel->endpoints[group->world_ranks[member]].place;
    if (place >= 0) {
        atomic_fetch_or(cs_rings_overruled(&channel->rings, place), bit_of(group));
    }
}

/* Only a neighbour's death is certain. A connection also breaks when the network is cut. */
static void note_losses(cs_members *group) {
    const cs_channel *channel = &group->control->channel;
    for (int rank = 0; rank < group->size; rank++) {
        const cs_endpoint *endpoint = &channel->endpoints[group->world_ranks[rank]];
        bool left = group->roll.members[rank].left;
        if (left || endpoint->presence != CS_PRESENT) {
            bool died = endpoint->place >= 0 && endpoint->presence == CS_LOST &&
                        !(atomic_load(cs_rings_overruled(&channel->rings, channel->rings.place)) &
                          bit_of(group));
            cs_consensus_lose(group->roll.consensus, rank,
                              left ? !group->roll.missed_a_report : died);
        }
    }
}

static bool open_consensus(cs_members *group) {
    if (!group->roll.consensus) {
        group->roll.consensus =
            cs_consensus_new((cs_consensus_terms){.rank = group->rank,
                                                  .size = group->size,
                                                  .beat = BEAT + BEAT_PER_RANK * group->size,
                                                  .patience = cs_patience_for(group->size),
                                                  .context = group,
                                                  .send = send_report,
                                                  .overrule = overrule});
    }
    return group->roll.consensus;
}

static double now(cs_members *group) {
    return cs_stopwatch_read(&group->roll.consensus_watch);
}

/* Calls off a group that is forming for an earlier ballot. */
static void publish_ballot(cs_members *group) {
    atomic_store(&group->health.ballot, cs_consensus_to_form(group->roll.consensus));
}

void cs_shrinking_deliver(cs_members *group, const cs_packet *packet) {
    if (group->roll.stage >= CS_LEAVING || !open_consensus(group)) {
        group->roll.missed_a_report = true;
    } else {
        note_losses(group);
        cs_consensus_hear(group->roll.consensus, now(group), packet->from,
                          (const cs_report *)cs_payload(packet));
        publish_ballot(group);
    }
}

static bool expects_wire(const cs_members *group) {
    for (int rank = 0; rank < group->size; rank++) {
        if (group->control->channel.endpoints[group->world_ranks[rank]].place < 0 &&
            !cs_consensus_misses(group->roll.consensus, rank)) {
            return true;
        }
    }
    return false;
}

void cs_shrinking_check(cs_members *group) {
    if (cs_is_shrinking(group)) {
        cs_consensus *consensus = group->roll.consensus;
        note_losses(group);
        cs_consensus_tick(consensus, now(group));
        publish_ballot(group);
        for (int tag = CS_PACKET_TAG; tag <= CS_URGENT_TAG && expects_wire(group); tag++) {
            cs_channel_unblock(&group->control->channel, tag, 3 * consensus->terms.beat);
        }
    }
}

void cs_shrinking_say_last(cs_members *group) {
    for (int rank = 0; group->roll.consensus && rank < group->size; rank++) {
        if (rank != group->rank) {
            post_report(group, rank, false);
        }
    }
}

collshim_status cs_shrinking_begin(cs_members *group, double timeout, bool allows_minority) {
    if (!open_consensus(group)) {
        return cs_no_memory();
    }
    /* The first news went with the ordinary packets, which a stopped rank can hold up. */
    cs_packet news = cs_failure_packet(group, CS_FAILURE);
    news.is_urgent = true;
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank) {
            cs_members_post(group, rank, news, group->health.message);
        }
    }
    cs_consensus *consensus = group->roll.consensus;
    double usual = timeout > 0 ? timeout : cs_members_timeout(group);
    double silence = group->control->funneled ? usual : fmin(usual, LONGEST_SILENCE);
    consensus->terms.patience = fmax(silence, cs_patience_for(group->size));
    /* A member may first have to time out in another call. */
    consensus->terms.timeout = timeout > 0 ? timeout : 2 * usual + consensus->terms.patience;
    cs_channel_check_node(&group->control->channel);
    note_losses(group);
    cs_consensus_call(consensus, now(group), cs_completed_collectives(group), allows_minority);
    return COLLSHIM_OK;
}

void cs_shrinking_formed(cs_members *group, uint64_t ballot, bool succeeded) {
    cs_consensus_formed(group->roll.consensus, ballot, succeeded);
    publish_ballot(group);
}

void cs_shrinking_withdraw(cs_members *group) {
    if (cs_is_shrinking(group)) {
        cs_consensus_withdraw(group->roll.consensus, CS_UNDECIDED);
        publish_ballot(group);
    }
}

/* ---- The caller's wait ----------------------------------------------------------------------- */

typedef bool member_test(const cs_consensus *consensus, int member);

static bool survives(const cs_consensus *consensus, int member) {
    return consensus->own->marks[member] & CS_SURVIVES;
}

static bool is_heard(const cs_consensus *consensus, int member) {
    return !cs_consensus_misses(consensus, member);
}

static bool may_be_alive(const cs_consensus *consensus, int member) {
    return !is_heard(consensus, member) && !(consensus->own->marks[member] & CS_ENDED);
}

static bool is_late(const cs_consensus *consensus, int member) {
    return member != consensus->terms.rank && is_heard(consensus, member) &&
           !consensus->voters[member].stance.calls;
}

/* Empty if no member passes. */
static const char *name_those(const cs_members *group, member_test *passes, char names[512]) {
    bool chosen[COLLSHIM_MAX_SHRINK_RANKS];
    bool any = false;
    for (int rank = 0; rank < group->size; rank++) {
        any |= chosen[rank] = passes(group->roll.consensus, rank);
    }
    cs_text text = cs_text_in(names, 512);
    if (any) {
        cs_text_add_members(&text, group, chosen);
    }
    return names;
}

static collshim_status result(cs_members *group) {
    const cs_consensus *consensus = group->roll.consensus;
    bool has_voted = consensus->own->stance.ballot == consensus->own->proposal.ballot;
    char these[512];
    char those[512];
    switch (consensus->outcome) {
    case CS_DECIDED:
        return survives(consensus, group->rank)
                   ? COLLSHIM_OK
                   : cs_error(COLLSHIM_ERROR_LEFT_OUT,
                              "group_shrink: rank %d was left out, since it %s. "
                              "The group went on with %s.",
                              group->rank, has_voted ? "did not call in time" : "was silent",
                              name_those(group, survives, these));
    case CS_NO_QUORUM:
        return cs_error(COLLSHIM_ERROR_LEFT_OUT,
                        "group_shrink: this side, with %s, is no majority. The other, with %s, may "
                        "be only cut off, and go on. If it cannot be, set allow_minority.",
                        name_those(group, is_heard, these), name_those(group, may_be_alive, those));
    case CS_OUT_OF_TIME:
        return cs_error(
            COLLSHIM_ERROR_TIMEOUT,
            "group_shrink timed out after %.1f s: rank %d hears %s, but they cannot all "
            "reach each other.",
            consensus->now - consensus->called_at, group->rank, name_those(group, is_heard, these));
    default:
        return cs_error(COLLSHIM_ERROR_ABORTED, "group_shrink was interrupted");
    }
}

static void warn_once(cs_members *group, bool *warned) {
    const cs_consensus *consensus = group->roll.consensus;
    double warn_after = group->control->settings->warn_after;
    char late[512];
    if (!*warned && consensus->now - consensus->called_at > warn_after &&
        *name_those(group, is_late, late)) {
        *warned = true;
        cs_log(CS_LOG_WARN, "group_shrink is still waiting after %g s: %s did not call it yet.",
               warn_after, late);
    }
}

/* The program now knows of them, so leaving the job need not wait for them, or say so again. */
static void write_off_the_missing(cs_members *group) {
    const cs_consensus *consensus = group->roll.consensus;
    for (int rank = 0; rank < group->size; rank++) {
        cs_endpoint *endpoint = &group->control->channel.endpoints[group->world_ranks[rank]];
        /* The leader may have begun to wait sooner than this rank. */
        bool is_silent =
            consensus->now - consensus->voters[rank].heard_at > consensus->terms.patience / 2;
        if (!survives(consensus, rank) && !group->roll.members[rank].left &&
            (is_silent || endpoint->presence == CS_LOST)) {
            endpoint->is_silent = is_silent;
            endpoint->owed = false;
        }
    }
}

collshim_status cs_shrinking_await(cs_members *group, uint64_t *ballot) {
    const cs_consensus *consensus = group->roll.consensus;
    bool warned = false;
    for (cs_wait wait = {0}; cs_is_shrinking(group);) {
        publish_ballot(group);
        if ((*ballot = cs_consensus_to_form(consensus))) {
            return COLLSHIM_OK;
        }
        cs_control_poll(group->control, &wait);
        if (group->roll.stage != CS_FORMED) {
            cs_shrinking_withdraw(group);
        }
        cs_shrinking_check(group);
        warn_once(group, &warned);
    }
    *ballot = 0;
    CS_TRY(result(group));
    write_off_the_missing(group);
    return COLLSHIM_OK;
}
