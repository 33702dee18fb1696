/* How the members of a failed group decide who is left. It is single-decree Paxos, and a rank that
 * is wrongly taken for dead can only be left out: it never causes a second decision.
 *
 * The lowest caller that can be heard leads a ballot. All of the ballot's voters must promise, form
 * the new group, and accept it. The group exists before it is decided on, so nothing can fail
 * afterwards. A member that has not called shrink votes too, from its service thread.
 *
 * This file has no clock, lock or channel, so that a test can step through every fault. */
#ifndef CS_CONTROL_CONSENSUS_H
#define CS_CONTROL_CONSENSUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum cs_vote {
    CS_VOTE_PROMISED,
    CS_VOTE_FORMING,
    CS_VOTE_UNFORMED,
    CS_VOTE_FORMED,
    CS_VOTE_ACCEPTED,
    CS_VOTE_DECIDED
} cs_vote;

/* What a report says of each member. */
enum {
    CS_VOTES = 1,    /* in the ballot */
    CS_CALLS = 2,    /* and is to be in its group */
    CS_SURVIVES = 4, /* in the proposal */
    CS_ENDED = 8     /* for certain, and has accepted nothing that the report lacks */
};

typedef struct cs_proposal {
    uint64_t ballot;    /* the latest that has proposed it; 0 if there is none */
    uint64_t formed_in; /* the ballot that names its group */
    uint64_t completed; /* collectives, on all survivors */
} cs_proposal;

typedef struct cs_stance {
    uint64_t ballot; /* its leader is ballot % size */
    uint64_t completed;
    cs_vote vote;
    bool calls;
    bool allows_minority;
    bool misses_a_voter;
} cs_stance;

/* The only message: all that its sender knows, so a later one makes up for any before it. */
typedef struct cs_report {
    cs_stance stance;
    cs_proposal proposal; /* the latest that it has heard of */
    uint8_t marks[];      /* by rank */
} cs_report;

typedef struct cs_voter {
    cs_stance stance;
    double heard_at;
    bool gone;
    bool is_dismissed; /* from this rank's ballots */
} cs_voter;

typedef struct cs_consensus_terms {
    int rank;
    int size;
    double beat;     /* seconds between two reports of a caller */
    double patience; /* for a member that is silent */
    double timeout;  /* for one that answers, but has not called */
    void *context;
    /* Reports to one member keep their order. One that `repeats` may be dropped. */
    void (*send)(void *context, int member, bool repeats);
    /* This rank is about to accept without that member, which must no longer take this rank's death
     * to mean that it has not. */
    void (*overrule)(void *context, int member);
} cs_consensus_terms;

typedef enum cs_outcome { CS_UNDECIDED, CS_DECIDED, CS_NO_QUORUM, CS_OUT_OF_TIME } cs_outcome;

typedef struct cs_consensus {
    cs_consensus_terms terms;
    cs_report *own;
    cs_voter *voters; /* by rank */
    cs_outcome outcome;
    uint64_t highest; /* ballot */
    double now, called_at, beat_at, led_at, quorum_at;
    double waits_until; /* for members to call */
} cs_consensus;

static inline size_t cs_report_bytes(int size) {
    return offsetof(cs_report, marks) + (size_t)size;
}

/* One allocation, for free(). NULL if there is no memory. */
cs_consensus *cs_consensus_new(cs_consensus_terms terms);

/* A rank whose call has ended with no decision goes on voting, and may call again. */
void cs_consensus_call(cs_consensus *self, double now, uint64_t completed, bool allows_minority);
void cs_consensus_withdraw(cs_consensus *self, cs_outcome outcome);

void cs_consensus_hear(cs_consensus *self, double now, int from, const cs_report *report);
void cs_consensus_tick(cs_consensus *self, double now);

/* The member will not be heard again. See CS_ENDED for `ended`. */
void cs_consensus_lose(cs_consensus *self, int member, bool ended);

/* The ballot for which this rank is to form a group of those marked CS_CALLS, or 0. It keeps each
 * group that it has formed until the outcome, since any may be the one. */
uint64_t cs_consensus_to_form(const cs_consensus *self);
void cs_consensus_formed(cs_consensus *self, uint64_t ballot, bool succeeded);

/* Gone, or silent for too long. */
bool cs_consensus_misses(const cs_consensus *self, int member);

#endif
