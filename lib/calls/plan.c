#include "lib/calls/plan.h"

#include "base/tables.h"
#include "base/try.h"
#include "fallback/agreement.h"
#include "lib/calls/hosting.h"

#include <math.h>

#define KIB ((size_t)1024)
#define ANY SIZE_MAX

/* A rule applies up to `peers` ranks or nodes, and up to `bytes` by its `measure` of the largest
 * whole or part. A pattern's last rule takes the rest. */
typedef struct rule {
    size_t peers;
    size_t bytes;
    enum { EACH, IF_16_BIT_FLOATS, ALL_PEERS, SLICE, ALL_RANKS, ALL_PARTS_OF_ALL_PEERS } measure;
    cs_shm_algorithm *on_node;
    cs_composition *between;
} rule;

enum { MOST_RULES = 5 };

static const rule ON_NODE[CS_PUBLIC_OPERATIONS][MOST_RULES] = {
    [COLLSHIM_OP_ALL_REDUCE] = {{2, 16 * KIB, IF_16_BIT_FLOATS, .on_node = cs_shm_reduce_whole},
                                {2, ANY, EACH, .on_node = cs_shm_reduce_halves},
                                {ANY, 16 * KIB, ALL_PEERS, .on_node = cs_shm_reduce_whole},
                                {ANY, 256, EACH, .on_node = cs_shm_reduce_whole},
                                {ANY, ANY, EACH, .on_node = cs_shm_reduce_slices}},
    [COLLSHIM_OP_REDUCE] = {{2, ANY, EACH, .on_node = cs_shm_reduce_whole},
                            {ANY, 8 * KIB, EACH, .on_node = cs_shm_reduce_whole},
                            {ANY, ANY, EACH, .on_node = cs_shm_reduce_slices}},
    [COLLSHIM_OP_REDUCE_SCATTER] = {{ANY, ANY, EACH, .on_node = cs_shm_reduce_parts}},
    [COLLSHIM_OP_BROADCAST] = {{ANY, ANY, EACH, .on_node = cs_shm_publish}},
    [COLLSHIM_OP_ALL_GATHER] = {{ANY, ANY, EACH, .on_node = cs_shm_publish}},
    [COLLSHIM_OP_GATHER] = {{ANY, ANY, EACH, .on_node = cs_shm_publish}},
    [COLLSHIM_OP_SCATTER] = {{ANY, ANY, EACH, .on_node = cs_shm_deal}},
    [COLLSHIM_OP_ALL_TO_ALL] = {{ANY, ANY, EACH, .on_node = cs_shm_deal}},
    [COLLSHIM_OP_BARRIER] = {{ANY, ANY, EACH, .on_node = cs_shm_barrier}},
};

static const rule OVER_NETWORK[CS_PUBLIC_OPERATIONS][MOST_RULES] = {
    [COLLSHIM_OP_ALL_REDUCE] = {{2, ANY, EACH, .between = cs_reduce_by_bruck_all_gather},
                                {ANY, CS_ENVELOPE_BYTES, ALL_PEERS,
                                 .between = cs_reduce_by_bruck_all_gather},
                                {ANY, KIB, SLICE, .between = cs_reduce_by_bruck_all_to_all},
                                {ANY, ANY, EACH, .between = cs_reduce_pairwise}},
    [COLLSHIM_OP_REDUCE] = {{ANY, CS_ENVELOPE_BYTES, ALL_PEERS,
                             .between = cs_reduce_by_bruck_all_gather},
                            {ANY, KIB, SLICE, .between = cs_reduce_by_bruck_all_to_all},
                            {ANY, ANY, EACH, .between = cs_reduce_pairwise}},
    [COLLSHIM_OP_REDUCE_SCATTER] = {{ANY, CS_ENVELOPE_BYTES, ALL_PARTS_OF_ALL_PEERS,
                                     .between = cs_reduce_by_bruck_all_gather},
                                    {ANY, KIB, EACH,
                                     .between = cs_reduce_scatter_by_bruck_all_to_all},
                                    {ANY, ANY, EACH, .between = cs_reduce_scatter_pairwise}},
    [COLLSHIM_OP_BROADCAST] = {{ANY, CS_ENVELOPE_BYTES, EACH,
                                .between = cs_broadcast_by_bruck_all_gather},
                               {ANY, ANY, EACH, .between = cs_broadcast_by_tree}},
    [COLLSHIM_OP_ALL_GATHER] = {{ANY, ANY, EACH, .between = cs_gather_by_bruck_all_gather}},
    [COLLSHIM_OP_GATHER] = {{ANY, CS_ENVELOPE_BYTES, ALL_RANKS,
                             .between = cs_gather_by_bruck_all_gather},
                            {ANY, ANY, EACH, .between = cs_exchange_pairwise}},
    [COLLSHIM_OP_SCATTER] = {{ANY, ANY, EACH, .between = cs_exchange_pairwise}},
    [COLLSHIM_OP_ALL_TO_ALL] = {{ANY, ANY, EACH, .between = cs_exchange_pairwise}},
    [COLLSHIM_OP_BARRIER] = {{ANY, ANY, EACH, .between = cs_agree}},
};

/* Below this, the two extra steps of reading node-shared buffers cost more than the copy. */
static const size_t DIRECT_FROM = 16 * KIB;

static size_t measured(const rule *candidate, const cs_call *call, size_t peers, size_t ranks) {
    /* Larger sizes are past every bound, and this keeps the products from overflowing. */
    size_t bytes = cs_min(call->largest, KIB * KIB * KIB);
    switch (candidate->measure) {
    case IF_16_BIT_FLOATS: /* their kernels are slow enough for the work to be worth sharing */
        return cs_types[call->dtype].kind == CS_HALF ? bytes : 0;
    case ALL_PEERS:
        return bytes * peers;
    case SLICE:
        return bytes / peers;
    case ALL_RANKS:
        return bytes * ranks;
    case ALL_PARTS_OF_ALL_PEERS:
        return cs_min(bytes * ranks, KIB * KIB * KIB) * peers;
    default:
        return bytes;
    }
}

static const rule *first_that_applies(const rule *rules, const cs_call *call, int peers,
                                      int ranks) {
    while ((size_t)peers > rules->peers ||
           measured(rules, call, (size_t)peers, (size_t)ranks) > rules->bytes) {
        rules++;
    }
    return rules;
}

collshim_status cs_plan_run_on_node(cs_shm_group *shm, const cs_call *call) {
    cs_shm_algorithm *staged =
        first_that_applies(ON_NODE[call->pattern], call, shm->size, shm->size)->on_node;
    if (shm->probes && cs_distance_due(&shm->distance, call->largest)) {
        CS_TRY(cs_shm_probe(shm, call));
    }
    bool direct = shm->has_buffers && call->largest >= DIRECT_FROM && staged != cs_shm_deal;
    return direct ? cs_shm_run_direct(shm, call, staged) : staged(shm, call);
}

/* The `mpi` backend always takes MPI's own collective. `auto` does, with one rank per node, for
 * whatever is too large to ride in the agreement, since a real fabric may offload it. */
static bool runs_natively(const collshim_group *group, const cs_call *call) {
    const cs_job *job = group->job;
    bool forced = job->settings.backend != COLLSHIM_BACKEND_AUTO;
    return group->native_comm &&
           (forced || call->largest > CS_ENVELOPE_BYTES / (size_t)group->size) &&
           job->transport.offers(call->pattern, call->dtype, call->redop);
}

collshim_status cs_plan_run(collshim_group *group, const cs_call *call, bool native) {
    if (group->route == CS_ON_NODE) {
        return cs_plan_run_on_node(&group->shm, call);
    }
    if (!call->largest) {
        return cs_agree(&group->net, call);
    }
    if (native && runs_natively(group, call)) {
        return cs_hosting_run_natively(group, call);
    }
    return first_that_applies(OVER_NETWORK[call->pattern], call, group->layout.nodes, group->size)
        ->between(&group->net, call);
}

const char *cs_plan_refusal(collshim_dtype dtype, collshim_redop redop) {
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
static void split_reduction(const collshim_group *group, cs_call *call) {
    const cs_layout *layout = &group->layout;
    cs_reduction sum = {.kernel = group->job->kernels->kernels[call->dtype][COLLSHIM_SUM]};
    call->across = call->reduction;
    if (layout->widest == 1) {
        call->reduction.kernel = NULL;
    } else if (call->redop == COLLSHIM_PREMUL_SUM) {
        call->across = sum;
    } else if (call->redop == COLLSHIM_AVG && cs_types[call->dtype].kind == CS_HALF) {
        int neighbours = layout->sizes[layout->node_of[group->rank]];
        call->reduction.scaling = mean_of(call->dtype, neighbours, NULL);
        call->across.scaling.shares = layout->sizes;
    } else if (call->redop == COLLSHIM_AVG) {
        call->reduction = sum;
    }
}

collshim_status cs_plan_reduction(const collshim_group *group, const double *factor,
                                  cs_call *call) {
    if ((unsigned)call->redop >= CS_REDOPS) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "%d is not a collshim_redop", (int)call->redop);
    }
    call->reduction.kernel = group->job->kernels->kernels[call->dtype][call->redop];
    if (!call->reduction.kernel) {
        return cs_error(COLLSHIM_ERROR_UNSUPPORTED, "%s of %s is unsupported: %s",
                        collshim_redop_name(call->redop), cs_types[call->dtype].name,
                        cs_plan_refusal(call->dtype, call->redop));
    }
    if (call->redop == COLLSHIM_PREMUL_SUM) {
        CS_TRY(check_factor(factor, call->dtype));
        call->reduction.scaling = (cs_scaling){*factor, NULL, 1};
    } else if (call->redop == COLLSHIM_AVG) {
        call->reduction.scaling = mean_of(call->dtype, group->size, NULL);
    }
    if (group->route == CS_OVER_NETWORK) {
        split_reduction(group, call);
    }
    return COLLSHIM_OK;
}
