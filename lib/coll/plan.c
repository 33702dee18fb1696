#include "lib/coll/plan.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/coll/forced.h"
#include "lib/coll/rules.h"
#include "lib/coll/tuning.h"

static inline cs_algorithm_id forced_on(const cs_shape *shape, const cs_plan_key *key,
                                        cs_level level) {
    return shape->forced ? shape->forced->algorithms[key->operation][level] : CS_NO_ALGORITHM;
}

/* COLLSHIM_ALGORITHM puts the tuning aside for the operations that it names. */
static inline const cs_tuned *tuned_for(const cs_shape *shape, const cs_plan_key *key) {
    return shape->tuning && !forced_on(shape, key, CS_NODE) && !forced_on(shape, key, CS_NETWORK)
               ? cs_tuning_find(shape, key)
               : NULL;
}

static inline cs_algorithm_id choose(const cs_shape *shape, const cs_plan_key *key,
                                     const cs_tuned *tuned, cs_level level, cs_work work) {
    cs_algorithm_id algorithm = tuned ? tuned->algorithms[level] : CS_NO_ALGORITHM;
    if (algorithm && cs_can_run(shape, key, algorithm, work.pattern)) {
        return algorithm;
    }
    cs_algorithm_id node = tuned ? tuned->algorithms[CS_NODE] : forced_on(shape, key, CS_NODE);
    return level == CS_NETWORK && node && shape->widest > 1
               ? cs_rules_choose_around(shape, key, work, node)
               : cs_rules_choose(shape, key, level, work);
}

static inline int lanes_for(const cs_shape *shape, const cs_tuned *tuned, cs_work work) {
    if (!tuned || !tuned->lanes) {
        return cs_rules_lanes(shape, work);
    }
    size_t lines = cs_divide_up(work.bytes, CS_LINE);
    return (int)cs_clamp(cs_min((size_t)tuned->lanes, lines), 1, (size_t)shape->threads);
}

static inline void plan_phase(const cs_shape *shape, const cs_plan_key *key, const cs_tuned *tuned,
                              cs_level level, cs_work work, cs_phase *phase) {
    bool may_go_eagerly = cs_rules_go_eagerly(shape, work);
    /* With nothing to move, the ranks only compare their calls. */
    work.pattern = work.bytes ? work.pattern : COLLSHIM_OP_BARRIER;
    cs_algorithm_id algorithm = forced_on(shape, key, level);
    bool forced = algorithm && cs_can_run(shape, key, algorithm, work.pattern);
    if (!forced) {
        algorithm = choose(shape, key, tuned, level, work);
    }
    phase->algorithm = algorithm;
    phase->work = work;
    phase->lanes = level == CS_NODE ? lanes_for(shape, tuned, work) : 1;
    phase->piece = cs_algorithms[algorithm].piece(shape, cs_lane_of(work, phase->lanes));
    phase->is_eager = !forced && may_go_eagerly;
    phase->tries_zero_copy = key->has_buffers && level == CS_NODE && !forced &&
                             work.bytes >= CS_ZERO_COPY_FROM && !(CS_SCATTERS >> work.pattern & 1);
}

static void plan_across_nodes(const cs_shape *shape, const cs_plan_key *key, const cs_tuned *tuned,
                              cs_plan *plan) {
    cs_phase *between = &plan->phases[CS_BETWEEN_NODES];
    plan_phase(shape, key, tuned, CS_NETWORK, key->work, between);
    if (shape->node_size > 1) {
        cs_node_work work =
            cs_algorithms[between->algorithm].node_work(shape, between->work, between->piece);
        if (!work.skips_before) {
            plan_phase(shape, key, tuned, CS_NODE, work.before, &plan->phases[CS_ON_NODE_FIRST]);
        }
        if (!work.skips_after) {
            plan_phase(shape, key, tuned, CS_NODE, work.after, &plan->phases[CS_ON_NODE_LAST]);
        }
    }
}

static inline void plan_call(const cs_shape *shape, const cs_plan_key *key, const cs_tuned *tuned,
                             cs_plan *plan) {
    for (int phase = 0; phase < CS_PHASES; phase++) {
        plan->phases[phase].algorithm = CS_NO_ALGORITHM;
    }
    if (shape->nodes > 1) {
        plan_across_nodes(shape, key, tuned, plan);
    } else if (shape->node_size > 1) {
        plan_phase(shape, key, tuned, CS_NODE, key->work, &plan->phases[CS_ON_NODE_FIRST]);
    }
}

void cs_plan_make(const cs_shape *shape, const cs_plan_key *key, cs_plan *plan) {
    plan_call(shape, key, tuned_for(shape, key), plan);
}

bool cs_plan_is_chosen(const cs_shape *shape, const cs_plan_key *key) {
    return shape->named_backend || forced_on(shape, key, CS_NODE) ||
           forced_on(shape, key, CS_NETWORK) || tuned_for(shape, key);
}

static bool uses(const cs_plan *plan, cs_algorithm_id algorithm) {
    bool used = false;
    for (int phase = 0; phase < CS_PHASES; phase++) {
        used |= plan->phases[phase].algorithm == algorithm;
    }
    return used;
}

static const char *obstacle(const cs_shape *shape, const cs_algorithm *algorithm) {
    if (algorithm->needs == CS_OFFERED_BY_TRANSPORT && shape->out_of_comms) {
        _Static_assert(CS_MOST_NATIVE_COMMS == 128, "as the text says");
        return "this group has no MPI communicator, since a member already held 128 for other "
               "groups. Destroy some of those before making it";
    }
    if (algorithm->needs == CS_OFFERED_BY_TRANSPORT) {
        return shape->offers ? "MPI's own collective would not give the right result, with the "
                               "same bits on every rank and run, for this type and reduction"
               : shape->widest > 1
                   ? "it needs one rank per node, or COLLSHIM_BACKEND=mpi"
                   : "it needs MPI at MPI_THREAD_MULTIPLE, which this group does not run over";
    }
    if (algorithm->level == CS_NETWORK && shape->nodes == 1) {
        return "it runs between nodes, and this group is on one. Use COLLSHIM_BACKEND=mpi or gloo, "
               "or also give the operation an algorithm for a node";
    }
    if (algorithm->needs == CS_FEW_RANKS) {
        _Static_assert(CS_MOST_RANKS_IN_ROWS == 32, "as the text says");
        return "for this operation it takes at most 32 ranks";
    }
    if (algorithm->needs == CS_EVEN_NODES) {
        return "for this operation it needs the same number of ranks on every node";
    }
    if (algorithm->level == CS_NODE && shape->widest == 1) {
        return "it runs in shared memory, which no two ranks of this group use. Also give the "
               "operation an algorithm for between nodes";
    }
    return algorithm->needs == CS_TWO_RANKS && shape->widest > 2
               ? "it needs nodes of two ranks"
               : "across nodes this call starts with a reduce on each node, or with another "
                 "collective that `collshim plan` shows, which that algorithm does not run";
}

/* The first of the `named` algorithms that the call's plan lacks on the widest node, or NULL. */
static const cs_algorithm *passed_over(const cs_shape *shape, const cs_plan_key *key,
                                       const cs_tuned *tuned, const uint8_t named[CS_LEVELS]) {
    if (shape->nodes == 1 && shape->widest == 1) {
        return NULL;
    }
    cs_shape widest = *shape;
    widest.node_size = shape->widest;
    cs_plan plan;
    plan_call(&widest, key, tuned, &plan);
    for (cs_level level = 0; level < CS_LEVELS; level++) {
        /* With a name for each level, a group takes those for the levels that it has. */
        bool spare = cs_peers_on(&widest, level) == 1 && named[!level];
        if (named[level] && !spare && !uses(&plan, named[level])) {
            return &cs_algorithms[named[level]];
        }
    }
    return NULL;
}

collshim_status cs_plan_check(const cs_shape *shape, cs_plan_key key) {
    if (!shape->forced) {
        return COLLSHIM_OK;
    }
    key.work.bytes = key.work.pattern == COLLSHIM_OP_BARRIER ? 0 : CS_LINE;
    const cs_algorithm *unused =
        passed_over(shape, &key, NULL, shape->forced->algorithms[key.operation]);
    return unused ? cs_error(COLLSHIM_ERROR_UNSUPPORTED, "COLLSHIM_ALGORITHM forces %s, but %s",
                             unused->name, obstacle(shape, unused))
                  : COLLSHIM_OK;
}

/* A line for all types is tried on a sum of integers, which every algorithm can run. */
static collshim_status check_line(cs_shape shape, collshim_operation pattern,
                                  const cs_tuned *line) {
    size_t bytes = cs_max(line->from / cs_parts_of(&shape, pattern), CS_LINE);
    cs_plan_key key = {(int)pattern,
                       {pattern, pattern == COLLSHIM_OP_BARRIER ? 0 : bytes},
                       line->dtype == CS_ANY_DTYPE ? COLLSHIM_INT32 : line->dtype,
                       COLLSHIM_SUM,
                       false};
    shape.forced = NULL;
    const cs_algorithm *unused = passed_over(&shape, &key, line, line->algorithms);
    return unused
               ? cs_error(COLLSHIM_ERROR_LAUNCH, "%s, line %d, names %s, but %s",
                          shape.tuning->source, line->line, unused->name, obstacle(&shape, unused))
               : COLLSHIM_OK;
}

collshim_status cs_plan_check_tuning(const cs_shape *shape) {
    const cs_tuning *tuning = shape->tuning;
    bool mock = shape->ranks > 1 && shape->nodes == 1 && shape->widest == 1;
    if (!tuning || mock) {
        return COLLSHIM_OK;
    }
    CS_TRY(cs_tuning_check_shape(shape));
    for (int pattern = 0; pattern < CS_TUNED_PATTERNS; pattern++) {
        for (int index = 0; index < tuning->counts[pattern]; index++) {
            CS_TRY(check_line(*shape, pattern, &tuning->lines[pattern][index]));
        }
    }
    return COLLSHIM_OK;
}
