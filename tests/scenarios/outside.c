/* Calls whose data the caller moves by other means, and that collshim only compares. All need two
 * ranks or more. */
#include "tests/scenarios/scenario.h"

#include <stdio.h>

static bool counts_down(void *polls) {
    return --*(int *)polls <= 0;
}

static bool never_ends(void *unused) {
    (void)unused;
    return false;
}

static collshim_status check_as(collshim_group *group, const char *routine,
                                collshim_outside_call call) {
    call.struct_size = sizeof call;
    collshim_stand_in_for(routine);
    collshim_status status = collshim_check_call(group, &call);
    collshim_stand_in_for(NULL);
    return status;
}

static collshim_status barrier(collshim_group *group) {
    return check_as(
        group, "Barrier",
        (collshim_outside_call){.count = SIZE_MAX, .root = -1, .waits_as = COLLSHIM_OP_BARRIER});
}

static collshim_status broadcast(collshim_group *group, int root, bool ends) {
    int polls = 1000;
    collshim_status status =
        check_as(group, "Bcast",
                 (collshim_outside_call){.dtype = COLLSHIM_UINT8,
                                         .count = 8,
                                         .root = root,
                                         .test = ends ? counts_down : never_ends,
                                         .context = &polls});
    CHECK(status != COLLSHIM_OK || polls == 0);
    return status;
}

static collshim_group *copy(const member *self, bool eager) {
    collshim_group *group = copy_of(self->world);
    CHECK_OK(eager ? collshim_group_make_eager(group) : collshim_barrier(group, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    return group;
}

/* The others only start once rank 0 has finished, which a wait would prevent. */
static void outside_calls(member *self) {
    for (int eager = 0; eager < 2; eager++) {
        collshim_group *group = copy(self, eager);
        if (self->rank != 0) {
            CHECK_OK(collshim_barrier(self->world, NULL));
        }
        for (int call = 0; call < 20; call++) {
            CHECK_OK(broadcast(group, 1, true));
        }
        if (self->rank == 0) {
            CHECK_OK(collshim_barrier(self->world, NULL));
        }
        CHECK_OK(check_as(group, "Reduce",
                          (collshim_outside_call){.root = 1, .waits_as = COLLSHIM_OP_GATHER}));
        CHECK_OK(check_as(group, "Scan",
                          (collshim_outside_call){.root = -1, .waits_as = COLLSHIM_OP_BROADCAST}));
        CHECK_OK(barrier(group));
        CHECK_ERROR(check_as(group, NULL, (collshim_outside_call){.root = -1}),
                    COLLSHIM_ERROR_ARGUMENT, "needs a `test`");
        CHECK_ERROR(broadcast(group, self->size, true), COLLSHIM_ERROR_ARGUMENT, "the root is");
        check_usable(group);
        CHECK_OK(collshim_group_destroy(group));
    }
}

/* The last rank's third call has another root. Whether or not that call ends, it is the one named.
 */
static void outside_mismatches(member *self) {
    bool is_odd = self->rank == self->size - 1;
    char pattern[100];
    snprintf(pattern, sizeof pattern,
             "#4 differs between ranks: .*rank %d called Bcast\\(8 bytes, root 1\\)",
             self->size - 1);
    for (int turn = 0; turn < 6; turn++) {
        collshim_group *group = copy(self, turn % 2);
        bool ends = turn < 2 || (turn < 4 && !is_odd);
        collshim_status status = COLLSHIM_OK;
        for (int call = 0; call < 6 && status == COLLSHIM_OK; call++) {
            status = broadcast(group, call == 2 && is_odd, ends || call != 2);
        }
        CHECK_ERROR(status == COLLSHIM_OK ? barrier(group) : status, COLLSHIM_ERROR_MISMATCH,
                    pattern);
        collshim_group_destroy(group);
    }
}

/* Only the last rank waits in the call that differs, and the others make no later one. */
static void outside_mismatch_at_the_end(member *self) {
    bool is_odd = self->rank == self->size - 1;
    for (int eager = 0; eager < 2; eager++) {
        collshim_group *group = copy(self, eager);
        if (is_odd) {
            CHECK_OK(collshim_barrier(self->world, NULL));
            CHECK_ERROR(broadcast(group, 1, false), COLLSHIM_ERROR_MISMATCH, "#2 differs");
        } else {
            CHECK_OK(broadcast(group, 0, true));
            CHECK_OK(collshim_barrier(self->world, NULL));
        }
        catch_up_with(self, self->size - 1);
        if (is_odd) {
            CHECK_OK(collshim_group_destroy(group));
        } else {
            CHECK_ERROR(collshim_group_destroy(group), COLLSHIM_ERROR_MISMATCH, "#2 differs");
        }
    }
}

static uint64_t signature_of(collshim_group *group) {
    uint64_t signature = 0;
    CHECK_OK(collshim_group_signature(group, &signature));
    return signature;
}

/* Every rank's last call has a root of its own. */
static void signatures(member *self) {
    for (int eager = 0; eager < 2; eager++) {
        collshim_group *group = copy(self, eager);
        CHECK_ERROR(collshim_group_signature(group, NULL), COLLSHIM_ERROR_ARGUMENT, "is NULL");
        CHECK_OK(broadcast(group, 0, true));
        check_same_on_all_ranks(self->world, signature_of(group));
        int polls = 1; /* any wait could find the mismatch */
        CHECK_OK(check_as(
            group, "Bcast",
            (collshim_outside_call){.root = self->rank, .test = counts_down, .context = &polls}));
        uint64_t first = signature_of(group);
        CHECK_OK(collshim_broadcast(self->world, &first, sizeof first, COLLSHIM_UINT8, 0, NULL));
        CHECK((signature_of(group) == first) == (self->rank == 0));
        collshim_group_destroy(group);
    }
}

const scenario outside_scenarios[] = {{"outside-calls", outside_calls},
                                      {"outside-mismatches", outside_mismatches},
                                      {"outside-mismatch-at-the-end", outside_mismatch_at_the_end},
                                      {"signatures", signatures},
                                      {NULL, NULL}};
