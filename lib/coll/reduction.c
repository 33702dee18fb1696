#include "lib/coll/reduction.h"

#include <math.h>

const char *cs_reduction_refusal(collshim_dtype dtype, collshim_redop redop) {
    if (cs_kernels_find("portable")->kernels[dtype][redop]) {
        return NULL;
    }
    if (cs_types[dtype].kind == CS_FLOAT8) {
        return "float8 is moved, not reduced; convert it to a wider type first";
    }
    if (cs_types[dtype].kind == CS_TRUTH) {
        return "truth values cannot be scaled or averaged";
    }
    return redop == COLLSHIM_MIN || redop == COLLSHIM_MAX
               ? "complex numbers have no order"
               : "bitwise reductions need an integer or bool type";
}

collshim_status cs_reduction_refuse(collshim_dtype dtype, collshim_redop redop) {
    if ((unsigned)redop >= CS_REDOPS) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "%d is not a collshim_redop", (int)redop);
    }
    return cs_error(COLLSHIM_ERROR_UNSUPPORTED, "%s of %s is unsupported: %s",
                    collshim_redop_name(redop), cs_types[dtype].name,
                    cs_reduction_refusal(dtype, redop));
}

static collshim_status check_factor(const double *factor, collshim_dtype dtype) {
    if (!factor) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "premul_sum needs a factor, which only the list and coalesced forms take");
    }
    if (cs_types[dtype].kind == CS_INTEGER &&
        !(*factor == trunc(*factor) && fabs(*factor) < 0x1p63)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the factor for %s must be a whole number, not %g",
                        cs_types[dtype].name, *factor);
    }
    return COLLSHIM_OK;
}

/* bfloat16 has the range of float32, where it is summed. Scaling it down by a power of two first
 * is exact, and keeps the sum in range. */
static cs_scaling mean_of(collshim_dtype dtype, int ranks, const int *shares) {
    double factor = 1;
    while (dtype == COLLSHIM_BFLOAT16 && factor * ranks > 1) {
        factor /= 2;
    }
    return (cs_scaling){factor, shares, factor * ranks};
}

/* On two levels a scaled sum is scaled at one of them, so that what crosses a link fits its type:
 * a 16-bit mean travels as each node's mean. */
static void split_reduction(const cs_engine *engine, cs_call *call) {
    const cs_layout *layout = &engine->layout;
    cs_reduction sum = {.kernel = engine->kernels->kernels[call->dtype][COLLSHIM_SUM]};
    call->across = call->reduction;
    if (layout->widest == 1) {
        call->reduction.kernel = NULL;
    } else if (call->redop == COLLSHIM_PREMUL_SUM) {
        call->across = sum;
    } else if (call->redop == COLLSHIM_AVG && cs_types[call->dtype].kind == CS_HALF) {
        int neighbours = layout->sizes[layout->node_of[engine->group->rank]];
        call->reduction.scaling = mean_of(call->dtype, neighbours, NULL);
        call->across.scaling.shares = layout->sizes;
    } else if (call->redop == COLLSHIM_AVG) {
        call->reduction = sum;
    }
}

collshim_status cs_reduction_choose(const cs_engine *engine, const double *factor, cs_call *call) {
    call->reduction.kernel = (unsigned)call->redop < CS_REDOPS
                                 ? engine->kernels->kernels[call->dtype][call->redop]
                                 : NULL;
    if (!call->reduction.kernel) {
        return cs_reduction_refuse(call->dtype, call->redop);
    }
    if (call->redop == COLLSHIM_PREMUL_SUM) {
        CS_TRY(check_factor(factor, call->dtype));
        call->reduction.scaling = (cs_scaling){*factor, NULL, 1};
    } else if (call->redop == COLLSHIM_AVG) {
        call->reduction.scaling = mean_of(call->dtype, engine->group->size, NULL);
    }
    if (cs_spans_nodes(engine)) {
        split_reduction(engine, call);
    }
    return COLLSHIM_OK;
}
