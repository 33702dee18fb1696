#include "lib/coll/setup.h"

#include "lib/coll/deadlines.h"
#include "lib/coll/execute.h"
#include "lib/coll/hand_over.h"
#include "lib/coll/tuning.h"
#include "lib/control/watchdog.h"
#include "lib/shm/pair.h"

#include <stdlib.h>

/* Nodes are numbered in the order of their first members. */
static collshim_status lay_out(const cs_members *group, cs_layout *layout) {
    size_t size = (size_t)group->size;
    int *ints = layout->node_of = calloc(4 * size, sizeof *ints);
    int *number_of = calloc((size_t)group->control->size, sizeof *number_of); /* plus one */
    if (!ints || !number_of) {
        free(number_of);
        return cs_no_memory();
    }
    *layout = (cs_layout){
        .node_of = ints, .sizes = ints + size, .firsts = ints + 2 * size, .ranks = ints + 3 * size};
    const int *leader_of = group->control->node->leader_of;
    for (int rank = 0; rank < group->size; rank++) {
        int *number = &number_of[leader_of ? leader_of[group->world_ranks[rank]] : 0];
        *number = *number ? *number : ++layout->nodes;
        layout->node_of[rank] = *number - 1;
        layout->sizes[*number - 1]++;
    }
    free(number_of);
    for (int node = 0, end = 0; node < layout->nodes; node++) {
        layout->widest =
            layout->sizes[node] > layout->widest ? layout->sizes[node] : layout->widest;
        layout->narrowest = !node || layout->sizes[node] < layout->narrowest ? layout->sizes[node]
                                                                             : layout->narrowest;
        layout->firsts[node] = end += layout->sizes[node];
    }
    for (int rank = group->size - 1; rank >= 0; rank--) {
        layout->ranks[--layout->firsts[layout->node_of[rank]]] = rank;
    }
    return COLLSHIM_OK;
}

static const cs_neighbour *neighbour_of(const cs_node *node, int world_rank) {
    const cs_neighbour *found = node->neighbours;
    while (found->rank != world_rank) {
        found++;
    }
    return found;
}

/* Finds where the group's ranks on this node are bound, and how many threads they all have. */
static collshim_status survey_node(cs_engine *engine) {
    const cs_members *group = engine->group;
    const cs_node *node = group->control->node;
    cs_shape *shape = &engine->shape;
    cs_site *sites = calloc((size_t)shape->node_size, sizeof *sites);
    if (!sites) {
        return cs_no_memory();
    }
    bool shares = shape->node_size > 1;
    const int *ranks = cs_ranks_of(&engine->layout, engine->layout.node_of[group->rank]);
    int threads = shares ? INT_MAX : 1;
    for (int place = 0; shares && place < shape->node_size; place++) {
        const cs_neighbour *neighbour = neighbour_of(node, group->world_ranks[ranks[place]]);
        sites[place] = neighbour->site;
        threads = neighbour->threads < threads ? neighbour->threads : threads;
    }
    collshim_status status = cs_levels_init(&engine->levels, sites, shape->node_size,
                                            cs_place_in_node(&engine->layout, group->rank));
    free(sites);
    shape->threads = cs_lanes_at_most(threads);
    shape->caches = cs_levels_domains(&engine->levels, CS_CACHE);
    shape->out_of_order = engine->levels.out_of_order;
    shape->crowded = node->crowded;
    return status;
}

collshim_status cs_engine_init(cs_engine *engine, cs_members *group, const cs_engine_terms *terms) {
    engine->group = group;
    engine->kernels = terms->kernels;
    engine->logs = group->control->settings->log == CS_LOG_DEBUG;
    engine->threads = terms->threads;
    engine->segment = CS_NO_SEGMENT;
    CS_TRY(lay_out(group, &engine->layout));
    const cs_layout *layout = &engine->layout;
    cs_shape *shape = &engine->shape;
    *shape = terms->shape;
    shape->ranks = group->size;
    shape->nodes = layout->nodes;
    /* A mock's peers are not there to share memory with. */
    shape->widest = group->alone ? 1 : layout->widest;
    shape->node_size = group->alone ? 1 : layout->sizes[layout->node_of[group->rank]];
    shape->narrowest = group->alone ? 1 : layout->narrowest;
    CS_TRY(survey_node(engine));
    cs_shape_complete(shape);
    engine->counts = calloc((size_t)group->size, sizeof *engine->counts);
    engine->sources = calloc((size_t)group->size, sizeof *engine->sources);
    return engine->counts && engine->sources ? COLLSHIM_OK : cs_no_memory();
}

void cs_engine_free(cs_engine *engine) {
    free(engine->layout.node_of);
    cs_levels_free(&engine->levels);
    free(engine->counts);
    free(engine->sources);
}

static collshim_status open_steps(cs_shm_group *shm, const cs_shm_group *model, size_t offset,
                                  bool distance_matters) {
    *shm = *model;
    shm->regions += offset;
    CS_TRY(cs_shm_open(shm));
    return shm->size == 2 ? cs_pair_open(shm, distance_matters) : COLLSHIM_OK;
}

static collshim_status open_lanes(cs_engine *engine, const cs_shm_group *model,
                                  bool distance_matters) {
    engine->lanes = calloc((size_t)engine->shape.threads, sizeof *engine->lanes);
    if (!engine->lanes) {
        return cs_no_memory();
    }
    size_t region = cs_shm_region_bytes(model->size, model->chunk);
    for (size_t i = 0; i < (size_t)engine->shape.threads; i++) {
        cs_lane *lane = &engine->lanes[i];
        CS_TRY(open_steps(&lane->shm, model, (1 + i) * region, distance_matters));
        if (!(lane->parts = calloc(4 * (size_t)model->size, sizeof *lane->parts))) {
            return cs_no_memory();
        }
    }
    return COLLSHIM_OK;
}

/* Each rank has a region, another for each lane, and its mailboxes. Nothing here touches them. */
static collshim_status open_node(cs_engine *engine, const cs_engine_terms *terms,
                                 const cs_shm_bootstrap *bootstrap, uint64_t leaders) {
    const cs_shape *shape = &engine->shape;
    const cs_control *control = engine->group->control;
    size_t lanes = shape->threads > 1 ? (size_t)shape->threads : 0;
    size_t regions = (1 + lanes) * cs_shm_region_bytes(shape->node_size, shape->chunk);
    size_t each = regions + cs_whole_pages(CS_MAILBOXES_ROOM);
    size_t header = cs_whole_pages(sizeof(cs_shm_header));
    CS_TRY(cs_segment_share(bootstrap, leaders, shape->node_size,
                            header + each * (size_t)shape->node_size, cs_patience_of(engine->group),
                            &engine->segment));
    cs_shm_group model = {
        .rank = cs_place_in_node(&engine->layout, engine->group->rank),
        .size = shape->node_size,
        .chunk = shape->chunk,
        .waiter = {.spins = control->spins, .pause = cs_pause_on_node, .context = engine},
        .levels = &engine->levels,
        .any_order = shape->any_order,
        .kernels = engine->kernels,
        .common_kernels =
            control->node->mixed_kernels ? cs_kernels_find("portable") : engine->kernels,
        .header = (cs_shm_header *)engine->segment.base,
        .regions = engine->segment.base + header,
        .region_bytes = each};
    cs_topology_place(cs_shm_region(&model, model.rank), each);
    if (!cs_spans_nodes(engine)) {
        engine->mail = (cs_mailboxes){.shm = &engine->shm, .rings = model.regions + regions};
    }
    CS_TRY(open_steps(&engine->shm, &model, 0, terms->distance_matters));
    return lanes ? open_lanes(engine, &model, terms->distance_matters) : COLLSHIM_OK;
}

static collshim_status open_network(cs_engine *engine) {
    cs_members *group = engine->group;
    const collshim_transport *transport = group->control->transport;
    engine->net = (cs_network){.transport = transport,
                               .hooks = {engine, cs_pause_on_network, cs_execute_on_node,
                                         cs_execute_natively, cs_execute_has_failed},
                               .layout = &engine->layout,
                               .rank = group->rank,
                               .size = group->size,
                               .world_ranks = group->world_ranks,
                               .tags = group->tags,
                               .flight_bytes = engine->shape.flight_bytes};
    CS_TRY(cs_network_open(&engine->net));
    if (!engine->shape.offers) {
        return COLLSHIM_OK;
    }
    CS_TRY(cs_agree_to_block(engine));
    cs_watchdog_arm(group, cs_members_timeout(group));
    collshim_status status =
        transport->team_open(transport->context, group->world_ranks, group->size,
                             (int)(group->id % INT16_MAX), &engine->native_comm);
    cs_watchdog_disarm(group);
    atomic_fetch_add(&group->control->native_comms, engine->native_comm != NULL);
    return status;
}

void cs_engine_do_without_comm(cs_engine *engine) {
    engine->shape.out_of_comms = engine->shape.offers;
    engine->shape.offers = NULL;
}

collshim_status cs_engine_open(cs_engine *engine, const cs_engine_terms *terms,
                               const cs_shm_bootstrap *bootstrap, uint64_t leaders) {
    if (engine->shape.node_size > 1) {
        CS_TRY(open_node(engine, terms, bootstrap, leaders));
    }
    return cs_spans_nodes(engine) ? open_network(engine) : COLLSHIM_OK;
}

void cs_engine_tune(cs_engine *engine, const cs_tuning *tuning) {
    engine->shape.tuning = tuning;
    engine->shape.any_order = engine->shm.any_order = tuning && tuning->any_order;
    for (int i = 0; engine->lanes && i < engine->shape.threads; i++) {
        engine->lanes[i].shm.any_order = engine->shape.any_order;
    }
    memset(engine->latest, 0, sizeof engine->latest);
}

void cs_engine_close(cs_engine *engine) {
    for (int i = 0; engine->lanes && i < engine->shape.threads; i++) {
        cs_shm_close(&engine->lanes[i].shm);
        free(engine->lanes[i].parts);
    }
    free(engine->lanes);
    cs_shm_close(&engine->shm);
    cs_segment_close(&engine->segment);
    cs_network_close(&engine->net, &engine->group->control->lost_scratch);
    /* A peer of a failed group may be inside the transport's collective. */
    if (engine->native_comm && cs_members_failure(engine->group) == COLLSHIM_OK) {
        engine->group->control->transport->team_close(engine->native_comm);
        atomic_fetch_sub(&engine->group->control->native_comms, 1);
    }
}
