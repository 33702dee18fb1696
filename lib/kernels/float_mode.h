/* Results may not depend on the calling thread's rounding or flush-to-zero mode. */
#ifndef CS_KERNELS_FLOAT_MODE_H
#define CS_KERNELS_FLOAT_MODE_H

#include "base/reduction.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline bool cs_float_mode_is_default(void) {
    return (_mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK) == _MM_MASK_MASK;
}
#elif defined(__aarch64__)
static inline bool cs_float_mode_is_default(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
}
#else
#include <fenv.h>

static inline bool cs_float_mode_is_default(void) {
    return fegetround() == FE_TONEAREST;
}
#endif

/* Calls `kernel` in the default mode, and then puts the thread's own mode back. */
void cs_run_in_default_float_mode(void *out, const void *const *sources, int n, size_t count,
                                  const cs_scaling *scaling, cs_kernel *kernel);

#endif
