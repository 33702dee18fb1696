/* Every kernel set that this CPU has must give the reference's bits, and so each other's.
 * A plain program, so that it also runs cross-compiled under qemu. */
#include "lib/kernels/kernels.h"
#include "lib/kernels/refill.h"
#include "tests/support/reference.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { MAX_SOURCES = 512, GUARD = 64, GUARD_BYTE = 0xa5, APART = -1, ALL_16_BITS = 65536 };

typedef enum filling { RANDOM_BITS, NEAR_ONE, EXTREMES, FILLINGS } filling;

typedef struct problem {
    collshim_dtype dtype;
    collshim_redop redop;
    cs_scaling scaling;
    int n;
    size_t count;
    const void *sources[MAX_SOURCES];
    bool odd_float_mode;
} problem;

static const cs_kernel_set *sets[3];
static size_t set_count, checks, failures;

static void expect(bool holds, const char *set, const problem *p, const char *complaint) {
    checks++;
    if (!holds && failures++ < 20) {
        printf("FAIL %s, dtype %d, redop %d, %d sources of %zu: %s\n", set, (int)p->dtype,
               (int)p->redop, p->n, p->count, complaint);
    }
}

static uint64_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 32;
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) {
        abort();
    }
    return memory;
}

/* How many real numbers `count` elements hold; none for integers. */
static size_t numbers_in(collshim_dtype dtype, size_t count) {
    const reference_kind kind = reference_kind_of(dtype);
    return kind == KIND_COMPLEX ? 2 * count : (kind == KIND_REAL ? count : 0);
}

static void fill(collshim_dtype dtype, filling how, unsigned char *buffer, size_t count) {
    static const unsigned char extreme_bytes[] = {0, 0, 1, 0x7f, 0x80, 0xff};
    static const double extremes[] = {0.0,     -0.0,     INFINITY, -INFINITY, NAN,
                                      -NAN,    1,        -1,       65504,     0x1p-24,
                                      0x1p127, -0x1p127, 0x1p-133, DBL_MAX,   DBL_MIN / 4};
    for (size_t i = 0; i < count * reference_size(dtype); i++) {
        buffer[i] = how == EXTREMES ? extreme_bytes[random_bits() % LENGTH(extreme_bytes)]
                                    : (unsigned char)random_bits();
    }
    for (size_t i = 0; how != RANDOM_BITS && i < numbers_in(dtype, count); i++) {
        const double near_one = (0.6 + (double)random_bits() * 0x1p-32) * (buffer[i] % 2 ? 1 : -1);
        const double extreme = extremes[random_bits() % LENGTH(extremes)];
        reference_store(dtype, buffer, i, how == NEAR_ONE ? near_one : extreme);
    }
}

static void enter_odd_float_mode(void) {
    fesetround(FE_UPWARD);
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    fenv_t mode;
    fegetenv(&mode);
    mode.__fpcr |= 1 << 24 | 1 << 26; /* flush to zero, and Arm's other float16 */
    fesetenv(&mode);
#endif
}

static bool rounds_upward(void) {
    volatile float one = 1, tiny = 0x1p-60F;
    return one + tiny > 1;
}

/* Runs one set at an odd address between guards, with the result in place of source `alias`.
 * At random it also refills the last of two sources, with the result or with the first source. */
static void check_set(const cs_kernel_set *set, const problem *p, int alias, const void *expected) {
    const size_t bytes = p->count * reference_size(p->dtype), total = GUARD + 1 + bytes + GUARD;
    unsigned char *memory = memset(allocate(total), GUARD_BYTE, total), *out = memory + GUARD + 1;
    const void *sources[MAX_SOURCES];
    memcpy(sources, p->sources, sizeof sources);
    if (alias != APART) {
        sources[alias] = memcpy(out, sources[alias], bytes);
    }
    unsigned char *slot = memcpy(allocate(bytes + 1), p->sources[p->n - 1], bytes);
    sources[p->n - 1] = alias == p->n - 1 ? out : slot;
    const uint64_t turn = p->n == 2 ? random_bits() % 3 : 0;
    const cs_refill refill = {slot, turn == 1 ? out : p->sources[0]};
    const void *refilled[] = {p->sources[p->n - 1], expected, p->sources[0]};
    if (p->odd_float_mode) {
        enter_odd_float_mode();
    }
    const cs_reduction reduction = {set->kernels[p->dtype][p->redop], p->scaling};
    if (turn) {
        cs_reduce_and_refill(set, &reduction, out, sources, reference_size(p->dtype), bytes,
                             refill);
    } else {
        cs_reduce(&reduction, out, sources, p->n, p->count);
    }
    expect(rounds_upward() == p->odd_float_mode, set->name, p, "the float mode was changed");
    fesetenv(FE_DFL_ENV);

    bool guarded = true;
    for (size_t i = 0; i < GUARD; i++) {
        guarded = guarded && memory[1 + i] == GUARD_BYTE && out[bytes + i] == GUARD_BYTE;
    }
    expect(guarded, set->name, p, "wrote outside its output");
    expect(memcmp(out, expected, bytes) == 0, set->name, p, "differs from the reference");
    expect(memcmp(slot, refilled[turn], bytes) == 0, set->name, p, "refilled wrongly");
    free(slot);
    free(memory);
}

/* `equivalent` is the problem as the reference is to see it. */
static void check_against(const problem *p, const problem *equivalent) {
    void *expected = allocate(p->count * reference_size(p->dtype) + 1);
    reference_reduce(p->dtype, p->redop, p->scaling.factor, expected, equivalent->sources,
                     equivalent->n, p->count);
    for (size_t i = 0; i < numbers_in(p->dtype, p->count); i++) {
        if (isnan(reference_load(p->dtype, expected, i))) {
            reference_store(p->dtype, expected, i, NAN);
        }
    }
    for (size_t s = 0; s < set_count; s++) {
        check_set(sets[s], p, APART, expected);
        check_set(sets[s], p, (int)(random_bits() % (unsigned)p->n), expected);
    }
    free(expected);
}

static cs_scaling scaling_for(const problem *p) {
    static const double whole[] = {3, -7, 0, 0x1p40 + 1}, real[] = {0.1, -3, 1, 0x1p-20};
    if (p->redop == COLLSHIM_PREMUL_SUM) {
        return (cs_scaling){(numbers_in(p->dtype, 1) ? real : whole)[random_bits() % 4], NULL, 1};
    }
    const double headroom = p->dtype == COLLSHIM_BFLOAT16 ? 1.0 / MAX_SOURCES : 1;
    return (cs_scaling){headroom, NULL, p->n * headroom};
}

/* Each source ends where its allocation does, so that a sanitizer sees a read past it. */
static void check_filled(problem *p, filling how) {
    const int n = p->n;
    unsigned char *memory[MAX_SOURCES];
    for (int i = 0; i < n; i++) {
        const size_t skew = 1 + (size_t)i % 7;
        memory[i] = allocate(skew + p->count * reference_size(p->dtype));
        fill(p->dtype, how, memory[i] + skew, p->count);
        p->sources[i] = memory[i] + skew;
    }
    p->scaling = scaling_for(p);
    p->odd_float_mode = random_bits() % 3 == 0;
    check_against(p, p);
    for (int i = 0; i < n; i++) {
        free(memory[i]);
    }
}

/* The lengths end on and beside the edges of pieces, vectors, blocks and strands. */
static void check_pair(collshim_dtype dtype, collshim_redop redop) {
    static const size_t counts[] = {0, 1, 2, 3, 4, 7, 8, 15, 16, 17, 33, 64, 127, 256, 607, 2203};
    static const int source_counts[] = {1, 2, 3, 4, 7};
    problem p = {.dtype = dtype, .redop = redop};
    const bool defined = reference_reduces(dtype, redop);
    for (size_t s = 0; s < set_count; s++) {
        expect((sets[s]->kernels[dtype][redop] != NULL) == defined, sets[s]->name, &p,
               "the table is wrong");
    }
    for (filling how = 0; defined && how < FILLINGS; how++) {
        for (size_t i = 0; i < LENGTH(counts) * LENGTH(source_counts); i++) {
            p.count = counts[i % LENGTH(counts)];
            p.n = source_counts[i / LENGTH(counts)];
            check_filled(&p, how);
        }
        p.count = 300 / reference_size(dtype);
        p.n = MAX_SOURCES;
        check_filled(&p, how);
    }
}

/* Every value through a kernel and back, then every tie between neighbours and both its sides. */
static void check_every_value(collshim_dtype dtype) {
    static uint16_t values[ALL_16_BITS + 1];
    static const double factors[] = {0.5, 0.5 + 0x1p-24, 0.5 - 0x1p-24, 0.25, 1.0 / 3, 0x1p-11};
    for (size_t i = 0; i < LENGTH(values); i++) {
        values[i] = (uint16_t)i;
    }
    problem p = {dtype, COLLSHIM_SUM, {1, NULL, 1}, 1, ALL_16_BITS, {values, values + 1}, false};
    check_against(&p, &p);
    p.n = 2;
    for (p.redop = COLLSHIM_PRODUCT; p.redop <= COLLSHIM_MAX; p.redop++) {
        check_against(&p, &p);
    }
    p.redop = COLLSHIM_PREMUL_SUM;
    for (size_t i = 0; i < 2 * LENGTH(factors); i++) {
        p.scaling.factor = factors[i / 2];
        p.odd_float_mode = i % 2;
        check_against(&p, &p);
    }
}

/* A source with a share of three counts as three sources. Small whole numbers keep sums exact. */
static void check_shares(collshim_dtype dtype, int n) {
    enum { COUNT = 301 };
    static const int shares[] = {3, 1, 2};
    uint16_t values[LENGTH(shares)][COUNT];
    problem p = {.dtype = dtype, .redop = COLLSHIM_AVG, .n = n, .count = COUNT};
    problem repeated = {.n = 0};
    for (int source = 0; source < n; source++) {
        for (size_t i = 0; i < COUNT; i++) {
            reference_store(dtype, values[source], i, (double)(random_bits() % 200));
        }
        p.sources[source] = values[source];
        for (int copy = 0; copy < shares[source]; copy++) {
            repeated.sources[repeated.n++] = values[source];
        }
    }
    p.scaling = (cs_scaling){0.125, shares, 0.125 * repeated.n};
    check_against(&p, &repeated);
}

static void find_sets(void) {
    static const char *const best_first[] = {"avx512", "avx2", "portable"};
    for (size_t i = 0; i < LENGTH(best_first); i++) {
        const cs_kernel_set *set = cs_kernels_find(best_first[i]);
        printf("%s: %s\n", best_first[i], set ? "tested" : "not on this CPU");
        if (set) {
            sets[set_count++] = set;
        }
    }
    const problem none = {.n = 0};
    expect(cs_kernels_find("portable"), "portable", &none, "is missing");
    expect(cs_kernels_find("auto") == sets[0], "auto", &none, "is not the best set");
    expect(!cs_kernels_find("sse9"), "sse9", &none, "was found");
}

int main(void) {
    find_sets();
    for (int pair = 0; pair < DTYPES * REDOPS; pair++) {
        check_pair((collshim_dtype)(pair / REDOPS), (collshim_redop)(pair % REDOPS));
    }
    for (collshim_dtype dtype = COLLSHIM_FLOAT16; dtype <= COLLSHIM_BFLOAT16; dtype++) {
        check_every_value(dtype);
        check_shares(dtype, 2);
        check_shares(dtype, 3);
    }
    printf("%zu checks, %zu failed\n", checks, failures);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
