/* A scenario is a function that every rank of a job runs, in a world of its own. The ranks may be
 * processes (tests/worker) or threads (tests/simulator). */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "tests/trial/check.h"
#include "tests/trial/trial.h"

enum { KIB = 1024, MIB = 1024 * KIB };

typedef struct member {
    collshim_group *world; /* a scenario that destroys it sets this to NULL */
    int rank;
    int size;
    const char *arguments; /* what follows the scenario's name: ":1000,7" */
    /* Stands in for collshim_init(). */
    collshim_status (*init)(struct member *self, collshim_config config, collshim_group **world);
} member;

typedef struct scenario {
    const char *name;
    void (*run)(member *self);
} scenario;

/* Each list ends with a NULL name. */
extern const scenario argument_scenarios[], backlog_scenarios[], blocking_scenarios[],
    cause_scenarios[], concurrency_scenarios[], conformance_scenarios[], deadline_scenarios[],
    departure_scenarios[], abort_scenarios[], eager_scenarios[], forming_scenarios[],
    lane_scenarios[], group_scenarios[], message_scenarios[], mismatch_scenarios[],
    program_scenarios[], request_scenarios[], result_scenarios[], outside_scenarios[],
    overlap_scenarios[], shrink_scenarios[], staging_scenarios[];

/* Runs each of `names`, and prints "rank R passed NAME" after it. `own_lists` ends with NULL, and
 * has the scenarios that only this program can run. */
void scenarios_run(member *self, char **names, const scenario *const *own_lists);

long scenario_argument(const member *self, int index, long otherwise);

/* Destroys the world and makes another, in which a wait lasts `timeout` seconds. */
void renew_world(member *self, double timeout);

/* A new group with the same ranks. */
collshim_group *copy_of(collshim_group *group);
/* A copy of the world that may be failed at once: no rank is still in an earlier call on it. */
collshim_group *doomed_copy(const member *self);
/* Returns once this rank has heard of every failure that `teller` has found. */
void catch_up_with(const member *self, int teller);
collshim_group_info info_of(const collshim_group *group);

/* Asks for a phase of the plan that `call` has in `group`, if it is even and of one tensor. */
collshim_status plan_of(const collshim_group *group, const trial *call, int index,
                        collshim_plan_phase *phase);

/* Makes a small call and one of several steps. */
void check_usable(collshim_group *group);

/* Every kind of call on `group` must return `status` and the calling thread's last error. */
void check_stays_failed(collshim_group *group, collshim_status status);

void check_same_on_all_ranks(collshim_group *group, uint64_t value);

double seconds_now(void);
void sleep_for(double seconds);

/* What began at `start` must have lasted from `least` to `most` seconds. A loaded machine gets ten
 * more, which is still far below the timeouts that a missed event would run into. */
void check_duration(double start, double least, double most);

#endif
