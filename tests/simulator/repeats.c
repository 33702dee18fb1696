/* The library's search for elements that are held twice, against a list of every byte. */
#include "lib/api/tensors.h"
#include "tests/simulator/simulator.h"
#include "tests/trial/random.h"

#include <stdlib.h>

enum { MOST_DIMS = 4, MOST_LENGTH = 5, MOST_TENSORS = 4, ELEMENT = 2 };
enum {
    MOST_BYTES = MOST_TENSORS * MOST_LENGTH * MOST_LENGTH * MOST_LENGTH * MOST_LENGTH * ELEMENT
};

typedef struct layout_drawn {
    int64_t shape[MOST_DIMS];
    int64_t strides[MOST_DIMS];
} layout_drawn;

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool holds_a_byte_twice(const collshim_tensor *tensors, size_t count) {
    int64_t bytes[MOST_BYTES];
    size_t listed = 0;
    for (const collshim_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t elements = 1;
        for (int dim = 0; dim < tensor->dims; dim++) {
            elements *= tensor->shape[dim];
        }
        for (int64_t i = 0; i < elements * ELEMENT; i++) {
            int64_t address = (int64_t)(uintptr_t)tensor->data + i % ELEMENT, rest = i / ELEMENT;
            for (int dim = 0; dim < tensor->dims; rest /= tensor->shape[dim++]) {
                address += rest % tensor->shape[dim] * tensor->strides[dim] * ELEMENT;
            }
            bytes[listed++] = address;
        }
    }
    qsort(bytes, listed, sizeof *bytes, ascending);
    for (size_t i = 1; i < listed; i++) {
        if (bytes[i] == bytes[i - 1]) {
            return true;
        }
    }
    return false;
}

/* Strides are small multiples of the `scales`, which the tensors of a list share. No element is
 * touched, so the addresses are made up. */
static collshim_tensor draw(uint64_t *state, const int64_t scales[MOST_DIMS], layout_drawn *drawn) {
    int dims = 1 + (int)random_below(state, MOST_DIMS);
    int64_t address = (INT64_C(1) << 40) + !random_below(state, 8);
    size_t most_step = 1 + random_below(state, 7);
    for (int dim = 0; dim < MOST_DIMS; dim++) {
        int64_t step = random_below(state, 50) ? 1 + (int64_t)random_below(state, most_step) : 0;
        drawn->shape[dim] =
            random_below(state, 50) ? 1 + (int64_t)random_below(state, MOST_LENGTH) : 0;
        drawn->strides[dim] = (random_below(state, 4) ? step : -step) * scales[dim];
        address += (int64_t)random_below(state, 4) * scales[dim] * ELEMENT;
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return collshim_strided((void *)(uintptr_t)address, dims, drawn->shape, drawn->strides);
}

static bool found_to_overlap(const collshim_tensor *tensors, size_t count) {
    cs_arena arena;
    cs_arena_init(&arena);
    cs_side side;
    bool meet;
    CHECK_OK(
        cs_tensors_view(&(cs_operand){"list", tensors, count, 1, true}, ELEMENT, &arena, &side));
    CHECK_OK(cs_tensors_check_outputs(&side.view, &meet));
    cs_arena_free(&arena);
    return meet;
}

/* repeats-are-found[:LISTS] */
static void repeats_are_found(member *self) {
    static const int64_t choices[] = {1, 1, 2, 3, 5, 8, 24, 25, 120, 1000, 100003, 100004};
    long refused = 0, verdicts[2] = {0}, lists = scenario_argument(self, 0, 20000);
    for (long seed = 0; seed < lists; seed++) {
        uint64_t state = random_mix((uint64_t)seed, (uint64_t)self->rank);
        int64_t scales[MOST_DIMS];
        for (int dim = 0; dim < MOST_DIMS; dim++) {
            scales[dim] = choices[random_below(&state, LENGTH(choices))];
        }
        layout_drawn layouts[MOST_TENSORS];
        collshim_tensor tensors[MOST_TENSORS];
        size_t count = 2 + random_below(&state, MOST_TENSORS - 1);
        for (size_t i = 0; i < count;) {
            tensors[i] = draw(&state, scales, &layouts[i]);
            bool repeats = holds_a_byte_twice(&tensors[i], 1);
            CHECK_THAT(collshim_check_tensors(&tensors[i], 1, COLLSHIM_INT16, true) ==
                           (repeats ? COLLSHIM_ERROR_ARGUMENT : COLLSHIM_OK),
                       "tensor %zu of list %ld is misjudged", i, seed);
            refused += repeats;
            i += !repeats;
        }
        bool meet = holds_a_byte_twice(tensors, count);
        CHECK_THAT(found_to_overlap(tensors, count) == meet, "list %ld is misjudged", seed);
        verdicts[meet]++;
    }
    CHECK(refused > lists / 10 && verdicts[false] > lists / 10 && verdicts[true] > lists / 10);
}

const scenario repeat_scenarios[] = {{"repeats-are-found", repeats_are_found}, {NULL, NULL}};
