/* One call, made on generated inputs and checked against the reference. Every byte around and
 * between its tensors, and every input, must come out unchanged. */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include "tests/trial/view.h"

typedef enum overlap {
    OVERLAP_NONE,
    OVERLAP_IN_PLACE, /* as the header names it; for all_to_all, the same addresses */
    OVERLAP_RECV_LATER,
    OVERLAP_RECV_EARLIER,
    OVERLAPS
} overlap;

typedef enum completion {
    COMPLETION_BLOCK,
    COMPLETION_WAIT,
    COMPLETION_POLL,
    COMPLETION_CALLBACK,
    COMPLETIONS
} completion;

/* A field left zero gives the plainest call. COLLSHIM_OP_SEND and COLLSHIM_OP_RECV both pass a
 * message to the next rank around a ring. */
typedef struct trial {
    /* The same on all ranks. */
    uint64_t seed;
    collshim_operation operation;
    collshim_dtype dtype;
    collshim_redop redop;
    size_t count;         /* per rank */
    size_t extra_tensors; /* where the operation has a coalesced form */
    int root;
    bool uneven;  /* where the operation allows that */
    bool inexact; /* floats whose sum depends on the order */

    /* Each rank's own choice. */
    bool staged; /* its dense tensors come from a device, and go there */
    layout send_layout;
    layout recv_layout;
    overlap overlap;
    completion completion;
    void *memory; /* holds the tensors if they fit; NULL for the heap */
    size_t memory_bytes;
} trial;

/* Set it where calls do not progress by themselves, so that a callback is never just waited for. */
extern bool trial_must_poll;

/* Seconds after which polling, or watching for a callback, turns into a wait. Only a wait gives a
 * message a deadline, so set it where a peer may be stopped. */
extern double trial_longest_poll;

typedef struct trial_run trial_run;

trial_run *trial_start(collshim_group *group, const trial *call);

/* Returns the call's status. A wrong result ends the process. `digest`, if given, is mixed with
 * the bits of the result. */
collshim_status trial_finish(trial_run *run, uint64_t *digest);

static inline collshim_status trial_try(collshim_group *group, const trial *call) {
    return trial_finish(trial_start(group, call), NULL);
}

/* An error ends the process too. */
void trial_check(collshim_group *group, const trial *call);

/* Moves to the next type and reduction that have a meaning together, unless these do. */
void trial_make_meaningful(trial *call);

/* Draws the fields that are each rank's own choice, apart from the memory. */
void trial_vary_locally(trial *call, int rank);

#endif
