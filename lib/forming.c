/* Forms a group. Each member greets every other over the job's channel, so non-members take no
 * part, and each can name those that are absent. */
#include "base/clock.h"
#include "base/hash.h"
#include "base/try.h"
#include "lib/calls/hosting.h"
#include "lib/diagnostics/failure.h"
#include "lib/group.h"
#include "lib/service.h"

#include <stdlib.h>

typedef struct forming {
    collshim_group *group;
    collshim_group *parent;
    const int *ranks; /* in the parent */
    double timeout;
    uint64_t key; /* the same on all members */
    cs_shm_bootstrap bootstrap;
    uint64_t leaders_bootstrap;
    bool *absent; /* by rank of the parent, or of the world */
} forming;

static int leader_of(const cs_job *job, int world_rank) {
    return job->node.leader_of ? job->node.leader_of[world_rank] : 0;
}

/* Nodes are numbered in the order of their first members. */
static collshim_status lay_out(collshim_group *group) {
    cs_layout *layout = &group->layout;
    int *number_of = calloc((size_t)group->job->size, sizeof *number_of); /* plus one */
    if (!number_of) {
        return cs_no_memory();
    }
    for (int rank = 0; rank < group->size; rank++) {
        int *number = &number_of[leader_of(group->job, group->world_ranks[rank])];
        *number = *number ? *number : ++layout->nodes;
        layout->node_of[rank] = *number - 1;
        layout->sizes[*number - 1]++;
    }
    free(number_of);
    for (int node = 0, end = 0; node < layout->nodes; node++) {
        layout->widest =
            layout->sizes[node] > layout->widest ? layout->sizes[node] : layout->widest;
        layout->firsts[node] = end += layout->sizes[node];
    }
    for (int rank = group->size - 1; rank >= 0; rank--) {
        layout->ranks[--layout->firsts[layout->node_of[rank]]] = rank;
    }
    bool alone = group->size == 1 || !cs_has_peers(group->job);
    group->route = alone ? CS_ALONE : layout->nodes == 1 ? CS_ON_NODE : CS_OVER_NETWORK;
    return COLLSHIM_OK;
}

static collshim_status allocate(forming *state, cs_job *job, int count) {
    size_t size = (size_t)count;
    collshim_group *group = state->group = calloc(1, sizeof *group);
    if (!group) {
        return cs_no_memory();
    }
    group->job = job;
    atomic_fetch_add(&job->references, 1);
    group->references = 1;
    group->size = count;
    group->is_world = !state->parent;
    group->timeout = state->timeout;
    group->last_possible = UINT64_MAX;
    group->shm.segment = CS_NO_SEGMENT;
    group->collectives.clock = group->transfers.clock =
        job->settings.trace_dir[0] ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE;
    cs_queue_init(&group->queue, group);
    cs_messages_init(&group->messages);

    int *ints = group->world_ranks = calloc(6 * size, sizeof *ints);
    group->members = calloc(size, sizeof *group->members);
    group->surveys = calloc(size, sizeof *group->surveys);
    group->sources = calloc(size, sizeof *group->sources);
    state->absent = calloc((size_t)job->size, sizeof *state->absent);
    if (!ints || !group->members || !group->surveys || !group->sources || !state->absent) {
        return cs_no_memory();
    }
    group->tags = ints + size;
    group->layout = (cs_layout){.node_of = ints + 2 * size,
                                .sizes = ints + 3 * size,
                                .firsts = ints + 4 * size,
                                .ranks = ints + 5 * size};
    state->key = state->parent ? state->parent->id : 0;
    for (int rank = 0; rank < count; rank++) {
        ints[rank] = state->parent ? state->parent->world_ranks[state->ranks[rank]] : rank;
        state->key = cs_hash(state->key, (uint64_t)ints[rank]);
        group->rank = ints[rank] == job->rank ? rank : group->rank;
    }
    return lay_out(group);
}

/* Tags are used in rotation, so that a stray message for an old group is long gone. */
static int first_tag(const cs_job *job, uint32_t handle) {
    uint32_t room =
        job->connected ? (uint32_t)(job->transport.max_tag - CS_CHANNEL_TAGS) : INT16_MAX;
    return CS_CHANNEL_TAGS + (int)(handle % (room / CS_LANES) * CS_LANES);
}

static collshim_status enrol(collshim_group *group) {
    cs_job *job = group->job;
    if (job->group_count == COLLSHIM_MAX_GROUPS) {
        return cs_error(COLLSHIM_ERROR_LIMIT, "group_create: there are already %d groups",
                        COLLSHIM_MAX_GROUPS);
    }
    const collshim_group *other;
    do {
        group->handle = job->next_handle++;
        other = LIST_FIRST(&job->groups);
        while (other && first_tag(job, other->handle) != first_tag(job, group->handle)) {
            other = LIST_NEXT(other, link);
        }
    } while (other);
    LIST_INSERT_HEAD(&job->groups, group, link);
    job->group_count++;
    group->members[group->rank] = (cs_member){.handle = group->handle, .greeted = true};
    return COLLSHIM_OK;
}

/* Takes the oldest greeting of each member for this list of ranks. Returns how many it took. */
static int take_greetings(forming *state) {
    collshim_group *group = state->group;
    int leader = cs_ranks_of(&group->layout, group->layout.node_of[group->rank])[0];
    int taken = 0;
    for (cs_parcel *hello = TAILQ_FIRST(&group->job->hellos), *next; hello; hello = next) {
        next = TAILQ_NEXT(hello, link);
        const cs_packet *packet = &hello->packet;
        if (packet->id != state->key || group->members[packet->from].greeted) {
            continue;
        }
        group->members[packet->from].greeted = true;
        group->members[packet->from].handle = (uint32_t)packet->tag;
        state->leaders_bootstrap =
            packet->from == leader ? packet->value : state->leaders_bootstrap;
        group->id += cs_hash(packet->value, (uint64_t)packet->from);
        TAILQ_REMOVE(&group->job->hellos, hello, link);
        free(hello);
        taken++;
    }
    return taken;
}

/* Marks the absent members, or with `only_gone` those that will never come. */
static bool find_absent(forming *state, bool only_gone) {
    const collshim_group *group = state->group;
    bool any = false;
    for (int rank = 0; rank < group->size; rank++) {
        int outer = state->parent ? state->ranks[rank] : rank;
        bool gone =
            group->job->channel.endpoints[group->world_ranks[rank]].presence != CS_PRESENT ||
            (state->parent && state->parent->members[outer].left);
        any |= state->absent[outer] = !group->members[rank].greeted && (gone || !only_gone);
    }
    return any;
}

static void name_absent(const forming *state, const char *opening, double waited) {
    char ranks[CS_MESSAGE_BYTES / 2];
    cs_text text = cs_text_in(ranks, sizeof ranks);
    cs_text_add_ranks(&text, state->absent, state->group->job->size);
    cs_error_format("%s %s after %.1f s: %s did not join. All %d members must make the same call.",
                    state->parent ? "group_create" : "init", opening, waited, ranks,
                    state->group->size);
}

static collshim_status await_greetings(forming *state) {
    collshim_group *group = state->group;
    bool warned = false;
    cs_wait wait = {0};
    for (int missing = group->size - 1; (missing -= take_greetings(state));) {
        if (state->parent) {
            CS_TRY(cs_group_check(state->parent, "group_create"));
        }
        double waited = wait.started > 0 ? cs_now() - wait.started : 0;
        if (find_absent(state, true)) {
            name_absent(state, "found that a member has left or was lost", waited);
            return COLLSHIM_ERROR_PEER_LOST;
        }
        if (waited > cs_group_timeout(group) && find_absent(state, false)) {
            name_absent(state, "timed out", waited);
            return COLLSHIM_ERROR_TIMEOUT;
        }
        if (!warned && waited > group->job->settings.warn_after && find_absent(state, false)) {
            warned = true;
            name_absent(state, "is still waiting", waited);
            cs_log(CS_LOG_WARN, "%s", collshim_last_error());
        }
        cs_service_poll(group->job, &wait);
    }
    return COLLSHIM_OK;
}

static collshim_status greet(forming *state) {
    collshim_group *group = state->group;
    /* A bootstrap's name is random, so with a stand-in for it the greetings also give a fresh id.
     */
    cs_packet hello = {.kind = CS_HELLO,
                       .id = state->key,
                       .tag = (int32_t)group->handle,
                       .value = state->bootstrap.name ? state->bootstrap.name : cs_random()};
    group->id = cs_hash(hello.value, (uint64_t)group->rank);
    if (group->route == CS_ALONE) {
        return COLLSHIM_OK;
    }
    if (state->parent) {
        /* The others' greetings may be followed by unread news that they have given up. */
        while (cs_service_progress(group->job)) {
        }
        CS_TRY(cs_group_check(state->parent, "group_create"));
    }
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank) {
            CS_TRY(cs_group_post(group, rank, hello, NULL));
        }
    }
    collshim_status status = await_greetings(state);
    cs_service_hand_over(group->job);
    for (int rank = 0; rank < group->size; rank++) {
        group->tags[rank] = first_tag(group->job, group->members[rank].handle);
        if (group->job->channel.endpoints[group->world_ranks[rank]].presence == CS_LOST) {
            cs_group_note_loss(group, group->world_ranks[rank]);
        }
    }
    return status;
}

static collshim_status open_routes(forming *state) {
    collshim_group *group = state->group;
    int neighbours = group->layout.sizes[group->layout.node_of[group->rank]];
    if (group->route != CS_ALONE && neighbours > 1) {
        CS_TRY(cs_segment_share(&state->bootstrap, state->leaders_bootstrap, neighbours,
                                cs_shm_segment_bytes(neighbours, group->job->chunk),
                                cs_hosting_patience(group), &group->shm.segment));
        CS_TRY(cs_hosting_open_shm(group));
    }
    return group->route == CS_OVER_NETWORK ? cs_hosting_open_network(group) : COLLSHIM_OK;
}

static collshim_status form(forming *state, bool *enrolled) {
    collshim_group *group = state->group;
    cs_job *job = group->job;
    int node = group->layout.node_of[group->rank];
    if (group->route != CS_ALONE && group->layout.sizes[node] > 1 &&
        cs_ranks_of(&group->layout, node)[0] == group->rank) {
        CS_TRY(cs_shm_bootstrap_open(&state->bootstrap));
    }
    cs_job_lock(job);
    collshim_status status = enrol(group);
    *enrolled = status == COLLSHIM_OK;
    if (*enrolled && (status = greet(state)) != COLLSHIM_OK && state->parent) {
        /* Greetings are now out of step, so the parent can make no more groups. */
        cs_saved_error cause = cs_error_save();
        cs_group_fail(state->parent, status, cause.message);
        cs_error_restore(&cause);
    }
    cs_job_unlock(job);
    return status == COLLSHIM_OK ? open_routes(state) : status;
}

collshim_status cs_group_form(cs_job *job, collshim_group *parent, const int *ranks, int count,
                              double timeout, collshim_group **formed) {
    forming state = {.parent = parent, .ranks = ranks, .timeout = timeout};
    bool enrolled = false;
    collshim_status status = allocate(&state, job, count);
    if (status == COLLSHIM_OK) {
        status = form(&state, &enrolled);
    }
    cs_shm_bootstrap_close(&state.bootstrap);
    free(state.absent);
    collshim_group *group = state.group;
    if (status == COLLSHIM_OK) {
        cs_job_lock(job);
        group->stage = CS_FORMED;
        cs_job_unlock(job);
        cs_log(CS_LOG_INFO, "rank %d of %d%s uses %s: %s", group->rank, group->size,
               parent ? " in a subgroup" : "", cs_group_backend_name(group), job->reason);
        *formed = group;
        return COLLSHIM_OK;
    }
    cs_saved_error cause = cs_error_save();
    if (enrolled) {
        cs_job_lock(job);
        cs_group_failf(group, status, "rank %d could not join: %s", group->rank, cause.message);
        cs_job_unlock(job);
        cs_group_leave(group, 0, true);
    }
    if (group) {
        cs_group_release(group);
    }
    cs_error_restore(&cause);
    return status;
}

static collshim_status check_members(const collshim_group *parent, const int *ranks, int count,
                                     bool *listed) {
    for (int i = 0; i < count; i++) {
        if (ranks[i] < 0 || ranks[i] >= parent->size) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT,
                            "group_create: there is no rank %d in a group of %d", ranks[i],
                            parent->size);
        }
        if (listed[ranks[i]]) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT, "group_create: rank %d is listed twice",
                            ranks[i]);
        }
        listed[ranks[i]] = true;
    }
    return listed[parent->rank] ? COLLSHIM_OK
                                : cs_error(COLLSHIM_ERROR_ARGUMENT,
                                           "group_create: only members call it, and rank %d is not "
                                           "in the list",
                                           parent->rank);
}

collshim_status collshim_group_create(collshim_group *parent, const int *ranks, int count,
                                      double timeout, collshim_group **group) {
    if (group) {
        *group = NULL;
    }
    CS_TRY(cs_group_check(parent, "group_create"));
    if (!group || !ranks || count < 1) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_create: needs one rank or more, and a place for the new group");
    }
    if (!(timeout >= 0)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "group_create: the timeout is %g; give seconds, or 0 for the parent's",
                        timeout);
    }
    bool *listed = calloc((size_t)parent->size, sizeof *listed);
    collshim_status status = listed ? check_members(parent, ranks, count, listed) : cs_no_memory();
    free(listed);
    CS_TRY(status);
    cs_group_visit(parent);
    status = cs_group_form(parent->job, parent, ranks, count,
                           timeout > 0 ? timeout : cs_group_timeout(parent), group);
    return cs_group_end_visit(parent, status);
}
