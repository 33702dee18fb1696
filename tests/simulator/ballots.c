#include "tests/simulator/ballots.h"

#include "lib/control/consensus.h"
#include "tests/trial/check.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATIENCE = 3, TIMEOUT = 6, BRIEF = PATIENCE + 2, MOST_BEATS = 300 };
enum { LINK_ROOM = 256, MOST_GROUPS = 64, UNTIL_DONE = INT_MAX };

typedef struct message {
    long order;
    bool repeats;
    bool is_goodbye;
    _Alignas(cs_report) char report[sizeof(cs_report) + MOST_VOTERS];
} message;

typedef struct link {
    message queue[LINK_ROOM];
    int first, end;
    int cut_until;
    bool is_broken;
} link;

typedef struct voter {
    cs_consensus *consensus;
    int rank;
    int clock; /* stands still while it is stopped */
    int stopped_until;
    bool has_called, has_returned, is_dead, is_overruled;
    uint64_t greeted[MOST_GROUPS]; /* the ballots for which it has begun to form a group */
    bool formed[MOST_GROUPS];
    int groups;
} voter;

static struct {
    const setup *given;
    voter voters[MOST_VOTERS];
    link links[MOST_VOTERS][MOST_VOTERS]; /* from, to */
    int beat;
    long sent;
    cs_proposal decision;
    unsigned survivors;
    unsigned sound; /* ranks that no fault has touched, or parted from the larger side */
} run;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it names a variable
#define EACH(one) for (voter *one = run.voters; one < run.voters + run.given->size; one++)
#define REQUIRE(condition) ((condition) ? (void)0 : give_account(#condition))

static void give_account(const char *broken) {
    const setup *given = run.given;
    for (const fault *each = given->faults; each < given->faults + given->fault_count; each++) {
        fprintf(stderr, "fault of kind %d on ranks %#x before step %d\n", each->kind, each->ranks,
                each->before_step);
    }
    CHECK_THAT(false, "%s, with %d ranks, %d on a node, late %#x", broken, given->size,
               given->per_node, given->late);
}

static unsigned bit(const voter *one) {
    return 1U << one->rank;
}

static bool runs(const voter *one) {
    return !one->is_dead && one->stopped_until <= run.beat;
}

static bool share_a_node(const voter *one, const voter *other) {
    return one->rank / run.given->per_node == other->rank / run.given->per_node;
}

static link *between(const voter *from, const voter *to) {
    return &run.links[from->rank][to->rank];
}

static bool reaches(const voter *from, const voter *to) {
    return runs(to) && between(from, to)->cut_until <= run.beat && !between(from, to)->is_broken;
}

static uint64_t completed_by(int rank) {
    return 10 + (uint64_t)rank * 3 % 5;
}

/* ---- What the consensus asks of its host ----------------------------------------------------- */

static message *post(const voter *from, int member, bool repeats) {
    link *way = &run.links[from->rank][member];
    REQUIRE(way->end - way->first < LINK_ROOM);
    message *sent = &way->queue[way->end++ % LINK_ROOM];
    *sent = (message){.order = run.sent++, .repeats = repeats};
    memcpy(sent->report, from->consensus->own, cs_report_bytes(run.given->size));
    return sent;
}

static void send_report(void *from, int member, bool repeats) {
    const link *way = between(from, &run.voters[member]);
    if (!repeats || way->end - way->first < 2) {
        post(from, member, repeats);
    }
}

static void overrule(void *by, int member) {
    run.voters[member].is_overruled |= share_a_node(by, &run.voters[member]);
}

/* What it has not yet got through is lost, as from a full ring or an open connection. */
static void end_process(voter *one, bool in_good_order) {
    EACH (other) {
        bool arrives = reaches(one, other) && (in_good_order || share_a_node(one, other));
        between(one, other)->end = arrives ? between(one, other)->end : between(one, other)->first;
    }
    one->is_dead = true;
}

static void note_deaths(const voter *one) {
    EACH (other) {
        const link *way = between(other, one);
        if (way->is_broken || (other->is_dead && reaches(other, one) && way->first == way->end)) {
            cs_consensus_lose(one->consensus, other->rank,
                              share_a_node(one, other) && !one->is_overruled);
        }
    }
}

static int place_of_group(const voter *one, uint64_t ballot) {
    int place = one->groups - 1;
    while (place >= 0 && one->greeted[place] != ballot) {
        place--;
    }
    return place;
}

static void judge_decision(const voter *one) {
    const cs_report *own = one->consensus->own;
    unsigned survivors = 0;
    uint64_t completed = UINT64_MAX;
    EACH (member) {
        if (own->marks[member->rank] & CS_SURVIVES) {
            int place = place_of_group(member, own->proposal.formed_in);
            REQUIRE(place >= 0 && member->formed[place]);
            survivors |= bit(member);
            completed =
                completed_by(member->rank) < completed ? completed_by(member->rank) : completed;
        }
    }
    REQUIRE(own->proposal.completed == completed);
    REQUIRE(!run.survivors ||
            (run.survivors == survivors && run.decision.formed_in == own->proposal.formed_in));
    run.survivors = survivors;
    run.decision = own->proposal;
}

/* A caller that returns destroys the old group and exits at once, which hides its decision best. */
static void follow_up(voter *one) {
    uint64_t ballot = cs_consensus_to_form(one->consensus);
    if (ballot && place_of_group(one, ballot) < 0) {
        REQUIRE(one->groups < MOST_GROUPS);
        one->greeted[one->groups++] = ballot;
    }
    if (one->consensus->outcome == CS_DECIDED) {
        judge_decision(one);
    }
    if (one->has_called && one->consensus->outcome != CS_UNDECIDED) {
        one->has_returned = true;
        EACH (other) {
            if (other != one) {
                post(one, other->rank, true)->is_goodbye = true;
            }
        }
        end_process(one, true);
    }
}

/* ---- Steps. Each returns the ranks that took part, or 0 if it has nothing to do. ------------- */

static unsigned call(void) {
    EACH (one) {
        if (runs(one) && !one->has_called && !(run.given->late & bit(one))) {
            one->has_called = true;
            note_deaths(one);
            cs_consensus_call(one->consensus, one->clock, completed_by(one->rank), false);
            follow_up(one);
            return bit(one);
        }
    }
    return 0;
}

static const message *oldest(voter **from, voter **to) {
    const message *found = NULL;
    EACH (one) {
        EACH (other) {
            const link *way = between(one, other);
            const message *head = &way->queue[way->first % LINK_ROOM];
            if (way->first != way->end && (!found || head->order < found->order) &&
                reaches(one, other)) {
                found = head;
                *from = one;
                *to = other;
            }
        }
    }
    return found;
}

/* Reports that only repeat are part of their beat. */
static unsigned deliver(void) {
    voter *from;
    voter *to;
    for (const message *next; (next = oldest(&from, &to));) {
        between(from, to)->first++;
        cs_consensus_hear(to->consensus, to->clock, from->rank, (const cs_report *)next->report);
        if (next->is_goodbye) {
            cs_consensus_lose(to->consensus, from->rank, true);
        }
        follow_up(to);
        if (!next->repeats) {
            return bit(from) | bit(to);
        }
    }
    return 0;
}

static unsigned form(void) {
    EACH (one) {
        uint64_t ballot = runs(one) ? cs_consensus_to_form(one->consensus) : 0;
        bool all_came = true;
        bool some_are_gone = false;
        EACH (member) {
            if (ballot && one->consensus->own->marks[member->rank] & CS_CALLS) {
                all_came &= place_of_group(member, ballot) >= 0 && reaches(member, one);
                some_are_gone |= one->consensus->voters[member->rank].gone;
            }
        }
        if (ballot && (all_came || some_are_gone)) {
            one->formed[place_of_group(one, ballot)] = all_came;
            cs_consensus_formed(one->consensus, ballot, all_came);
            follow_up(one);
            return bit(one);
        }
    }
    return 0;
}

static bool has_callers(bool that_run) {
    bool any = false;
    EACH (one) {
        any |= (that_run ? runs(one) : !one->is_dead) && !(run.given->late & bit(one));
    }
    return any;
}

static unsigned tick(void) {
    REQUIRE(++run.beat < MOST_BEATS);
    bool wakes_all = !has_callers(true);
    EACH (one) {
        one->stopped_until = wakes_all ? 0 : one->stopped_until;
        if (runs(one)) {
            note_deaths(one);
            cs_consensus_tick(one->consensus, ++one->clock);
            follow_up(one);
        }
    }
    return (1U << run.given->size) - 1;
}

/* ---- Faults ---------------------------------------------------------------------------------- */

static void cut(const fault *chosen) {
    EACH (one) {
        EACH (other) {
            unsigned inside = chosen->ranks & (bit(one) | bit(other));
            if (one != other &&
                __builtin_popcount(inside) == (chosen->kind == CUT_OF_A_PAIR ? 2 : 1)) {
                link *way = between(one, other);
                int until = chosen->kind == BRIEF_CUT ? run.beat + BRIEF : UNTIL_DONE;
                way->cut_until = until > way->cut_until ? until : way->cut_until;
                way->is_broken |= chosen->kind == BREAKING_CUT;
            }
        }
    }
    bool is_larger = 2 * __builtin_popcount(chosen->ranks) > run.given->size;
    run.sound &= is_larger && chosen->kind != CUT_OF_A_PAIR ? chosen->ranks : ~chosen->ranks;
}

static void strike(const fault *chosen) {
    if (chosen->kind >= LASTING_CUT) {
        cut(chosen);
        return;
    }
    voter *victim = &run.voters[__builtin_ctz(chosen->ranks)];
    run.sound &= ~chosen->ranks;
    if (chosen->kind == DEATH) {
        end_process(victim, victim->has_returned);
    } else {
        victim->stopped_until = chosen->kind == BRIEF_STOP ? run.beat + BRIEF : UNTIL_DONE;
    }
}

static void judge_end(void) {
    const setup *given = run.given;
    bool all_is_known = given->per_node == given->size;
    for (int i = 0; i < given->fault_count; i++) {
        all_is_known &= given->faults[i].kind == DEATH;
    }
    if (all_is_known || 2 * __builtin_popcount(run.sound) > given->size) {
        EACH (one) {
            if (run.sound & ~given->late & bit(one)) {
                REQUIRE(one->consensus->outcome == CS_DECIDED && run.survivors & bit(one));
            }
        }
    }
    REQUIRE(!(run.survivors & given->late));
}

static void set_up(const setup *given, history *seen) {
    run.given = given;
    run.beat = seen->steps = 0;
    run.survivors = 0;
    run.sound = (1U << given->size) - 1;
    for (int rank = 0; rank < given->size; rank++) {
        voter *one = &run.voters[rank];
        *one = (voter){.rank = rank};
        one->consensus = cs_consensus_new((cs_consensus_terms){
            rank, given->size, 1, PATIENCE, TIMEOUT, one, send_report, overrule});
        CHECK(one->consensus);
        for (link *way = run.links[rank]; way < run.links[rank] + given->size; way++) {
            way->first = way->end = way->cut_until = 0;
            way->is_broken = false;
        }
    }
}

void run_ballots(const setup *given, history *seen) {
    set_up(given, seen);
    while (has_callers(false)) {
        for (int i = 0; i < given->fault_count; i++) {
            if (given->faults[i].before_step == seen->steps) {
                strike(&given->faults[i]);
            }
        }
        unsigned actors = call();
        actors = actors ? actors : deliver();
        actors = actors ? actors : form();
        REQUIRE(seen->steps < MOST_STEPS);
        seen->actors[seen->steps++] = actors ? actors : tick();
    }
    judge_end();
    EACH (one) {
        free(one->consensus);
    }
}
