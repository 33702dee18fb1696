/* The calls that report what the planner does, for jobs that need not be running. */
#include "base/sized.h"
#include "lib/api/environment.h"
#include "lib/api/group.h"
#include "lib/coll/costs.h"
#include "lib/coll/reduction.h"
#include "lib/coll/tuning_file.h"

#include <stdlib.h>

/* Past this, sums of sizes could overflow. */
static const size_t MOST_BYTES = (size_t)1 << 44;
enum { MOST_RANKS = 1 << 20 };

static collshim_status check_names(const char *call, collshim_backend backend,
                                   collshim_operation operation, collshim_dtype dtype,
                                   collshim_redop redop) {
    bool reduces = collshim_operation_reduces(operation);
    const char *unknown = !collshim_backend_name(backend)          ? "backend"
                          : !collshim_operation_name(operation)    ? "operation"
                          : !collshim_dtype_name(dtype)            ? "dtype"
                          : reduces && !collshim_redop_name(redop) ? "redop"
                                                                   : NULL;
    return unknown ? cs_error(COLLSHIM_ERROR_ARGUMENT, "%s: `%s` is not a collshim_%s", call,
                              unknown, unknown)
                   : COLLSHIM_OK;
}

/* The shape of a job whose ranks are spread evenly, as its widest node sees it. */
static cs_shape shape_of(collshim_backend backend, int ranks, int nodes, bool over_mpi,
                         size_t chunk, size_t forced_chunk) {
    bool shares = backend == COLLSHIM_BACKEND_AUTO || backend == COLLSHIM_BACKEND_SHM;
    bool mock = backend == COLLSHIM_BACKEND_MOCK;
    nodes = mock ? 1 : shares ? nodes : ranks;
    int widest = mock ? 1 : (ranks + nodes - 1) / nodes;
    cs_shape shape = {.ranks = ranks,
                      .nodes = nodes,
                      .widest = widest,
                      .node_size = widest,
                      .narrowest = mock ? 1 : ranks / nodes,
                      .threads = 1,
                      .caches = 1,
                      .chunk = chunk,
                      .message_bytes = cs_message_bytes(forced_chunk, over_mpi),
                      .named_backend = backend != COLLSHIM_BACKEND_AUTO,
                      .offers = over_mpi ? cs_mpi_offers : NULL};
    cs_shape_complete(&shape);
    return shape;
}

static const char *routine_of(const cs_shape *shape, const cs_plan_key *key,
                              const cs_phase *phase) {
    return phase->algorithm == CS_NATIVE ? shape->offers(key->work.pattern, key->dtype, key->redop)
                                         : NULL;
}

/* ---- Plans ----------------------------------------------------------------------------------- */

static collshim_status check_job(const collshim_plan_query *query, const cs_settings *settings) {
    collshim_backend backend = settings->backend;
    if (query->nodes < 1 || query->nodes > query->ranks) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "%d ranks cannot be on %d nodes; each node needs a rank", query->ranks,
                        query->nodes);
    }
    if (query->caches < 0 || query->threads < 0) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the caches and threads cannot be negative");
    }
    int widest = (query->ranks - 1) / query->nodes + 1;
    if (query->caches > widest) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "a node's %d ranks cannot be bound to %d caches; count only those that "
                        "have a rank",
                        widest, query->caches);
    }
    if (backend == COLLSHIM_BACKEND_SHM && query->nodes > 1) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "the shm backend needs all ranks on one node");
    }
    if (backend == COLLSHIM_BACKEND_MPI && settings->no_mpi) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "the mpi backend needs an MPI library, and COLLSHIM_MPI is none");
    }
    return backend == COLLSHIM_BACKEND_LOCAL && query->ranks > 1
               ? cs_error(COLLSHIM_ERROR_LAUNCH, "the local backend is for one rank")
               : COLLSHIM_OK;
}

static collshim_status check_call(const collshim_plan_query *query, int ranks) {
    if (cs_is_transfer(query->operation)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "%s is no collective, and has no plan",
                        cs_operations[query->operation].name);
    }
    if (ranks > MOST_RANKS || query->bytes > MOST_BYTES / (size_t)ranks) {
        return cs_error(COLLSHIM_ERROR_LIMIT,
                        "a plan is for %d ranks at most, and %zu bytes over all of them",
                        MOST_RANKS, MOST_BYTES);
    }
    if (query->bytes % cs_types[query->dtype].size) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "%zu bytes for each rank are no whole number of %s elements", query->bytes,
                        cs_types[query->dtype].name);
    }
    return cs_operations[query->operation].reduces &&
                   cs_reduction_refusal(query->dtype, query->redop)
               ? cs_reduction_refuse(query->dtype, query->redop)
               : COLLSHIM_OK;
}

static collshim_plan_phase describe_phase(const cs_shape *shape, bool over_mpi,
                                          const cs_plan_key *key, const cs_phase *phase) {
    const cs_algorithm *algorithm = &cs_algorithms[phase->algorithm];
    cs_cost cost = cs_phase_cost(shape, phase);
    return (collshim_plan_phase){.level = cs_level_name(algorithm->level),
                                 .medium = algorithm->level == CS_NODE ? "shm"
                                           : over_mpi                  ? "mpi"
                                                                       : "gloo",
                                 .algorithm = phase->is_eager ? "mailboxes" : algorithm->name,
                                 .routine = routine_of(shape, key, phase),
                                 .pattern = phase->work.pattern,
                                 .members = cs_peers_on(shape, algorithm->level),
                                 .bytes = phase->work.bytes,
                                 .piece = phase->piece,
                                 .steps = cost.steps,
                                 .moved = cost.bytes,
                                 .lanes = phase->lanes,
                                 .rails = cs_phase_rails(shape, phase),
                                 .chosen = cs_plan_is_chosen(shape, key)};
}

static collshim_status find_phase(const cs_shape *shape, bool over_mpi,
                                  const collshim_plan_query *query, int index,
                                  collshim_plan_phase *phase) {
    collshim_operation pattern = cs_operations[query->operation].pattern;
    cs_plan_key key = {query->operation,
                       {pattern, pattern == COLLSHIM_OP_BARRIER ? 0 : query->bytes},
                       query->dtype,
                       query->redop,
                       false};
    CS_TRY(cs_plan_check(shape, key));
    cs_plan plan;
    cs_plan_make(shape, &key, &plan);
    collshim_plan_phase answer = {0};
    for (const cs_phase *next = plan.phases; next < plan.phases + CS_PHASES; next++) {
        if (next->algorithm && index-- == 0) {
            answer = describe_phase(shape, over_mpi, &key, next);
        }
    }
    return cs_sized_write("collshim_plan_phase", phase, &answer, sizeof answer);
}

static int given_or_tuned(int given, const cs_tuning *tuning, cs_trait trait) {
    return given ? given : tuning && tuning->traits[trait] ? tuning->traits[trait] : 1;
}

static collshim_status plan_without_a_job(const collshim_plan_query *query, int index,
                                          collshim_plan_phase *phase) {
    collshim_config config;
    cs_settings settings;
    cs_forced forced;
    cs_tuning *tuning;
    CS_TRY(cs_environment_read(&(collshim_config){sizeof config, .backend = query->backend},
                               &config, &settings, &forced));
    CS_TRY(check_job(query, &settings));
    CS_TRY(check_call(query, query->ranks));
    CS_TRY(cs_tuning_load(settings.tuning, &tuning));
    collshim_backend backend = settings.backend;
    bool over_mpi = backend == COLLSHIM_BACKEND_MPI ||
                    (backend == COLLSHIM_BACKEND_AUTO && !settings.no_mpi && !settings.avoid_mpi);
    cs_shape shape = shape_of(backend, query->ranks, query->nodes, over_mpi,
                              cs_chunk_bytes(settings.chunk), settings.chunk);
    shape.forced = &forced;
    shape.tuning = tuning;
    shape.caches = given_or_tuned(query->caches, tuning, CS_TUNED_CACHES);
    shape.threads = cs_lanes_at_most(given_or_tuned(
        query->threads ? query->threads : settings.threads, tuning, CS_TUNED_THREADS));
    collshim_status status = cs_plan_check_tuning(&shape);
    status = status == COLLSHIM_OK ? find_phase(&shape, over_mpi, query, index, phase) : status;
    free(tuning);
    return status;
}

collshim_status collshim_query_plan(const collshim_plan_query *query, int index,
                                    collshim_plan_phase *phase) {
    CS_ENTER_LIBRARY();
    collshim_plan_query asked;
    CS_TRY(cs_sized_read("collshim_plan_query", query, &asked, sizeof asked));
    CS_TRY(check_names("query_plan", asked.backend, asked.operation, asked.dtype, asked.redop));
    const collshim_group *group = asked.group;
    if (!group) {
        return plan_without_a_job(&asked, index, phase);
    }
    CS_TRY(cs_group_check_handle(group, "query_plan"));
    CS_TRY(check_call(&asked, group->members.size));
    return find_phase(&group->engine.shape, group->job->over_mpi, &asked, index, phase);
}

collshim_status collshim_query_algorithm(collshim_operation operation, int index,
                                         collshim_algorithm_info *info) {
    CS_TRY(check_names("query_algorithm", 0, operation, 0, 0));
    collshim_algorithm_info answer = {0};
    for (cs_algorithm_id id = 0; id < CS_ALGORITHMS; id++) {
        if (cs_runs(id, cs_operations[operation].pattern) && index-- == 0) {
            answer.name = cs_algorithms[id].name;
            answer.level = cs_level_name(cs_algorithms[id].level);
        }
    }
    return cs_sized_write("collshim_algorithm_info", info, &answer, sizeof answer);
}

/* ---- Capabilities ---------------------------------------------------------------------------- */

/* The levels that a backend's plans have, and the transport's routine if any of them takes it. */
typedef struct reach {
    bool node;
    bool network;
    const char *routine;
} reach;

/* Plans a large call, which is the kind that may be left to the transport. */
static reach reach_of(collshim_backend backend, cs_plan_key key, int ranks, int nodes,
                      const cs_tuning *tuning) {
    bool both = backend == COLLSHIM_BACKEND_SHM_GLOO;
    cs_shape shape = shape_of(both ? COLLSHIM_BACKEND_AUTO : backend, ranks, nodes,
                              !both && backend != COLLSHIM_BACKEND_GLOO, CS_LARGEST_CHUNK, 0);
    shape.tuning = tuning;
    cs_plan plan;
    cs_plan_make(&shape, &key, &plan);
    const cs_phase *between = &plan.phases[CS_BETWEEN_NODES];
    return (reach){plan.phases[CS_ON_NODE_FIRST].algorithm ||
                       plan.phases[CS_ON_NODE_LAST].algorithm,
                   between->algorithm, routine_of(&shape, &key, between)};
}

/* The transport's collectives need one rank per node, so only such a tuning can change the table.
 */
static int ranks_to_plan_for(const cs_tuning *tuning) {
    int nodes = tuning ? tuning->traits[CS_TUNED_NODES] : 0;
    int ranks = tuning && tuning->traits[CS_TUNED_RANKS] ? tuning->traits[CS_TUNED_RANKS] : nodes;
    return ranks > 1 && ranks <= MOST_RANKS && (!nodes || nodes == ranks) ? ranks : 4;
}

static collshim_support describe(collshim_backend backend, cs_plan_key key, const cs_tuning *tuning,
                                 cs_text *detail) {
    const cs_operation *operation = &cs_operations[key.operation];
    bool transfer = cs_is_transfer(key.operation);
    /* Messages have no plan, and take the ways that a barrier's have. */
    bool empty = transfer || operation->pattern == COLLSHIM_OP_BARRIER;
    key.work = empty ? (cs_work){COLLSHIM_OP_BARRIER, 0} : (cs_work){operation->pattern, 1 << 30};
    int ranks = ranks_to_plan_for(tuning);
    bool two_levels = backend == COLLSHIM_BACKEND_AUTO || backend == COLLSHIM_BACKEND_SHM_GLOO;
    reach usual = two_levels ? reach_of(backend, key, 4, 2, tuning)
                             : reach_of(backend, key, backend == COLLSHIM_BACKEND_LOCAL ? 1 : ranks,
                                        1, tuning);
    if (!usual.network) {
        cs_text_add(detail, "%s",
                    usual.node                         ? "shared memory"
                    : backend == COLLSHIM_BACKEND_MOCK ? "as if every peer had the same data"
                                                       : "a copy within the process");
        return COLLSHIM_SUPPORT_NATIVE;
    }
    if (usual.routine) {
        cs_text_add(detail, "%s%s", usual.routine,
                    operation->listed    ? " on the flattened list"
                    : operation->derived ? " on the flattened buffer"
                                         : "");
        return operation->listed || operation->derived ? COLLSHIM_SUPPORT_FALLBACK
                                                       : COLLSHIM_SUPPORT_NATIVE;
    }
    cs_text_add(detail, "%s%s",
                usual.node ? "shared memory on a node, and send and recv between nodes"
                : backend == COLLSHIM_BACKEND_MPI ? "MPI_Isend and MPI_Irecv"
                                                  : "Gloo's send and recv",
                operation->reduces ? ", reduced by collshim's kernels" : "");
    const char *routine = reach_of(backend, key, ranks, ranks, tuning).routine;
    if (routine) {
        cs_text_add(detail, "; %s for large calls with one rank per node", routine);
    }
    return transfer ? COLLSHIM_SUPPORT_NATIVE : COLLSHIM_SUPPORT_FALLBACK;
}

/* `collshim info` asks thousands of times, and the file bears only on what MPI could run itself. */
static collshim_status load_tuning_for(collshim_backend backend, const cs_plan_key *key,
                                       cs_tuning **tuning) {
    char path[PATH_MAX] = "";
    if ((backend == COLLSHIM_BACKEND_AUTO || backend == COLLSHIM_BACKEND_MPI) &&
        cs_mpi_offers(cs_operations[key->operation].pattern, key->dtype, key->redop)) {
        cs_value_text(cs_variable("COLLSHIM_TUNING"), path, sizeof path);
    }
    return cs_tuning_load(path, tuning);
}

collshim_status collshim_query_capability(collshim_backend backend, collshim_operation operation,
                                          collshim_dtype dtype, collshim_redop redop,
                                          collshim_capability *capability) {
    CS_ENTER_LIBRARY();
    CS_TRY(check_names("query_capability", backend, operation, dtype, redop));
    collshim_capability answer = {sizeof answer, COLLSHIM_SUPPORT_NONE, ""};
    cs_text detail = cs_text_in(answer.detail, sizeof answer.detail);
    const char *refusal =
        cs_operations[operation].reduces ? cs_reduction_refusal(dtype, redop) : NULL;
    if (refusal) {
        cs_text_add(&detail, "%s", refusal);
    } else {
        cs_plan_key key = {operation, .dtype = dtype, .redop = redop};
        cs_tuning *tuning;
        CS_TRY(load_tuning_for(backend, &key, &tuning));
        answer.support = describe(backend, key, tuning, &detail);
        free(tuning);
    }
    return cs_sized_write("collshim_capability", capability, &answer, sizeof answer);
}
