/* The refilling twins of the floating-point sums, for template.h. */
#ifndef CS_KERNELS_REFILL_LOOP_H
#define CS_KERNELS_REFILL_LOOP_H

#include "lib/kernels/loop.h"
#include "lib/kernels/refill.h"

ALWAYS_INLINE void reduce_and_refill(const recipe *how, void *out, const void *const sources[2],
                                     size_t strand, const cs_scaling *given, cs_refill refill) {
    /* Copies, which no store can change. */
    const cs_scaling scaling = how->scaled ? *given : (cs_scaling){1, NULL, 1};
    const void *const pair[2] = {sources[0], sources[1]};
    const double weights[2] = {weight_of(how, &scaling, 0), weight_of(how, &scaling, 1)};
    CS_FOR_EACH_LINE (line, strand) {
        reduce_pair_line(how, out, pair, weights, scaling.divisor, line);
#pragma GCC unroll 4
        for (size_t at = 0; at < CS_LINE; at += VECTOR_BYTES) {
            store(refill.to, line + at, VECTOR_BYTES, load(refill.from, line + at, VECTOR_BYTES));
        }
    }
}

#define REFILLING(name, type, combine, is_scaled)                                                  \
    __attribute__((flatten)) static void refilling_##name(                                         \
        void *out, const void *const pair[2], size_t strand, const cs_scaling *scaling,            \
        cs_refill refill) {                                                                        \
        static const recipe how = {&(type), combine, is_scaled};                                   \
        reduce_and_refill(&how, out, pair, strand, scaling, refill);                               \
    }

#define REFILLING_SUMS(type, lanes)                                                                \
    REFILLING(sum_##type, as_##type, add_##lanes, false)                                           \
    REFILLING(scaled_##type, as_##type, add_##lanes, true)

#define TWIN(name)                                                                                 \
    { name, refilling_##name }
#define TWINS(type) TWIN(sum_##type), TWIN(scaled_##type)

#endif
