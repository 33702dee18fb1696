/* What the same bytes cost with no peer at all. All ranks run it at once, as they share memory
 * bandwidth in a collective too. */
#include "bench/contenders/contenders.h"

#include <string.h>

#if defined(__x86_64__)
#define FOR_EACH_CPU __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_CPU
#endif

/* The inner loop's constant length lets a compiler vectorise it at -O2. */
FOR_EACH_CPU static void add(float *restrict a, const float *restrict b, size_t count) {
    enum { LINE = 16 };
    size_t i = 0;
    for (; i + LINE <= count; i += LINE) {
#pragma GCC unroll 1
        for (size_t j = 0; j < LINE; j++) {
            a[i + j] += b[i + j];
        }
    }
    for (; i < count; i++) {
        a[i] += b[i];
    }
}

static void run(const bench_call *call) {
    if (bench_reduces(call)) {
        add((float *)call->send, (const float *)call->recv, call->bytes / sizeof(float));
    } else {
        memcpy(call->recv, call->send, call->bytes);
    }
}

const bench_contender floor_contender = {
    .name = "floor",
    .on_float32 = true,
    .is_yardstick = true,
    .run = run,
};
