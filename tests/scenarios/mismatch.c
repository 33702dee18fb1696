/* Ranks that make different calls. Each case fails a group of its own, and the world goes on. All
 * need two ranks or more. */
#include "tests/scenarios/scenario.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct difference {
    trial odd; /* one rank's call */
    const char *odd_text;
    trial usual;
    const char *usual_text;
} difference;

#define FLOATS(n) .dtype = COLLSHIM_FLOAT32, .count = (n)

static const difference differences[] = {
    {{.operation = COLLSHIM_OP_ALL_GATHER_INTO_TENSOR, .dtype = COLLSHIM_INT64, .count = 2},
     "all_gather_into_tensor\\(int64, 2\\)",
     {FLOATS(6145)},
     "all_reduce\\(float32, 6145, sum\\)"},
    {{FLOATS(100)}, "all_reduce\\(float32, 100,", {FLOATS(200)}, "all_reduce\\(float32, 200,"},
    {{FLOATS(0)}, "all_reduce\\(float32, 0,", {FLOATS(4)}, "all_reduce\\(float32, 4,"},
    {{FLOATS(500000)}, "[^)]*500000", {FLOATS(1)}, "all_reduce\\(float32, 1,"},
    {{FLOATS(500000)}, "[^)]*500000", {FLOATS(500001)}, "[^)]*500001"},
    {{.dtype = COLLSHIM_INT32, .count = 4}, "all_reduce\\(int32", {FLOATS(4)}, "[^)]*float32"},
    {{FLOATS(4), .redop = COLLSHIM_MAX}, "[^)]*max", {FLOATS(4)}, "[^)]*sum"},
    {{FLOATS(4), .operation = COLLSHIM_OP_BROADCAST, .root = 0},
     "broadcast[^)]*root.0",
     {FLOATS(4), .operation = COLLSHIM_OP_BROADCAST, .root = 1},
     "broadcast[^)]*root.1"},
    {{FLOATS(90000), .operation = COLLSHIM_OP_REDUCE, .root = 1},
     "reduce[^)]*root.1",
     {FLOATS(90000), .operation = COLLSHIM_OP_REDUCE, .root = 0},
     "reduce[^)]*root.0"},
    {{.operation = COLLSHIM_OP_BARRIER}, "barrier", {FLOATS(0)}, "all_reduce"},
    {{FLOATS(3), .operation = COLLSHIM_OP_GATHER},
     "gather\\(float32, 3",
     {FLOATS(4), .operation = COLLSHIM_OP_GATHER},
     "gather\\(float32, 4"},
    {{FLOATS(3), .operation = COLLSHIM_OP_ALL_TO_ALL_SINGLE},
     "all_to_all_single\\(float32[^)]*3",
     {FLOATS(4), .operation = COLLSHIM_OP_ALL_TO_ALL_SINGLE},
     "all_to_all_single\\(float32[^)]*4"},
    {{FLOATS(3), .operation = COLLSHIM_OP_SCATTER},
     "scatter\\(float32, 3",
     {FLOATS(4), .operation = COLLSHIM_OP_SCATTER},
     "scatter\\(float32, 4"},
};

/* A pattern for "RANKS called CALL", with the ranks written compactly. */
static void ranks_called(char *pattern, size_t room, int first, int last, const char *call) {
    if (first == last) {
        snprintf(pattern, room, "rank %d called %s", first, call);
    } else {
        snprintf(pattern, room, "ranks %d%s%d called %s", first,
                 last > first + 1 ? "-" : "(-|, ?| and )", last, call);
    }
}

static void finish_case(const member *self, collshim_group *group) {
    check_stays_failed(group, COLLSHIM_ERROR_MISMATCH);
    collshim_group_destroy(group);
    check_usable(self->world);
}

static double check_difference(const member *self, const difference *calls, bool odd_is_first,
                               completion how) {
    int odd = odd_is_first ? 0 : self->size - 1;
    trial call = self->rank == odd ? calls->odd : calls->usual;
    call.completion = how;
    collshim_group *group = doomed_copy(self);
    double start = seconds_now();
    collshim_status status = trial_try(group, &call);
    double lasted = seconds_now() - start;
    check_duration(start, 0, 1);

    char pattern[200];
    CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, "#2 differs between ranks");
    ranks_called(pattern, sizeof pattern, odd, odd, calls->odd_text);
    CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, pattern);
    ranks_called(pattern, sizeof pattern, odd_is_first, self->size - 2 + odd_is_first,
                 calls->usual_text);
    CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, pattern);
    finish_case(self, group);
    return lasted;
}

/* different-calls[:CASES] */
static void different_calls(member *self) {
    double slowest = 0;
    for (long i = 0; i < scenario_argument(self, 0, LENGTH(differences)); i++) {
        completion how = (completion)((i / 2 + self->rank) % COMPLETIONS);
        double lasted = check_difference(self, &differences[i], i % 2 == 0, how);
        slowest = lasted > slowest ? lasted : slowest;
    }
    dprintf(STDOUT_FILENO, "rank %d had each report within %.3f s\n", self->rank, slowest);
}

/* ---- Differences that leave the totals equal ------------------------------------------------- */

typedef struct lists {
    int32_t *x;
    int32_t *y;
    size_t *even;
    size_t *counts; /* 2 for each rank; but the last rank has 3 and 1 for the first two */
    collshim_tensor *tensors;
} lists;

static collshim_status call_with_lists(collshim_group *group, const lists *l, int kind) {
    int rank = collshim_group_rank(group);
    collshim_tensor mine = collshim_dense(l->x, l->counts[rank]);
    collshim_dtype dtype = COLLSHIM_INT32;
    switch (kind) {
    case 0:
        return collshim_all_gather(group, &mine, l->tensors, dtype, NULL);
    case 1:
        return collshim_reduce_scatter(group, l->tensors, &mine, dtype, COLLSHIM_SUM, 0, NULL);
    case 2:
        return collshim_broadcast_coalesced(group, l->tensors, 2, dtype, 0, NULL);
    case 3:
        return collshim_all_to_all_single(group, l->x, l->counts, l->y,
                                          rank == 1 && l->counts[1] == 1 ? l->counts : l->even,
                                          dtype, NULL);
    default:
        mine.count = 1;
        return collshim_all_reduce_coalesced(group, &mine, &mine, 1, dtype, COLLSHIM_PREMUL_SUM,
                                             (double)l->counts[0], NULL);
    }
}

static void different_lists(member *self) {
    static const char *const patterns[] = {"all_gather\\(.*3, ?1", "reduce_scatter\\(.*3, ?1",
                                           "broadcast", "all_to_all.*3", "all_reduce.*3"};
    size_t size = (size_t)self->size;
    lists l = {allocate(2 * size, sizeof *l.x), allocate(2 * size, sizeof *l.y),
               allocate(size, sizeof *l.even), allocate(size, sizeof *l.counts),
               allocate(size, sizeof *l.tensors)};
    for (size_t i = 0, offset = 0; i < size; offset += l.counts[i++]) {
        l.even[i] = 2;
        l.counts[i] = self->rank == self->size - 1 && i < 2 ? 3 - 2 * i : 2;
        l.tensors[i] = collshim_dense(l.y + offset, l.counts[i]);
    }
    for (int kind = 0; kind < (int)LENGTH(patterns); kind++) {
        collshim_group *group = doomed_copy(self);
        CHECK_ERROR(call_with_lists(group, &l, kind), COLLSHIM_ERROR_MISMATCH, patterns[kind]);
        finish_case(self, group);
    }
    free(l.x), free(l.y), free(l.even), free(l.counts), free(l.tensors);
}

static void different_buffer_sizes(member *self) {
    void *buffer = NULL;
    collshim_group *group = doomed_copy(self);
    CHECK_ERROR(collshim_buffer_create(group, self->rank == 1 ? 5000 : 9000, &buffer),
                COLLSHIM_ERROR_MISMATCH, "9000.*5000");
    CHECK(!buffer);
    finish_case(self, group);
}

/* ---- Point to point -------------------------------------------------------------------------- */

static void check_message(const member *self, size_t sent, size_t room, collshim_dtype dtype) {
    collshim_group *group = doomed_copy(self);
    size_t total = sent + room;
    int32_t *x = allocate(total, sizeof *x);
    collshim_status status = COLLSHIM_OK;
    if (self->rank == 0) {
        memset(x, 1, total * sizeof *x);
        status = collshim_send(group, x, sent, COLLSHIM_INT32, self->size - 1, 0, NULL);
    } else if (self->rank == self->size - 1) {
        /* An `info` excuses a message that is shorter, and no other. */
        collshim_message_info info = {.struct_size = sizeof info};
        status = collshim_recv(group, x, room, dtype, 0, 0, sent < room ? NULL : &info, NULL);
        CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, "rank 0");
    }
    status = status == COLLSHIM_OK ? collshim_barrier(group, NULL) : status;
    CHECK_ERROR(status, COLLSHIM_ERROR_MISMATCH, "int32");
    finish_case(self, group);
    for (size_t i = room; i < total && self->rank != 0; i++) {
        CHECK_THAT(x[i] == 0, "element %zu was written, in a buffer of %zu", i, room);
    }
    free(x);
}

static void different_messages(member *self) {
    check_message(self, 5, 4, COLLSHIM_INT32);
    check_message(self, 300000, 4, COLLSHIM_INT32);
    check_message(self, 300001, 300000, COLLSHIM_INT32);
    check_message(self, 4, 5, COLLSHIM_INT32);
    check_message(self, 4, 4, COLLSHIM_FLOAT32);
}

/* ---- Flight records -------------------------------------------------------------------------- */

/* Fails the world at its 301st call, after one message. */
static void late_mismatch(member *self) {
    trial_check(self->world, &(trial){FLOATS(1), .operation = COLLSHIM_OP_SEND});
    for (int i = 0; i < 300; i++) {
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    CHECK_ERROR(trial_try(self->world, &(trial){FLOATS(self->rank == 0 ? 100 : 200)}),
                COLLSHIM_ERROR_MISMATCH, "#301");
    collshim_group_destroy(self->world);
    self->world = NULL;
}

const scenario mismatch_scenarios[] = {
    {"different-calls", different_calls},
    {"different-lists", different_lists},
    {"different-buffer-sizes", different_buffer_sizes},
    {"different-messages", different_messages},
    {"late-mismatch", late_mismatch},
    {NULL, NULL},
};
