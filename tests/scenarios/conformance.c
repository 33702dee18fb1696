/* Every operation against the reference: the whole capability table, and the other axes. */
#include "tests/scenarios/scenario.h"
#include "tests/support/reference.h"
#include "tests/trial/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPERATIONS = COLLSHIM_OP_RECV + 1 };

static bool mock_lacks(const member *self, collshim_operation operation) {
    return operation >= COLLSHIM_OP_SEND && info_of(self->world).backend == COLLSHIM_BACKEND_MOCK;
}

static void check_entry(const member *self, trial call) {
    collshim_capability entry = {.struct_size = sizeof entry};
    CHECK_OK(collshim_query_capability(info_of(self->world).backend, call.operation, call.dtype,
                                       call.redop, &entry));
    bool meaningful =
        !collshim_operation_reduces(call.operation) || reference_reduces(call.dtype, call.redop);
    CHECK_THAT(meaningful == (entry.support != COLLSHIM_SUPPORT_NONE) && *entry.detail,
               "the table says `%s` of %s, %s, %s", entry.detail,
               collshim_operation_name(call.operation), collshim_dtype_name(call.dtype),
               collshim_redop_name(call.redop));
    if (!meaningful) {
        call.count = 3;
        CHECK_ERROR(trial_try(self->world, &call), COLLSHIM_ERROR_UNSUPPORTED, NULL);
        CHECK_THAT(strstr(collshim_last_error(), entry.detail), "`%s` lacks the reason, `%s`",
                   collshim_last_error(), entry.detail);
        return;
    }
    /* Backends treat short messages apart; 67 elements fill a vector and leave a tail. */
    const size_t counts[] = {2, 67, 70 * (size_t)KIB / reference_size(call.dtype) + 3};
    for (size_t i = 0; i < LENGTH(counts); i++) {
        call.count = counts[i];
        trial_check(self->world, &call);
    }
}

static void table(member *self) {
    trial call = {0};
    for (call.operation = 0; call.operation < (int)OPERATIONS; call.operation++) {
        unsigned redops = collshim_operation_reduces(call.operation) ? REDOPS : 1;
        for (call.dtype = 0; call.dtype < (int)DTYPES && !mock_lacks(self, call.operation);
             call.dtype++) {
            for (call.redop = 0; call.redop < redops; call.redop++) {
                call.root = (int)(++call.seed % (uint64_t)self->size);
                check_entry(self, call);
            }
        }
    }
}

/* ---- All pairs of values of the other axes --------------------------------------------------- */

/* For a prime p, let axis j of row (a, b) have the value (a + j * b) mod p. The p * p rows then
 * hold every pair of values of every two axes. */
enum { PRIME = 17 };

typedef struct row {
    unsigned number;
    unsigned axis;
    uint64_t seed;
} row;

static unsigned next_axis(row *from, unsigned values) {
    unsigned axis = from->axis++;
    unsigned shift = (unsigned)(random_mix(from->seed, axis) % PRIME);
    CHECK(axis < PRIME && values <= PRIME);
    return (from->number / PRIME + axis * (from->number % PRIME) + shift) % PRIME % values;
}

/* One element below, at or above a size where some backend changes its ways. */
static size_t choose_count(row *from, size_t element, size_t ranks) {
    static const size_t limits[] = {
        0, 48, 1000, 8 * (size_t)KIB, 60 * (size_t)KIB, 128 * (size_t)KIB};
    const char *setting = getenv("COLLSHIM_CHUNK");
    size_t chunk = setting ? strtoul(setting, NULL, 10) : 0;
    size_t kind = next_axis(from, PRIME);
    size_t bytes = kind == PRIME - 1 ? 3 * (size_t)MIB / ranks : limits[kind % LENGTH(limits)];
    if (chunk) {
        bytes = chunk * (kind < 12 ? kind : ranks * (kind - 11));
    }
    /* The limit may be one on each rank's part, or on the whole buffer. */
    size_t count = bytes / element / (next_axis(from, 2) && kind < PRIME - 1 ? ranks : 1);
    count += next_axis(from, 3);
    return count > 0 ? count - 1 : 0;
}

static trial choose_trial(const member *self, row from, void *shared, size_t shared_bytes) {
    trial call = {.seed = random_mix(from.seed, from.number), .memory_bytes = shared_bytes};
    call.operation = next_axis(&from, OPERATIONS);
    call.dtype = next_axis(&from, DTYPES);
    call.redop = next_axis(&from, REDOPS);
    trial_make_meaningful(&call);
    call.count = choose_count(&from, reference_size(call.dtype), (size_t)self->size);
    call.root = (int)next_axis(&from, PRIME) % self->size;
    call.uneven = next_axis(&from, 2);
    call.inexact = next_axis(&from, 3) == 0;
    call.extra_tensors = (size_t[]){0, 0, 1, 4}[next_axis(&from, 4)];

    /* On each of these axes, values past the last leave the choice to each rank. */
    trial_vary_locally(&call, self->rank);
    unsigned value = next_axis(&from, LAYOUTS + 3);
    call.send_layout = value <= LAYOUTS ? value % LAYOUTS : call.send_layout;
    value = next_axis(&from, LAYOUTS + 3);
    call.recv_layout = value <= LAYOUTS ? value % LAYOUTS : call.recv_layout;
    value = next_axis(&from, OVERLAPS + 1);
    call.overlap = value < OVERLAPS ? value : call.overlap;
    value = next_axis(&from, COMPLETIONS + 1);
    call.completion = value < COMPLETIONS ? value : call.completion;
    value = next_axis(&from, 4);
    call.memory = value == 0 || (value == 1 && self->rank % 2) ? shared : NULL;
    return call;
}

static void check_with_same_bits(collshim_group *group, const trial *call) {
    if (call->operation != COLLSHIM_OP_ALL_REDUCE) {
        trial_check(group, call);
        return;
    }
    uint64_t digest = 0;
    CHECK_OK(trial_finish(trial_start(group, call), &digest));
    check_same_on_all_ranks(group, digest);
}

/* A forced algorithm may not serve every type. The plan and the call must then refuse alike. */
static bool refused_as_planned(collshim_group *group, const trial *call) {
    collshim_plan_phase phase;
    if (!getenv("COLLSHIM_ALGORITHM") || call->operation >= COLLSHIM_OP_SEND ||
        plan_of(group, call, 0, &phase) == COLLSHIM_OK) {
        return false;
    }
    CHECK(strstr(collshim_last_error(), "forces native, but MPI's own collective"));
    CHECK_ERROR(trial_try(group, call), COLLSHIM_ERROR_UNSUPPORTED, "forces native, but MPI's own");
    return true;
}

/* pairwise[:SEED] */
static void pairwise(member *self) {
    size_t bytes = 8 * (size_t)MIB;
    void *shared = NULL;
    CHECK_OK(collshim_buffer_create(self->world, bytes, &shared));
    row from = {.seed = (uint64_t)scenario_argument(self, 0, self->size)};
    for (; from.number < PRIME * PRIME; from.number++) {
        trial call = choose_trial(self, from, shared, bytes);
        if (!mock_lacks(self, call.operation) && !refused_as_planned(self->world, &call)) {
            check_with_same_bits(self->world, &call);
        }
    }
    CHECK_OK(collshim_buffer_destroy(shared));
}

/* ---- Combinations that the fast paths need, which pairs would meet too rarely ---------------- */

static void check_dense_calls(member *self, trial call, size_t bytes) {
    static const collshim_dtype dtypes[] = {COLLSHIM_FLOAT32, COLLSHIM_BFLOAT16, COLLSHIM_INT64};
    for (call.operation = 0; call.operation < COLLSHIM_OP_BARRIER; call.operation++) {
        for (call.overlap = 0; call.overlap <= OVERLAP_IN_PLACE; call.overlap++) {
            uint64_t state = ++call.seed + bytes;
            call.dtype = dtypes[random_below(&state, LENGTH(dtypes))];
            call.redop = random_below(&state, 2) ? COLLSHIM_SUM : COLLSHIM_AVG;
            call.root = (int)random_below(&state, (size_t)self->size);
            call.uneven = random_below(&state, 2);
            call.staged = (random_below(&state, 3) + (size_t)self->rank) % 3 == 0;
            call.count = bytes / reference_size(call.dtype) + 1;
            trial_make_meaningful(&call);
            if (!refused_as_planned(self->world, &call)) {
                trial_check(self->world, &call);
            }
        }
    }
}

/* dense[:BYTES]: plain blocking calls of every size up to that, per rank */
static void dense(member *self) {
    size_t largest = (size_t)scenario_argument(self, 0, 5 * MIB / self->size);
    for (size_t bytes = largest; bytes > 0; bytes /= 5) {
        check_dense_calls(self, (trial){0}, bytes);
    }
}

/* each-collective:BYTES,DTYPE: one call of each, with that many bytes per rank */
static void each_collective(member *self) {
    trial call = {.dtype = scenario_argument(self, 1, COLLSHIM_FLOAT32), .root = self->size - 1};
    call.count = (size_t)scenario_argument(self, 0, 0) / reference_size(call.dtype);
    for (call.operation = 0; call.operation <= COLLSHIM_OP_BARRIER; call.operation++) {
        trial_check(self->world, &call);
    }
}

/* For a job where all_reduce is forced to an algorithm that it cannot run. */
static void refused_all_reduce(member *self) {
    for (size_t count = 0; count < 2000000; count = count * 1000 + 1) {
        CHECK_ERROR(trial_try(self->world, &(trial){.dtype = COLLSHIM_BFLOAT16, .count = count}),
                    COLLSHIM_ERROR_UNSUPPORTED, "^all_reduce: COLLSHIM_ALGORITHM forces");
    }
    dprintf(STDOUT_FILENO, "%s\n", collshim_last_error());
    trial_check(self->world, &(trial){.operation = COLLSHIM_OP_BROADCAST, .count = 9});
}

static void shared_buffers(member *self) {
    size_t bytes = 6 * (size_t)MIB + 1;
    char *shared = NULL;
    collshim_group *group = copy_of(self->world);
    CHECK_OK(collshim_buffer_create(self->world, bytes, (void **)&shared));
    CHECK((uintptr_t)shared % (uintptr_t)sysconf(_SC_PAGESIZE) == 0);
    CHECK(shared[0] == 0 && memcmp(shared, shared + 1, bytes - 1) == 0);

    /* Each rank uses a different part of its buffer. */
    size_t skipped = 4160 * (size_t)self->rank;
    trial call = {.dtype = COLLSHIM_FLOAT32, .count = 100000};
    call.memory = shared + skipped;
    call.memory_bytes = bytes - skipped;
    for (size_t size = 2 * (size_t)MIB / (size_t)self->size; size > 0; size /= 20) {
        check_dense_calls(self, call, size);
    }
    trial_check(group, &call); /* to another group it is ordinary memory */
    CHECK_OK(collshim_group_destroy(self->world));
    self->world = group;
    trial_check(group, &call);
    CHECK_OK(collshim_buffer_destroy(shared));
}

/* Sums whose last bits depend on the order. The digest that it prints must be the same in every
 * job of the same shape. */
static void same_bits(member *self) {
    static const collshim_redop redops[] = {COLLSHIM_SUM, COLLSHIM_AVG, COLLSHIM_PREMUL_SUM};
    static const collshim_operation operations[] = {COLLSHIM_OP_ALL_REDUCE, COLLSHIM_OP_REDUCE,
                                                    COLLSHIM_OP_REDUCE_SCATTER_TENSOR};
    uint64_t total = 0;
    trial call = {.inexact = true};
    for (call.dtype = COLLSHIM_FLOAT16; call.dtype <= COLLSHIM_COMPLEX128; call.dtype++) {
        for (unsigned i = 0; i < 27; i++) {
            call.count = (size_t[]){3, 300, 40000}[i % 3];
            call.redop = redops[i / 3 % 3];
            call.operation = operations[i / 9];
            call.seed++;
            trial varied = call;
            trial_vary_locally(&varied, self->rank);
            uint64_t digests[2] = {0};
            CHECK_OK(trial_finish(trial_start(self->world, &call), &digests[0]));
            CHECK_OK(trial_finish(trial_start(self->world, &varied), &digests[1]));
            CHECK_THAT(digests[0] == digests[1], "the layout changed the bits of case %u in %s", i,
                       collshim_dtype_name(call.dtype));
            if (call.operation == COLLSHIM_OP_ALL_REDUCE) {
                check_same_on_all_ranks(self->world, digests[0]);
            }
            total = random_mix(total, digests[0]);
        }
    }
    dprintf(STDOUT_FILENO, "rank %d has digest %016" PRIx64 "\n", self->rank, total);
}

const scenario conformance_scenarios[] = {
    {"table", table},
    {"pairwise", pairwise},
    {"dense", dense},
    {"shared-buffers", shared_buffers},
    {"same-bits", same_bits},
    {"each-collective", each_collective},
    {"refused-all-reduce", refused_all_reduce},
    {NULL, NULL},
};
