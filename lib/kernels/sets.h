/* The kernel sets. The first two exist on x86-64 alone, and run only on a CPU that has them. */
#ifndef CS_KERNELS_SETS_H
#define CS_KERNELS_SETS_H

#include "lib/kernels/kernel_set.h"

extern const cs_kernel_set cs_kernels_avx512, cs_kernels_avx2, cs_kernels_portable;

#endif
