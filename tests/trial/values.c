/* The inputs of a trial. Unless it is inexact, floats are chosen so that their reduction is exact
 * in the accumulator in any order, and so has one right result. */
#include "tests/support/reference.h"
#include "tests/trial/check.h"
#include "tests/trial/random.h"
#include "tests/trial/run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint64_t block_seed(const trial_run *run, size_t tensor, int source, int destination) {
    uint64_t seed = random_mix(random_mix(run->call.seed, tensor), (uint64_t)source);
    return random_mix(seed, run->form->send == SIDE_ONE ? 0 : (uint64_t)destination);
}

size_t block_count(const trial_run *run, size_t tensor, int source, int destination) {
    size_t count = run->call.count;
    if (tensor == 0 && !(run->call.uneven && run->form->may_be_uneven)) {
        return count;
    }
    /* To one rank an uneven all-to-all may look even. */
    bool touches_root = source == run->call.root || destination == run->call.root;
    if (tensor == 0 && run->form->send == run->form->recv && run->call.seed % 2 && touches_root) {
        return count;
    }
    bool by_source = tensor == 0 && run->form->recv != SIDE_ONE;
    uint64_t state = ~block_seed(run, tensor, by_source ? source : 0, tensor ? 0 : destination);
    switch (random_below(&state, 5)) {
    case 0:
        return 0;
    case 1:
        return random_below(&state, 4);
    default:
        return count / 2 + random_below(&state, count + 1);
    }
}

double trial_factor(const trial *call) {
    switch (reference_kind_of(call->dtype)) {
    case KIND_SIGNED:
        return -3;
    case KIND_UNSIGNED:
        return 3;
    default:
        return -1.5;
    }
}

static bool is_half(collshim_dtype dtype) {
    return dtype == COLLSHIM_FLOAT16 || dtype == COLLSHIM_BFLOAT16;
}

static bool reduces_floats(const trial *call) {
    reference_kind kind = reference_kind_of(call->dtype);
    return collshim_operation_reduces(call->operation) &&
           (kind == KIND_REAL || kind == KIND_COMPLEX);
}

static bool adds(collshim_redop redop) {
    return redop == COLLSHIM_SUM || redop == COLLSHIM_AVG || redop == COLLSHIM_PREMUL_SUM;
}

/* Large enough that a 16-bit sum needs rounding, and small enough that it cannot overflow. */
static double largest_term(const trial_run *run) {
    return run->call.dtype == COLLSHIM_FLOAT16 && run->size <= 16 ? 2048 : 256;
}

static double draw_number(const trial_run *run, uint64_t *state, bool imaginary) {
    size_t ranks = (size_t)run->size;
    double sign = random_below(state, 2) ? 1 : -1;
    if (run->call.redop == COLLSHIM_PRODUCT) {
        double rare[] = {imaginary ? 1 : 2, imaginary ? 0 : 0.5};
        size_t choice = random_below(state, ranks + 2);
        return sign * (choice < 2 ? rare[choice] : !imaginary);
    }
    if (!adds(run->call.redop) && random_below(state, 4 * ranks) == 0) {
        return random_below(state, 2) ? NAN : sign * INFINITY;
    }
    double magnitude = largest_term(run) * (double)(random_next(state) >> 11) * 0x1p-53;
    return sign * (run->call.inexact ? magnitude : floor(magnitude));
}

static void draw_floats(const trial_run *run, uint64_t state, char *out, size_t count) {
    size_t numbers = reference_kind_of(run->call.dtype) == KIND_COMPLEX ? 2 : 1;
    for (size_t i = 0; i < count * numbers; i++) {
        reference_store(run->call.dtype, out, i, draw_number(run, &state, i % numbers == 1));
    }
}

/* Plain random bits would make nearly every AND zero and every OR all ones. */
static uint8_t draw_byte(const trial_run *run, uint64_t *state, size_t index) {
    bool common = random_below(state, (size_t)run->size + 1) != 0;
    uint8_t byte = (uint8_t)random_next(state);
    if (!collshim_operation_reduces(run->call.operation)) {
        return byte;
    }
    if (run->call.dtype == COLLSHIM_BOOL) {
        return common == index % 2 ? byte : 0;
    }
    switch (run->call.redop) {
    case COLLSHIM_BAND:
        return common ? UINT8_MAX : byte;
    case COLLSHIM_BOR:
        return common ? 0 : byte;
    case COLLSHIM_PRODUCT:
        return byte | common;
    default:
        return byte;
    }
}

static size_t pattern_count(const trial_run *run, size_t tensor, int source, int destination) {
    size_t count = block_count(run, tensor, source, destination);
    return count < period_of(run) ? count : period_of(run);
}

void block_values(const trial_run *run, size_t tensor, int source, int destination, char *out) {
    uint64_t state = block_seed(run, tensor, run->mock ? run->rank : source, destination);
    size_t count = pattern_count(run, tensor, source, destination);
    if (reduces_floats(&run->call)) {
        draw_floats(run, state, out, count);
        return;
    }
    for (size_t i = 0; i < count * reference_size(run->call.dtype); i++) {
        out[i] = (char)draw_byte(run, &state, i);
    }
}

void block_reduced(const trial_run *run, size_t tensor, char *out) {
    const trial *call = &run->call;
    size_t count = pattern_count(run, tensor, 0, run->rank);
    size_t bytes = count * reference_size(call->dtype);
    char *inputs = allocate((size_t)run->size * bytes, 1);
    const void **sources = allocate((size_t)run->size, sizeof *sources);
    for (int source = 0; source < run->size; source++) {
        char *input = inputs + (size_t)source * bytes;
        block_values(run, tensor, source, run->rank, input);
        sources[source] = input;
    }
    reference_reduce(call->dtype, call->redop, trial_factor(call), out, sources, run->size, count);
    free(sources);
    free(inputs);
}

static double tolerance(const trial_run *run) {
    const trial *call = &run->call;
    if (!adds(call->redop)) {
        return 0;
    }
    bool wide = call->dtype == COLLSHIM_FLOAT64 || call->dtype == COLLSHIM_COMPLEX128;
    double error = call->inexact ? run->size * (wide ? 0x1p-52 : 0x1p-23) : 0;
    if (is_half(call->dtype) && (call->inexact || run->two_levels)) {
        error += call->dtype == COLLSHIM_FLOAT16 ? 0x1p-10 : 0x1p-7;
    }
    double scale = call->redop == COLLSHIM_PREMUL_SUM ? fabs(trial_factor(call)) : 1;
    return error * scale * largest_term(run) * (call->redop == COLLSHIM_AVG ? 1 : run->size);
}

bool close_enough(const trial_run *run, const char *actual, const char *expected) {
    collshim_dtype dtype = run->call.dtype;
    if (!reduces_floats(&run->call)) {
        return memcmp(actual, expected, reference_size(dtype)) == 0;
    }
    for (size_t i = 0; i < (reference_kind_of(dtype) == KIND_COMPLEX ? 2U : 1U); i++) {
        double a = reference_load(dtype, actual, i);
        double b = reference_load(dtype, expected, i);
        if (!(a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= tolerance(run))) {
            return false;
        }
    }
    return true;
}
