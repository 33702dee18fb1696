#include "lib/control/consensus.h"

#include <math.h>
#include <stdlib.h>

/* A decision may be on its way, by another path than the news that took the quorum. */
enum { BEATS_WITHOUT_QUORUM = 5, PATIENCES_TO_DECIDE = 10 };

cs_consensus *cs_consensus_new(cs_consensus_terms terms) {
    size_t voters = (size_t)terms.size * sizeof(cs_voter);
    cs_consensus *self = calloc(1, sizeof *self + voters + cs_report_bytes(terms.size));
    if (self) {
        self->terms = terms;
        self->voters = (cs_voter *)(self + 1);
        self->own = (cs_report *)(self->voters + terms.size);
    }
    return self;
}

static const cs_stance *stance_of(const cs_consensus *self, int member) {
    return member == self->terms.rank ? &self->own->stance : &self->voters[member].stance;
}

static int leader_of(const cs_consensus *self, uint64_t ballot) {
    return ballot ? (int)(ballot % (uint64_t)self->terms.size) : -1;
}

bool cs_consensus_misses(const cs_consensus *self, int member) {
    const cs_voter *voter = &self->voters[member];
    return member != self->terms.rank &&
           (voter->gone || self->now - voter->heard_at > self->terms.patience);
}

static bool is_heard(const cs_consensus *self, int member) {
    return !cs_consensus_misses(self, member);
}

static bool can_vote(const cs_consensus *self, int member) {
    return is_heard(self, member) && !self->voters[member].is_dismissed;
}

static int first_caller(const cs_consensus *self) {
    int member = 0;
    while (member < self->terms.size &&
           (!stance_of(self, member)->calls || cs_consensus_misses(self, member))) {
        member++;
    }
    return member;
}

/* More than half of those that may be alive, or half with the lowest of them. */
static bool is_quorum(const cs_consensus *self, bool (*is_in)(const cs_consensus *, int)) {
    int margin = 0;
    bool has_lowest = false;
    for (int member = self->terms.size - 1; member >= 0; member--) {
        if (!(self->own->marks[member] & CS_ENDED)) {
            has_lowest = is_in(self, member);
            margin += has_lowest ? 1 : -1;
        }
    }
    return margin > 0 || (margin == 0 && has_lowest);
}

static void tell_all(cs_consensus *self, bool repeats) {
    for (int member = 0; member < self->terms.size; member++) {
        if (member != self->terms.rank && !self->voters[member].gone) {
            self->terms.send(self->terms.context, member, repeats);
        }
    }
}

static void tell_leader(cs_consensus *self) {
    self->terms.send(self->terms.context, leader_of(self, self->own->stance.ballot), false);
}

static void copy_marks(cs_consensus *self, const cs_report *from, unsigned which) {
    for (int member = 0; member < self->terms.size; member++) {
        uint8_t *mark = &self->own->marks[member];
        *mark = (uint8_t)((*mark & ~which) | (from->marks[member] & which));
    }
}

/* Others may already count on a voter's end to mean that its ballot fails, so that is refused. */
static bool accept(cs_consensus *self) {
    const uint8_t *marks = self->own->marks;
    for (int member = 0; member < self->terms.size; member++) {
        if (marks[member] & CS_VOTES && marks[member] & CS_ENDED) {
            return false;
        }
    }
    for (int member = 0; member < self->terms.size; member++) {
        if (!(marks[member] & (CS_VOTES | CS_ENDED))) {
            self->terms.overrule(self->terms.context, member);
        }
    }
    self->own->stance.vote = CS_VOTE_ACCEPTED;
    return true;
}

/* Everyone passes the decision on, since its leader may not live to. */
static void decide(cs_consensus *self) {
    self->own->stance.vote = CS_VOTE_DECIDED;
    self->own->stance.calls = false;
    self->outcome = CS_DECIDED;
    tell_all(self, false);
}

/* ---- The leader ------------------------------------------------------------------------------ */

static bool leads_a_live_ballot(const cs_consensus *self) {
    const cs_report *own = self->own;
    uint64_t ballot = own->stance.ballot;
    bool lives = leader_of(self, ballot) == self->terms.rank && own->proposal.ballot <= ballot;
    for (int member = 0; lives && member < self->terms.size; member++) {
        const cs_stance *theirs = stance_of(self, member);
        lives = !(own->marks[member] & CS_VOTES) ||
                (can_vote(self, member) && theirs->ballot <= ballot &&
                 !(theirs->ballot == ballot && theirs->vote == CS_VOTE_UNFORMED) &&
                 (theirs->calls || !(own->marks[member] & CS_CALLS)));
    }
    return lives;
}

static bool may_begin_ballot(const cs_consensus *self) {
    bool waits = self->now <= self->waits_until;
    bool all_allow = true;
    for (int member = 0; member < self->terms.size; member++) {
        const cs_stance *theirs = stance_of(self, member);
        if (can_vote(self, member) && !theirs->calls && waits) {
            return false;
        }
        all_allow &= !can_vote(self, member) || !theirs->calls || theirs->allows_minority;
    }
    return self->now - self->led_at >= self->terms.beat && (all_allow || is_quorum(self, can_vote));
}

static void begin_ballot(cs_consensus *self) {
    cs_report *own = self->own;
    uint64_t size = (uint64_t)self->terms.size;
    own->stance.ballot = self->highest =
        (self->highest / size + 1) * size + (uint64_t)self->terms.rank;
    own->stance.vote = CS_VOTE_PROMISED;
    self->led_at = self->now;
    for (int member = 0; member < self->terms.size; member++) {
        own->marks[member] &= (uint8_t) ~(CS_VOTES | CS_CALLS);
        if (can_vote(self, member)) {
            own->marks[member] |= CS_VOTES | (stance_of(self, member)->calls ? CS_CALLS : 0);
        }
    }
    tell_all(self, false);
}

static bool all_have(const cs_consensus *self, cs_vote vote) {
    for (int member = 0; member < self->terms.size; member++) {
        const cs_stance *theirs = stance_of(self, member);
        if (self->own->marks[member] & CS_VOTES &&
            (theirs->ballot != self->own->stance.ballot || theirs->vote < vote)) {
            return false;
        }
    }
    return true;
}

/* Only its leader decides on a ballot, so this rank knows that its own new group came to nothing.
 */
static bool may_have_been_decided(const cs_consensus *self) {
    const cs_proposal *known = &self->own->proposal;
    return known->ballot && (known->formed_in != known->ballot ||
                             leader_of(self, known->ballot) != self->terms.rank);
}

static void propose_callers(cs_consensus *self) {
    cs_report *own = self->own;
    own->proposal = (cs_proposal){own->stance.ballot, own->stance.ballot, own->stance.completed};
    for (int member = 0; member < self->terms.size; member++) {
        own->marks[member] &= (uint8_t)~CS_SURVIVES;
        if (own->marks[member] & CS_CALLS) {
            own->marks[member] |= CS_SURVIVES;
            uint64_t theirs = stance_of(self, member)->completed;
            own->proposal.completed =
                theirs < own->proposal.completed ? theirs : own->proposal.completed;
        }
    }
}

/* A ballot that has lasted this long has no voter that its leader misses. So the leader hears two
 * that cannot reach each other, and does without one of them. */
static void dismiss_one_that_is_cut_off(cs_consensus *self) {
    if (self->now - self->led_at <= 2 * self->terms.patience) {
        return;
    }
    for (int member = self->terms.size - 1; member >= 0; member--) {
        const cs_stance *theirs = &self->voters[member].stance;
        if (theirs->misses_a_voter && theirs->ballot == self->own->stance.ballot) {
            self->voters[member].is_dismissed = true;
            return;
        }
    }
}

static void lead(cs_consensus *self) {
    cs_stance *own = &self->own->stance;
    if (!own->calls || first_caller(self) != self->terms.rank) {
        return;
    }
    if (leads_a_live_ballot(self)) {
        dismiss_one_that_is_cut_off(self);
    }
    if (!leads_a_live_ballot(self)) {
        if (!may_begin_ballot(self)) {
            return;
        }
        begin_ballot(self);
    }
    while (own->vote != CS_VOTE_FORMING && all_have(self, own->vote)) {
        if (own->vote == CS_VOTE_ACCEPTED) {
            decide(self);
            return;
        }
        if (own->vote == CS_VOTE_FORMED) {
            propose_callers(self);
            accept(self);
        } else if (may_have_been_decided(self)) {
            self->own->proposal.ballot = own->ballot;
            accept(self);
        } else {
            own->vote = CS_VOTE_FORMING;
        }
        tell_all(self, false);
    }
}

/* ---- The other voters ------------------------------------------------------------------------ */

static void follow(cs_consensus *self, int leader, const cs_report *report) {
    cs_stance *own = &self->own->stance;
    const cs_stance *theirs = &report->stance;
    uint8_t mark = report->marks[self->terms.rank];
    bool promises = theirs->ballot > own->ballot && mark & CS_VOTES && first_caller(self) == leader;
    if (promises) {
        own->ballot = theirs->ballot;
        own->vote = CS_VOTE_PROMISED;
        own->misses_a_voter = false;
        copy_marks(self, report, CS_VOTES | CS_CALLS);
    }
    if (theirs->ballot != own->ballot) {
        return;
    }
    cs_vote before = own->vote;
    if (theirs->vote == CS_VOTE_ACCEPTED) {
        accept(self);
    } else if (theirs->vote != CS_VOTE_PROMISED && own->vote == CS_VOTE_PROMISED) {
        own->vote = !(mark & CS_CALLS) ? CS_VOTE_FORMED
                    : own->calls       ? CS_VOTE_FORMING
                                       : CS_VOTE_UNFORMED;
    }
    if (own->calls && (promises || (own->vote != before && own->vote != CS_VOTE_FORMING))) {
        tell_leader(self);
    }
}

static void restart_patience(cs_consensus *self) {
    self->waits_until =
        fmax(self->called_at + self->terms.timeout, self->now + self->terms.patience);
    for (int member = 0; member < self->terms.size; member++) {
        self->voters[member].heard_at = self->now;
        self->voters[member].is_dismissed = false;
    }
}

static void learn(cs_consensus *self, int from, const cs_report *report) {
    cs_voter *voter = &self->voters[from];
    /* It may have been this rank that was cut off, so all that are silent get another chance. */
    if (!voter->gone && cs_consensus_misses(self, from)) {
        restart_patience(self);
    }
    voter->stance = report->stance;
    voter->heard_at = self->now;
    self->highest = report->stance.ballot > self->highest ? report->stance.ballot : self->highest;
    if (report->proposal.ballot > self->own->proposal.ballot ||
        report->stance.vote == CS_VOTE_DECIDED) {
        self->own->proposal = report->proposal;
        copy_marks(self, report, CS_SURVIVES);
    }
    for (int member = 0; member < self->terms.size; member++) {
        if (report->marks[member] & CS_ENDED) {
            cs_consensus_lose(self, member, true);
        }
    }
}

void cs_consensus_hear(cs_consensus *self, double now, int from, const cs_report *report) {
    bool answers = !self->own->stance.calls && report->stance.calls;
    self->now = now;
    if (self->outcome != CS_DECIDED) {
        learn(self, from, report);
        if (report->stance.vote == CS_VOTE_DECIDED) {
            decide(self);
            return;
        }
        if (leader_of(self, report->stance.ballot) == from && report->stance.calls) {
            follow(self, from, report);
        }
        lead(self);
    }
    if (answers) {
        self->terms.send(self->terms.context, from, false);
    }
}

/* ---- The caller ------------------------------------------------------------------------------ */

void cs_consensus_call(cs_consensus *self, double now, uint64_t completed, bool allows_minority) {
    if (self->outcome == CS_DECIDED) {
        return;
    }
    self->outcome = CS_UNDECIDED;
    self->own->stance.calls = true;
    self->own->stance.completed = completed;
    self->own->stance.allows_minority = allows_minority;
    self->now = self->called_at = self->beat_at = self->quorum_at = now;
    self->led_at = now - 2 * self->terms.beat;
    restart_patience(self);
    tell_all(self, false);
    lead(self);
}

void cs_consensus_withdraw(cs_consensus *self, cs_outcome outcome) {
    cs_stance *own = &self->own->stance;
    if (own->calls) {
        own->calls = own->misses_a_voter = false;
        own->vote = own->vote < CS_VOTE_ACCEPTED ? CS_VOTE_UNFORMED : own->vote;
        self->outcome = outcome;
        tell_all(self, false);
    }
}

void cs_consensus_tick(cs_consensus *self, double now) {
    const cs_consensus_terms *terms = &self->terms;
    cs_stance *own = &self->own->stance;
    self->now = now;
    if (!own->calls) {
        return;
    }
    if (own->allows_minority || is_quorum(self, is_heard)) {
        self->quorum_at = now;
    }
    if (now - self->quorum_at > BEATS_WITHOUT_QUORUM * terms->beat) {
        cs_consensus_withdraw(self, CS_NO_QUORUM);
    } else if (now - self->called_at > 2 * terms->timeout + PATIENCES_TO_DECIDE * terms->patience) {
        cs_consensus_withdraw(self, CS_OUT_OF_TIME);
    } else if (now - self->beat_at >= terms->beat) {
        self->beat_at = now;
        own->misses_a_voter = false;
        for (int member = 0; member < terms->size; member++) {
            own->misses_a_voter |= self->own->marks[member] & CS_VOTES && !is_heard(self, member);
        }
        tell_all(self, true);
    }
    lead(self);
}

void cs_consensus_lose(cs_consensus *self, int member, bool ended) {
    self->voters[member].gone = true;
    self->own->marks[member] |= ended ? CS_ENDED : 0;
}

uint64_t cs_consensus_to_form(const cs_consensus *self) {
    const cs_stance *own = &self->own->stance;
    return own->calls && own->vote == CS_VOTE_FORMING ? own->ballot : 0;
}

void cs_consensus_formed(cs_consensus *self, uint64_t ballot, bool succeeded) {
    if (cs_consensus_to_form(self) != ballot) {
        return;
    }
    self->own->stance.vote = succeeded ? CS_VOTE_FORMED : CS_VOTE_UNFORMED;
    if (leader_of(self, ballot) != self->terms.rank) {
        tell_leader(self);
    }
    lead(self);
}
