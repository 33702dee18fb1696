#include "lib/kernels/float_mode.h"

#if defined(__x86_64__)
typedef unsigned float_mode;

static float_mode enter_default_mode(void) {
    const float_mode previous = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    return previous;
}

static void restore_mode(float_mode mode) {
    _mm_setcsr(mode);
}
#elif defined(__aarch64__)
typedef uint64_t float_mode;

static void restore_mode(float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

static float_mode enter_default_mode(void) {
    float_mode previous;
    __asm__ volatile("mrs %0, fpcr" : "=r"(previous));
    restore_mode(0);
    return previous;
}
#else
typedef int float_mode;

static float_mode enter_default_mode(void) {
    const float_mode previous = fegetround();
    fesetround(FE_TONEAREST);
    return previous;
}

static void restore_mode(float_mode mode) {
    fesetround(mode);
}
#endif

void cs_run_in_default_float_mode(void *out, const void *const *sources, int n, size_t count,
                                  const cs_scaling *scaling, cs_kernel *kernel) {
    const float_mode previous = enter_default_mode();
    kernel(out, sources, n, count, scaling);
    restore_mode(previous);
}
