/* The inside of a trial.
 *
 * Every operation is modelled as blocks: block (t, source, destination) of tensor t holds values
 * that any rank can generate. An operation's form says which blocks make up each side. */
#ifndef TESTS_RUN_H
#define TESTS_RUN_H

#include "tests/trial/trial.h"

#include <stdatomic.h>

typedef enum side_kind {
    SIDE_NONE,
    SIDE_ONE,  /* one block */
    SIDE_LIST, /* a block per rank, each in its own tensor */
    SIDE_FLAT  /* a block per rank, in one tensor */
} side_kind;

typedef struct form {
    side_kind send;
    side_kind recv;
    bool from_root;
    bool to_root;
    bool coalesces;
    bool may_be_uneven;
} form;

typedef struct side {
    side_kind kind; /* SIDE_NONE if this rank has no use for it */
    size_t length;
    view *views;
} side;

typedef struct device device;

struct trial_run {
    trial call;
    const form *form;
    collshim_group *group;
    int rank;
    int size;
    bool mock;
    bool two_levels;
    size_t tensors;
    side send;
    side recv;
    size_t bytes;
    char *arena;
    char *expected; /* what the arena should hold */
    device *device; /* of a staged call */
    collshim_status status;
    collshim_request *request;
    collshim_request *send_request; /* of a ring */
    atomic_int callbacks;
};

/* Values repeat after a prime number of elements, which keeps the reference quick. Its work grows
 * with the square of the ranks, so large groups get the short period. */
enum { LONG_PERIOD = 509, SHORT_PERIOD = 13 };

static inline size_t period_of(const trial_run *run) {
    return run->size > 16 ? SHORT_PERIOD : LONG_PERIOD;
}

/* values.c */
size_t block_count(const trial_run *run, size_t tensor, int source, int destination);
/* Both write at most one period. */
void block_values(const trial_run *run, size_t tensor, int source, int destination, char *out);
void block_reduced(const trial_run *run, size_t tensor, char *out);
double trial_factor(const trial *call);
/* Whether the contract allows this element of a result in place of the reference's. */
bool close_enough(const trial_run *run, const char *actual, const char *expected);

/* device.c */
/* Also sets the thread's staging. */
device *device_attach(trial_run *run);
void device_detach(device *self);

/* issue.c */
collshim_status issue_call(trial_run *run);
collshim_status await_call(trial_run *run);

#endif
