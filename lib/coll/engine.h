/* The state of a group's collectives. */
#ifndef CS_COLL_ENGINE_H
#define CS_COLL_ENGINE_H

#include "lib/coll/plan.h"
#include "lib/control/request.h"
#include "lib/kernels/kernels.h"
#include "lib/shm/mailboxes.h"

typedef struct cs_collective {
    collshim_request request;
    cs_call call;
    _Atomic double timeout;     /* overrides the group's if above zero */
    atomic_bool timeout_is_own; /* and so collshim_request_wait_for() does not put it off */
    /* A side that the algorithms cannot work on where it lies is a dense copy of `original`. */
    enum {
        CS_COPIES_NOTHING,
        CS_COPIES_INPUT, /* which is aliased, when the call begins to run */
        CS_COPIES_OUTPUT /* whose tensors overlap each other, when it has run */
    } copies;
    cs_view original;
    const collshim_outside_call *outside; /* of collshim_check_call(), or NULL */

    /* Set only if it has to wait in line. */
    struct cs_queue *queue;
    TAILQ_ENTRY(cs_collective) link;
} cs_collective;

/* What each rank tells the others before an uneven all-to-all. */
typedef struct cs_counts {
    uint64_t balance;
    uint64_t largest;
    uint64_t smallest;
} cs_counts;

/* As in collshim_config. */
typedef struct cs_threads {
    void (*run)(void *pool, int threads, void (*body)(void *), void *argument);
    void *pool;
} cs_threads;

/* Lanes run on different cores, so they share no cache line. */
typedef struct cs_lane {
    cs_shm_group shm;
    size_t *parts; /* room for four sizes per rank of the node */
    char apart[CS_FLAG_ROOM];
} cs_lane;

typedef struct cs_engine {
    /* Fixed once the group has formed. */
    cs_members *group;
    cs_layout layout;
    cs_shape shape; /* but for `eager` */
    cs_levels levels;
    cs_threads threads;
    cs_segment segment;
    const cs_kernel_set *kernels;
    void *native_comm; /* the transport's, if its own collectives can run */
    bool logs;         /* what each call ran */

    /* The rest belongs to the thread that holds the group's queue. */
    const cs_collective *running;
    struct {
        cs_plan_key key;
        cs_plan plan;
    } latest[CS_OPERATIONS]; /* a small call is over in little more time than planning takes */
    const cs_plan *plan;     /* of a call across nodes */
    unsigned ran;            /* a bit for each of its phases that has run on this rank */
    bool has_buffers;        /* node-shared ones have been made */
    double linger; /* seconds; 0 unless peers that get this rank's envelope enter a blocking call */
    cs_stopwatch lingered; /* since the group failed */
    uint64_t warned;       /* of a stall in this collective */
    /* The latest run of calls that this rank has compared with nobody's. */
    struct {
        uint64_t first, last;
        uint64_t signature; /* of all such calls so far, which every later one includes */
    } uncompared;
    cs_shm_group shm;
    cs_lane *lanes; /* one for each of the shape's threads, if it has several */
    cs_mailboxes mail;
    cs_network net;
    cs_counts *counts;    /* by rank */
    const void **sources; /* room for one pointer per rank */
} cs_engine;

static inline bool cs_spans_nodes(const cs_engine *engine) {
    return engine->shape.nodes > 1;
}

static inline bool cs_uses_mailboxes(const cs_engine *engine) {
    return engine->shape.eager && engine->mail.shm;
}

/* The lowest rank of this rank's node. */
static inline int cs_node_leader(const cs_engine *engine) {
    return cs_ranks_of(&engine->layout, engine->layout.node_of[engine->group->rank])[0];
}

static inline cs_plan_key cs_key_of(const cs_call *call, int operation, bool has_buffers) {
    return (cs_plan_key){
        operation, {call->pattern, call->largest}, call->dtype, call->redop, has_buffers};
}

#endif
