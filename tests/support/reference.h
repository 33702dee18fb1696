/* What each reduction must give: plain scalar C that shares nothing with the library. */
#ifndef TESTS_REFERENCE_H
#define TESTS_REFERENCE_H

#include <collshim.h>

enum { DTYPES = COLLSHIM_FLOAT8_E5M2 + 1, REDOPS = COLLSHIM_PREMUL_SUM + 1, LARGEST_ELEMENT = 16 };

typedef enum reference_kind {
    KIND_BOOL,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_REAL,
    KIND_COMPLEX,
    KIND_OPAQUE /* float8 */
} reference_kind;

reference_kind reference_kind_of(collshim_dtype dtype);
size_t reference_size(collshim_dtype dtype);

/* Whether the pair has a meaning. */
bool reference_reduces(collshim_dtype dtype, collshim_redop redop);

/* Number `index` of a real or complex buffer, in which a complex element counts as two numbers.
 * A store rounds to nearest, ties to even. No pointer needs any alignment. */
double reference_load(collshim_dtype dtype, const void *buffer, size_t index);
void reference_store(collshim_dtype dtype, void *buffer, size_t index, double value);

/* Combines `n` sources from first to last; `out` may be one of them. 16-bit floats accumulate in
 * float32 and round once. AVG divides the sum by `n`; PREMUL_SUM alone reads `factor`. */
void reference_reduce(collshim_dtype dtype, collshim_redop redop, double factor, void *out,
                      const void *const *sources, int n, size_t count);

/* The first element whose bits differ, or `count`. Any NaN equals any other. */
size_t reference_first_difference(collshim_dtype dtype, const void *a, const void *b, size_t count);

#endif
