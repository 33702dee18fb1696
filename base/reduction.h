/* How a kernel reaches an algorithm, which never looks at the type of the bytes it moves. */
#ifndef CS_BASE_REDUCTION_H
#define CS_BASE_REDUCTION_H

#include <stddef.h>

/* The parameters of a scaled sum: (sum of factor * shares[i] * source[i]) / divisor. */
typedef struct cs_scaling {
    double factor;
    const int *shares; /* NULL for all ones; otherwise only with 16-bit floats */
    double divisor;
} cs_scaling;

/* Combines `count` elements of `n` >= 1 sources, from first to last, into `out`, which may be one
 * of them. No pointer needs any alignment. */
typedef void cs_kernel(void *out, const void *const *sources, int n, size_t count,
                       const cs_scaling *scaling);

typedef struct cs_reduction {
    cs_kernel *kernel;
    cs_scaling scaling;
} cs_reduction;

static inline void cs_reduce(const cs_reduction *reduction, void *out, const void *const *sources,
                             int n, size_t count) {
    reduction->kernel(out, sources, n, count, &reduction->scaling);
}

#endif
