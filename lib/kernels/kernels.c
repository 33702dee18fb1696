#include "lib/kernels/kernels.h"

#include "lib/kernels/sets.h"

#include <string.h>

static bool asks_for(const char *name, const cs_kernel_set *set) {
    return strcmp(name, "auto") == 0 || strcmp(name, set->name) == 0;
}

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_avx512(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

/* Not every compiler's __builtin_cpu_supports knows F16C. */
static bool has_avx2_and_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
}
#endif

const cs_kernel_set *cs_kernels_find(const char *name) {
#if defined(__x86_64__)
    if (asks_for(name, &cs_kernels_avx512) && has_avx512()) {
        return &cs_kernels_avx512;
    }
    if (asks_for(name, &cs_kernels_avx2) && has_avx2_and_f16c()) {
        return &cs_kernels_avx2;
    }
#endif
    return asks_for(name, &cs_kernels_portable) ? &cs_kernels_portable : NULL;
}
