#include "lib/api/group.h"

#include "lib/coll/plan.h"
#include "lib/p2p/p2p.h"

#include <stdlib.h>

static void destroy(cs_members *members) {
    collshim_group *group = CS_OWNER(members, collshim_group, members);
    cs_job_release(group->job);
    cs_engine_free(&group->engine);
    cs_p2p_free(&group->p2p);
    cs_members_free(members);
    free(group->tuning);
    free(group->lost);
    free(group);
}

collshim_backend cs_group_backend(const collshim_group *group) {
    const cs_shape *shape = &group->engine.shape;
    if (shape->named_backend) {
        return group->job->settings.backend;
    }
    if (shape->nodes == 1) {
        return group->members.alone ? COLLSHIM_BACKEND_LOCAL : COLLSHIM_BACKEND_SHM;
    }
    if (shape->widest > 1) {
        return COLLSHIM_BACKEND_AUTO;
    }
    return group->job->over_mpi ? COLLSHIM_BACKEND_MPI : COLLSHIM_BACKEND_GLOO;
}

static const char *backend_name(const collshim_group *group) {
    if (cs_group_backend(group) != COLLSHIM_BACKEND_AUTO) {
        return collshim_backend_name(cs_group_backend(group));
    }
    return group->job->over_mpi ? "shm+mpi" : "shm+gloo";
}

collshim_status cs_group_new(cs_job *job, const collshim_group *parent, const int *ranks, int count,
                             double timeout, collshim_group **made) {
    collshim_group *group = *made = calloc(1, sizeof *group);
    if (!group) {
        return cs_no_memory();
    }
    group->job = job;
    atomic_fetch_add(&job->references, 1);
    cs_members *members = &group->members;
    members->destroy = destroy;
    members->is_world = !parent;
    CS_TRY(cs_members_init(members, &job->control, count, timeout));
    for (int rank = 0; rank < count; rank++) {
        int world_rank = members->world_ranks[rank] =
            parent ? parent->members.world_ranks[ranks[rank]] : rank;
        members->rank = world_rank == job->control.rank ? rank : members->rank;
    }
    cs_queue_init(&group->queue, &group->engine, &job->workers);
    CS_TRY(cs_p2p_init(&group->p2p, members, &job->streams));
    CS_TRY(cs_engine_init(&group->engine, members, &job->terms));
    group->funneled = job->control.funneled && cs_spans_nodes(&group->engine);
    members->backend = backend_name(group);
    return parent ? COLLSHIM_OK : cs_plan_check_tuning(&group->engine.shape);
}
