/* Making, querying and destroying groups. */
#include "tests/scenarios/scenario.h"
#include "tests/trial/random.h"

#include <stdlib.h>
#include <string.h>

/* Returns the subgroup of `count` shuffled ranks, or NULL to those outside it. `world_ranks` maps
 * the parent's ranks on entry, and the subgroup's on return. */
static collshim_group *shuffled_subgroup(collshim_group *parent, int count, uint64_t seed,
                                         int32_t *world_ranks) {
    int size = collshim_group_size(parent);
    int *order = allocate((size_t)size, sizeof *order);
    int32_t *expected = allocate((size_t)size, sizeof *expected);
    int32_t mine = world_ranks[collshim_group_rank(parent)];
    random_permutation(&seed, order, size);
    collshim_group *group = NULL;
    for (int i = 0; i < count; i++) {
        expected[i] = world_ranks[order[i]];
        if (expected[i] == mine) {
            CHECK_OK(collshim_group_create(parent, order, count, 0, &group));
            CHECK(collshim_group_rank(group) == i && collshim_group_size(group) == count);
        }
    }
    if (group) {
        CHECK_OK(
            collshim_all_gather_into_tensor(group, &mine, world_ranks, 1, COLLSHIM_INT32, NULL));
        CHECK(memcmp(world_ranks, expected, (size_t)count * sizeof *expected) == 0);
    }
    free(expected);
    free(order);
    return group;
}

static void check_every_operation(collshim_group *group) {
    trial call = {.dtype = COLLSHIM_FLOAT32, .uneven = true};
    for (; call.operation <= COLLSHIM_OP_SEND; call.operation++) {
        for (call.count = 2; call.count <= 20000; call.count *= 10000) {
            call.root = (int)(++call.seed % (uint64_t)collshim_group_size(group));
            trial_check(group, &call);
        }
    }
}

/* Each group loses one rank of its parent, which is destroyed before the group is used. */
static void nested_groups(member *self) {
    int32_t *world_ranks = allocate((size_t)self->size, sizeof *world_ranks);
    for (int i = 0; i < self->size; i++) {
        world_ranks[i] = i;
    }
    CHECK_OK(collshim_group_set_timeout(self->world, 77));
    for (int count = self->size; count > 0 && self->world; count--) {
        collshim_group *group = shuffled_subgroup(self->world, count, (uint64_t)count, world_ranks);
        CHECK_OK(collshim_group_destroy(self->world));
        self->world = group;
        if (group) {
            CHECK(info_of(group).timeout == 77);
            check_every_operation(group);
        }
    }
    free(world_ranks);
}

/* Ranks belong to different numbers of groups, and each group has a call in flight at once. */
static void overlapping_groups(member *self) {
    enum { GROUPS = 12 };
    collshim_group *groups[GROUPS] = {0};
    trial_run *runs[GROUPS] = {0};
    int32_t *world_ranks = allocate((size_t)self->size, sizeof *world_ranks);
    for (int g = 0; g < GROUPS; g++) {
        for (int i = 0; i < self->size; i++) {
            world_ranks[i] = i;
        }
        /* Every list is used twice. */
        groups[g] =
            shuffled_subgroup(self->world, 1 + (g / 2 + 1) % self->size, g / 2, world_ranks);
    }
    for (int i = 0; i < GROUPS; i++) {
        int g = self->rank % 2 ? i : GROUPS - 1 - i; /* groups have no order among them */
        trial call = {.seed = g, .dtype = COLLSHIM_INT32, .count = g % 3 ? 50000 : 5};
        call.completion = COMPLETION_WAIT;
        runs[g] = groups[g] ? trial_start(groups[g], &call) : NULL;
    }
    for (int g = 0; g < GROUPS; g++) {
        CHECK_OK(runs[g] ? trial_finish(runs[g], NULL) : COLLSHIM_OK);
        CHECK_OK(collshim_group_destroy(groups[g]));
    }
    free(world_ranks);
}

static void many_groups_in_turn(member *self) {
    for (uint64_t i = 0; i < 600; i++) {
        collshim_group *group = copy_of(self->world);
        trial_check(group, &(trial){.seed = i,
                                    .operation = i % 2 ? COLLSHIM_OP_SEND : COLLSHIM_OP_ALL_REDUCE,
                                    .dtype = COLLSHIM_INT32,
                                    .count = 4});
        CHECK_OK(collshim_group_destroy(group));
    }
}

/* A transport with the fewest tags has them for about 8,190 groups. Groups of one use them up, and
 * the copies that come next must pass over the world's, which has a call in flight with each. */
static void tags_come_round(member *self) {
    for (int i = 0; i < 8180; i++) {
        collshim_group *group = NULL;
        CHECK_OK(collshim_group_create(self->world, &self->rank, 1, 0, &group));
        CHECK_OK(collshim_group_destroy(group));
    }
    trial call = {.dtype = COLLSHIM_INT32, .count = 5, .completion = COMPLETION_WAIT};
    for (; call.seed < 20; call.seed++) {
        collshim_group *groups[] = {self->world, copy_of(self->world)};
        trial_run *run = trial_start(groups[self->rank % 2], &call);
        sleep_for(0.002);
        trial_check(groups[1 - self->rank % 2], &call);
        CHECK_OK(trial_finish(run, NULL));
        trial_check(groups[1], &(trial){.operation = COLLSHIM_OP_SEND, .count = 9});
        CHECK_OK(collshim_group_destroy(groups[1]));
    }
}

static void two_worlds(member *self) {
    collshim_group *second = NULL;
    collshim_config config = {.struct_size = sizeof config, .timeout = 123};
    CHECK_OK(self->init(self, config, &second));
    CHECK(collshim_group_rank(second) == self->rank && info_of(second).timeout == 123);
    trial call = {.dtype = COLLSHIM_INT32, .count = 30000, .completion = COMPLETION_WAIT};
    trial_run *run = trial_start(self->rank % 2 ? second : self->world, &call);
    trial_check(self->rank % 2 ? self->world : second, &call);
    CHECK_OK(trial_finish(run, NULL));

    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_abort(second, NULL));
    collshim_group_destroy(second);
    check_usable(self->world);
}

/* group-info:NODES, where ranks can share memory */
static void group_info(member *self) {
    collshim_group_info info = info_of(self->world);
    CHECK(*info.name && *info.reason);
    CHECK(info.nodes == scenario_argument(self, 0, 1));
    CHECK_THAT(info.shared_bytes <= 8 * (size_t)MIB, "%zu bytes are shared", info.shared_bytes);

    int32_t *sizes = allocate((size_t)info.nodes, sizeof *sizes);
    CHECK(info.node >= 0 && info.node < info.nodes);
    sizes[info.node] = 1;
    CHECK_OK(collshim_all_reduce(self->world, sizes, sizes, (size_t)info.nodes, COLLSHIM_INT32,
                                 COLLSHIM_SUM, NULL));
    CHECK(sizes[info.node] == info.node_size);
    free(sizes);
}

const scenario group_scenarios[] = {
    {"nested-groups", nested_groups},
    {"overlapping-groups", overlapping_groups},
    {"many-groups-in-turn", many_groups_in_turn},
    {"tags-come-round", tags_come_round},
    {"two-worlds", two_worlds},
    {"group-info", group_info},
    {NULL, NULL},
};
