/* Runs a shrink's consensus one step at a time, on a clock and a network of its own. */
#ifndef TESTS_BALLOTS_H
#define TESTS_BALLOTS_H

#include <stdbool.h>

enum { MOST_VOTERS = 5, MOST_STEPS = 2000 };

/* What lasts ends only when the others are done. What is brief just outlasts their patience. */
typedef enum fault_kind {
    DEATH,
    LASTING_STOP,
    BRIEF_STOP,
    LASTING_CUT,
    BRIEF_CUT,
    BREAKING_CUT, /* both sides see their connections close */
    CUT_OF_A_PAIR,
    FAULT_KINDS
} fault_kind;

typedef struct fault {
    int before_step;
    fault_kind kind;
    unsigned ranks; /* a bit for each: the victim, one side of the cut, or the pair */
} fault;

typedef struct setup {
    int size;
    int per_node;
    unsigned late; /* ranks that never call */
    int fault_count;
    fault faults[2];
} setup;

/* A step is a call, a report that arrives, a group that forms, or a beat of the clock. */
typedef struct history {
    int steps;
    unsigned actors[MOST_STEPS]; /* the ranks that took part in each */
} history;

/* Ends the process unless all ranks finish, with one decision at most, and a sound majority is part
 * of it. */
void run_ballots(const setup *given, history *seen);

#endif
