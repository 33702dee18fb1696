/* Reduction kernels, in one set per instruction set. All sets give the same bits. */
#ifndef CS_KERNELS_H
#define CS_KERNELS_H

#include "base/reduction.h"
#include "base/tables.h"

typedef struct cs_kernel_set {
    const char *name;
    /* NULL where a pair has no meaning. AVG and PREMUL_SUM are both the scaled sum, and no other
     * kernel reads the scaling. Integers wrap before they are divided. */
    cs_kernel *kernels[CS_DTYPES][CS_REDOPS];
    const struct cs_refilling_twin *twins; /* see refill.h; ends in zeros */
} cs_kernel_set;

/* The set called "avx512", "avx2" or "portable", or for "auto" the best of them. NULL if this CPU
 * or this build lacks it. */
const cs_kernel_set *cs_kernels_find(const char *name);

#endif
