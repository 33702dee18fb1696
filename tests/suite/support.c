/* The helpers that every other test trusts, against values worked out on paper. */
#include "tests/support/job.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>
#include <math.h>

static uint16_t half_bits(collshim_dtype dtype, double value) {
    uint16_t bits;
    reference_store(dtype, &bits, 0, value);
    return bits;
}

Test(reference, rounds_halves_to_nearest_even) {
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 1), 0x3c00);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 2049), 0x6800);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 2051), 0x6802);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 65519), 0x7bff);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, -65520), 0xfc00);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 0x1p-25), 0);
    cr_expect_eq(half_bits(COLLSHIM_FLOAT16, 0x1.1p-25), 1);
    cr_expect_eq(half_bits(COLLSHIM_BFLOAT16, 257), 0x4380);
    cr_expect_eq(half_bits(COLLSHIM_BFLOAT16, 259), 0x4382);
}

Test(reference, keeps_every_half_through_a_load_and_a_store) {
    for (collshim_dtype dtype = COLLSHIM_FLOAT16; dtype <= COLLSHIM_BFLOAT16; dtype++) {
        int changed = 0;
        for (int i = 0; i <= UINT16_MAX; i++) {
            uint16_t bits = (uint16_t)i;
            double value = reference_load(dtype, &bits, 0);
            changed += !isnan(value) && half_bits(dtype, value) != bits;
        }
        cr_expect_eq(changed, 0);
    }
}

static int8_t reduce_bytes(collshim_dtype dtype, collshim_redop redop, int8_t a, int8_t b) {
    int8_t out;
    reference_reduce(dtype, redop, -3, &out, (const void *[]){&a, &b}, 2, 1);
    return out;
}

Test(reference, wraps_and_truncates_integers) {
    cr_expect_eq(reduce_bytes(COLLSHIM_INT8, COLLSHIM_SUM, 100, 100), -56);
    cr_expect_eq(reduce_bytes(COLLSHIM_INT8, COLLSHIM_AVG, 100, 101), -27);
    cr_expect_eq(reduce_bytes(COLLSHIM_UINT8, COLLSHIM_AVG, 100, 101), 100);
    cr_expect_eq(reduce_bytes(COLLSHIM_INT8, COLLSHIM_MAX, -1, 1), 1);
    cr_expect_eq(reduce_bytes(COLLSHIM_UINT8, COLLSHIM_MAX, -1, 1), -1);
    cr_expect_eq(reduce_bytes(COLLSHIM_INT8, COLLSHIM_PREMUL_SUM, 2, 5), -21);
    cr_expect_eq(reduce_bytes(COLLSHIM_BOOL, COLLSHIM_SUM, 2, 5), 1);
    cr_expect_eq(reduce_bytes(COLLSHIM_BOOL, COLLSHIM_BAND, 2, 5), 1);
}

Test(reference, multiplies_complex_numbers) {
    float a[] = {1, 2};
    float b[] = {3, 4};
    reference_reduce(COLLSHIM_COMPLEX64, COLLSHIM_PRODUCT, 0, a, (const void *[]){a, b}, 2, 1);
    cr_expect(a[0] == -5 && a[1] == 10);
}

Test(job, reports_status_output_and_leftovers) {
    job_result job = job_run("echo one; echo; echo two >&2; setsid sleep 60 & exit 3");
    cr_expect_eq(job.status, 3);
    cr_expect_eq(job.leftovers, 1);
    job_expect_lines(&job, "^(one|two)$", 2);
}

Test(job, starts_more_ranks_than_cores) {
    job_result job = job_run("mpirun -n $(($(nproc) + 1)) sh -c 'echo up' | sort -u");
    job_expect_success(&job);
    job_expect_lines(&job, "^up$", 1);
}
