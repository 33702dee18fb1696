/* Reduction kernels, in one set per instruction set. All sets give the same bits. */
#ifndef CS_KERNELS_KERNELS_H
#define CS_KERNELS_KERNELS_H

#include "lib/kernels/kernel_set.h"

/* The set called "avx512", "avx2" or "portable", or for "auto" the best of them. NULL if this CPU
 * or this build lacks it. */
const cs_kernel_set *cs_kernels_find(const char *name);

#endif
