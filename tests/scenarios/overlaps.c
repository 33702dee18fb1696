/* Outputs that overlap each other and the inputs. All of a rank's tensors lie at random in one
 * block, which must end as if the inputs were read first and the outputs then written in order. */
#include "tests/scenarios/scenario.h"
#include "tests/trial/random.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 8, COALESCED = 3 };

typedef struct form {
    collshim_operation operation;
    enum part { ONE, LIST, FLAT } send, recv;
    bool coalesces;
} form;

static const form forms[] = {{COLLSHIM_OP_ALL_GATHER, ONE, LIST, false},
                             {COLLSHIM_OP_GATHER, ONE, LIST, false},
                             {COLLSHIM_OP_ALL_TO_ALL, LIST, LIST, false},
                             {COLLSHIM_OP_SCATTER, LIST, ONE, false},
                             {COLLSHIM_OP_REDUCE_SCATTER, LIST, ONE, false},
                             {COLLSHIM_OP_ALL_REDUCE, ONE, ONE, true},
                             {COLLSHIM_OP_REDUCE, ONE, ONE, true},
                             {COLLSHIM_OP_BROADCAST, ONE, ONE, true},
                             {COLLSHIM_OP_ALL_GATHER_INTO_TENSOR, ONE, FLAT, true},
                             {COLLSHIM_OP_REDUCE_SCATTER_TENSOR, FLAT, ONE, true}};

typedef struct call {
    const form *form;
    uint64_t seed;
    int64_t count; /* from one rank to another, in one tensor */
    int size;
    int root;
    bool mock;
} call;

typedef struct slice {
    int64_t first;
    int64_t length;
    int64_t stride;
} slice;

static int64_t block_length(const call *c) {
    return 3 * c->count * c->size + 8;
}

static int tensors_in(const call *c, enum part kind) {
    return kind == LIST ? c->size : c->form->coalesces ? COALESCED : 1;
}

/* A rank draws from few places or from many, so that it has identical tensors or shifted ones. */
static slice slice_of(const call *c, int rank, bool output, int index) {
    uint64_t state = random_mix(c->seed, (uint64_t)rank);
    size_t places = random_below(&state, 2) ? 3 : 1000;
    bool in_place = !random_below(&state, 3) || c->form->operation == COLLSHIM_OP_BROADCAST;
    enum part kind = output ? c->form->recv : c->form->send;
    index = in_place && kind == ONE && !c->form->coalesces ? rank : index;
    state = random_mix(state, 2 * (uint64_t)index + (output && !in_place));
    state = random_mix(c->seed, random_below(&state, places));

    slice made = {.length = c->count * (kind == FLAT ? c->size : 1),
                  .stride = (int64_t[]){1, 1, 2, -1}[random_below(&state, 4)]};
    int64_t reach = made.length * labs(made.stride);
    size_t room = (size_t)(kind == FLAT ? block_length(c) - reach : c->count + 8);
    made.first = (int64_t)random_below(&state, room) + (made.stride < 0 ? reach : 0);
    return made;
}

static uint32_t initial(int rank, int64_t at) {
    return (uint32_t)at * 2654435761U + (uint32_t)rank * 40503U + 1;
}

/* Adds what `from` sends to `to` for one of the tensors. */
static void add_sent(const call *c, int from, int to, int tensor, uint32_t *values) {
    from = c->mock ? to : from;
    slice input = slice_of(c, from, false, c->form->send == LIST ? to : tensor);
    int64_t skipped = c->form->send == FLAT ? to * c->count : 0;
    for (int64_t i = 0; i < c->count; i++) {
        values[i] += initial(from, input.first + (skipped + i) * input.stride);
    }
}

static bool receives(const call *c, int rank) {
    collshim_operation operation = c->form->operation;
    bool root_alone = operation == COLLSHIM_OP_GATHER || operation == COLLSHIM_OP_REDUCE ||
                      (c->mock && operation == COLLSHIM_OP_SCATTER);
    return operation == COLLSHIM_OP_BROADCAST ? rank != c->root && !c->mock
                                              : !root_alone || rank == c->root;
}

static void write_outputs(const call *c, int rank, uint32_t *block) {
    const form *f = c->form;
    for (int index = 0; index < tensors_in(c, f->recv); index++) {
        slice output = slice_of(c, rank, true, index);
        uint32_t *values = allocate((size_t)output.length, sizeof *values);
        for (int from = 0; from < c->size; from++) {
            if (f->recv == FLAT || collshim_operation_reduces(f->operation) ||
                from == (f->recv == LIST ? index : c->root)) {
                add_sent(c, from, rank, f->coalesces ? index : 0,
                         values + (f->recv == FLAT ? from * c->count : 0));
            }
        }
        for (int64_t i = 0; i < output.length; i++) {
            block[output.first + i * output.stride] = values[i];
        }
        free(values);
    }
}

static collshim_status issue(const call *c, collshim_group *g, const collshim_tensor *send,
                             const collshim_tensor *recv, collshim_request **request) {
    const collshim_dtype type = COLLSHIM_UINT32;
    const collshim_redop sum = COLLSHIM_SUM;
    switch (c->form->operation) {
    case COLLSHIM_OP_ALL_GATHER:
        return collshim_all_gather(g, send, recv, type, request);
    case COLLSHIM_OP_GATHER:
        return collshim_gather(g, send, recv, type, c->root, request);
    case COLLSHIM_OP_ALL_TO_ALL:
        return collshim_all_to_all(g, send, recv, type, request);
    case COLLSHIM_OP_SCATTER:
        return collshim_scatter(g, send, recv, type, c->root, request);
    case COLLSHIM_OP_REDUCE_SCATTER:
        return collshim_reduce_scatter(g, send, recv, type, sum, 0, request);
    case COLLSHIM_OP_ALL_REDUCE:
        return collshim_all_reduce_coalesced(g, send, recv, COALESCED, type, sum, 0, request);
    case COLLSHIM_OP_REDUCE:
        return collshim_reduce_coalesced(g, send, recv, COALESCED, type, sum, 0, c->root, request);
    case COLLSHIM_OP_BROADCAST:
        return collshim_broadcast_coalesced(g, recv, COALESCED, type, c->root, request);
    case COLLSHIM_OP_ALL_GATHER_INTO_TENSOR:
        return collshim_all_gather_into_tensor_coalesced(g, send, recv, COALESCED, type, request);
    default:
        return collshim_reduce_scatter_tensor_coalesced(g, send, recv, COALESCED, type, sum, 0,
                                                        request);
    }
}

static void check_call(const member *self, const call *c) {
    size_t length = (size_t)block_length(c);
    uint32_t *block = allocate(2 * length, sizeof *block);
    uint32_t *expected = block + length;
    for (size_t at = 0; at < length; at++) {
        block[at] = expected[at] = initial(self->rank, (int64_t)at);
    }
    if (receives(c, self->rank)) {
        write_outputs(c, self->rank, expected);
    }
    slice slices[2][MOST_TENSORS];
    collshim_tensor tensors[2][MOST_TENSORS];
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < tensors_in(c, side ? c->form->recv : c->form->send); i++) {
            slice *s = &slices[side][i];
            *s = slice_of(c, self->rank, side, i);
            /* An empty tensor may point anywhere. */
            tensors[side][i] = collshim_strided(s->length ? (void *)(block + s->first) : (void *)3,
                                                1, &s->length, &s->stride);
        }
    }
    collshim_request *request = NULL;
    bool blocks = random_mix(~c->seed, (uint64_t)self->rank) % 2;
    CHECK_OK(issue(c, self->world, tensors[0], tensors[1], blocks ? NULL : &request));
    CHECK_OK(blocks ? COLLSHIM_OK : collshim_request_wait(request, 0));
    collshim_request_destroy(request);
    CHECK_THAT(memcmp(block, expected, length * sizeof *block) == 0,
               "wrong result of %s on %d elements, with seed %d",
               collshim_operation_name(c->form->operation), (int)c->count, (int)c->seed);
    free(block);
}

/* overlapping-outputs[:ROUNDS], for up to eight ranks. The first round is the large one. */
static void overlapping_outputs(member *self) {
    static const int64_t counts[] = {4, 0, 1, 7, 300, 9001};
    CHECK(self->size <= MOST_TENSORS);
    call c = {.size = self->size, .mock = info_of(self->world).backend == COLLSHIM_BACKEND_MOCK};
    for (int round = 0; round < scenario_argument(self, 0, 19); round++) {
        c.count = round ? counts[(size_t)round % LENGTH(counts)] : MIB / 4 + 1;
        c.root = round % self->size;
        for (c.form = forms; c.form < forms + LENGTH(forms); c.form++, c.seed++) {
            check_call(self, &c);
        }
    }
}

const scenario overlap_scenarios[] = {{"overlapping-outputs", overlapping_outputs}, {NULL, NULL}};
