/* Resources that give out. The linker's --wrap sends the library's allocations here. */
#include "lib/api/group.h"
#include "tests/simulator/simulator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The allocation that takes it from 1 to 0 fails. */
static atomic_long countdown;

static _Thread_local long allocations, locks;
static _Thread_local pthread_mutex_t *outermost_lock;
static atomic_long all_allocations;

long count_allocations(void) {
    return all_allocations;
}

bool holds_a_lock(void) {
    return outermost_lock;
}

static bool fails(void) {
    atomic_fetch_add_explicit(&all_allocations, 1, memory_order_relaxed);
    allocations++;
    if (atomic_load_explicit(&countdown, memory_order_relaxed) <= 0 ||
        atomic_fetch_sub_explicit(&countdown, 1, memory_order_relaxed) != 1) {
        return false;
    }
    errno = ENOMEM;
    return true;
}

_Thread_local pthread_barrier_t *before_sharing;

static int held_up_if_shared(int flags) {
    if (before_sharing && flags & MAP_SHARED) {
        pthread_barrier_wait(before_sharing);
        pthread_barrier_wait(before_sharing);
        before_sharing = NULL;
    }
    return flags;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses):
 * the linker chooses these names. */
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return fails() ? (failure) : __real_##name arguments;                                      \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t from),
     (at, size, access, held_up_if_shared(flags), file, from))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *how, void *(*run)(void *), void *argument),
     (thread, how, run, argument))

int __real_pthread_mutex_lock(pthread_mutex_t *lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t *lock) {
    locks++;
    outermost_lock = outermost_lock ? outermost_lock : lock;
    return __real_pthread_mutex_lock(lock);
}

int __real_pthread_mutex_unlock(pthread_mutex_t *lock);
int __wrap_pthread_mutex_unlock(pthread_mutex_t *lock) {
    outermost_lock = outermost_lock == lock ? NULL : outermost_lock;
    return __real_pthread_mutex_unlock(lock);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static const trial calls[] = {
    {.dtype = COLLSHIM_INT32, .count = 3, .completion = COMPLETION_WAIT},
    {.dtype = COLLSHIM_BFLOAT16, .count = 9000, .extra_tensors = 2, .overlap = OVERLAP_RECV_LATER},
    {.operation = COLLSHIM_OP_ALL_TO_ALL,
     .count = 50,
     .uneven = true,
     .recv_layout = LAYOUT_STEPPED},
    {.operation = COLLSHIM_OP_SEND, .count = 5},
    {.operation = COLLSHIM_OP_SEND, .count = 200000, .send_layout = LAYOUT_REVERSED},
    {.operation = COLLSHIM_OP_BARRIER},
};

static void give_up_if_failed(collshim_group *group, collshim_status status) {
    if (status != COLLSHIM_OK) {
        CHECK(*collshim_last_error());
        CHECK_OK(group ? collshim_group_abort(group, NULL) : COLLSHIM_OK);
    }
}

/* Any step may fail, but none may crash, hang or give a wrong result. */
static void live_a_short_life(member *self) {
    collshim_group *world = NULL;
    collshim_group *group = NULL;
    void *buffer = NULL;
    int ranks[] = {1, 0};
    collshim_config config = {.struct_size = sizeof config, .timeout = 0.5};
    collshim_status status = self->init(self, config, &world);
    if (status == COLLSHIM_OK && self->rank < 2) {
        status = collshim_group_create(world, ranks, 2, 0, &group);
    }
    if (status == COLLSHIM_OK) {
        status = collshim_buffer_create(world, 100, &buffer);
    }
    for (size_t i = 0; i < LENGTH(calls) && status == COLLSHIM_OK; i++) {
        status = trial_try(world, &calls[i]);
    }
    give_up_if_failed(world, status);
    CHECK_OK(collshim_buffer_destroy(buffer));
    collshim_group_destroy(group);
    collshim_group_destroy(world);
}

/* scarce-memory[:STEP,FIRST] needs two ranks or more. */
static void scarce_memory(member *self) {
    pthread_barrier_t *all_threads = ((simulated_rank *)self)->all_threads;
    long step = scenario_argument(self, 0, 1);
    long doomed = scenario_argument(self, 1, 1);
    CHECK_OK(collshim_group_destroy(self->world));
    self->world = NULL;
    for (bool reached = true; reached; doomed += step) {
        if (pthread_barrier_wait(all_threads)) {
            countdown = doomed;
        }
        pthread_barrier_wait(all_threads);
        live_a_short_life(self);
        pthread_barrier_wait(all_threads);
        reached = countdown <= 0;
    }
    pthread_barrier_wait(all_threads);
    countdown = 0;
    CHECK_THAT(doomed > 20, "the library's allocations do not come here");
    dprintf(STDOUT_FILENO, "rank %d outlived failures up to allocation %ld\n", self->rank, doomed);
}

/* Rank 0's transport starts to refuse sends while many wait their turn. Needs two ranks. */
static void refused_sends(member *self) {
    enum { BACKLOG = 2000 };
    simulated_rank *thread = (simulated_rank *)self;
    CHECK_OK(collshim_barrier(self->world, NULL));
    pthread_barrier_wait(thread->all_threads);
    if (self->rank == 0) {
        static const char data[1000];
        for (int i = 0; i < BACKLOG; i++) {
            collshim_request *request = NULL;
            CHECK_OK(collshim_send(self->world, data, sizeof data, COLLSHIM_INT8, 1, 0, &request));
            collshim_request_destroy(request);
        }
        fabric_refuse_sends(thread->net, 0);
        CHECK_ERROR(collshim_barrier(self->world, NULL), COLLSHIM_ERROR_PEER_LOST, "rank 1");
    }
    pthread_barrier_wait(thread->all_threads);
    CHECK_OK(collshim_group_abort(self->world, NULL));
    collshim_group_destroy(self->world);
    self->world = NULL;
}

/* Needs a blocking fabric. */
static void refused_any_source(member *self) {
    fabric_refuse_any_source(((simulated_rank *)self)->net, self->rank);
    for (size_t count = 1; count < 100000; count *= 4) {
        trial_check(self->world, &(trial){.operation = COLLSHIM_OP_SEND, .count = count});
        CHECK_OK(collshim_group_destroy(copy_of(self->world)));
    }
}

/* The second message must not pass for the first. */
static void dropped_send(member *self) {
    int value = 0;
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_set_timeout(self->world, 2));
    if (self->rank == 0) {
        fabric_drop_a_send(((simulated_rank *)self)->net, 0);
        for (; value < 2; value++) {
            CHECK_OK(collshim_send(self->world, &value, 1, COLLSHIM_INT32, 1, 0, NULL));
        }
    } else {
        CHECK_ERROR(collshim_recv(self->world, &value, 1, COLLSHIM_INT32, 0, 0, NULL, NULL),
                    COLLSHIM_ERROR_PEER_LOST, "rank 0 was lost");
    }
    pthread_barrier_wait(((simulated_rank *)self)->all_threads);
    collshim_group_destroy(self->world);
    self->world = NULL;
}

/* For ranks on one node. */
static void small_calls_need_nothing(member *self) {
    float *send = allocate((size_t)self->size, 256 * sizeof *send);
    float *recv = allocate((size_t)self->size, 256 * sizeof *recv);
    collshim_group *world = self->world;
    CHECK(allocations > 0 && locks > 0);
    allocations = locks = 0;
    for (size_t count = 1; count <= 256; count *= 4) {
        CHECK_OK(collshim_barrier(world, NULL));
        CHECK_OK(
            collshim_all_reduce(world, send, recv, count, COLLSHIM_FLOAT32, COLLSHIM_SUM, NULL));
        CHECK_OK(
            collshim_reduce(world, send, recv, count, COLLSHIM_FLOAT32, COLLSHIM_SUM, 0, NULL));
        CHECK_OK(collshim_broadcast(world, send, count, COLLSHIM_FLOAT32, 0, NULL));
        CHECK_OK(collshim_all_gather_into_tensor(world, send, recv, count, COLLSHIM_FLOAT32, NULL));
        CHECK_OK(collshim_reduce_scatter_tensor(world, send, recv, count, COLLSHIM_FLOAT32,
                                                COLLSHIM_SUM, NULL));
    }
    CHECK_THAT(!allocations && !locks, "they took %ld allocations and %ld locks", allocations,
               locks);
    free(send);
    free(recv);
}

/* Listing the elements of any of these would take an allocation. */
static void slices_are_judged_by_strides(member *self) {
    enum { SIDE = 1000, PLANE = SIDE * SIDE, HALF = SIDE / 2, SLICES = 4 };
    const struct {
        int64_t shape[2], strides[2], starts[SLICES];
    } cuts[] = {
        {{1, SIDE}, {0, 1}, {0, SIDE, 2L * SIDE, 3L * SIDE}}, /* rows */
        {{1, SIDE}, {0, 1}, {3L * SIDE, SIDE, 2L * SIDE, 0}}, /* out of order */
        {{SIDE, 1}, {SIDE, 1}, {0, 1, 2, 3}},                 /* columns */
        {{HALF, 1}, {-SIDE, 1}, {PLANE + 2, PLANE - SIDE, PLANE + 1, PLANE + 999}}, /* staggered */
        {{HALF, HALF}, {SIDE, 1}, {0, HALF, PLANE / 2, PLANE / 2 + HALF}},          /* tiles */
        {{HALF, HALF}, {2, 2L * SIDE}, {0, 1, SIDE, SIDE + 1}}, /* x[i::2, j::2].T */
    };
    int8_t *matrix = allocate(2, PLANE);
    for (size_t cut = 0; cut < LENGTH(cuts); cut++) {
        collshim_tensor slices[SLICES];
        for (size_t i = 0; i < SLICES; i++) {
            slices[i] = collshim_strided(matrix + cuts[cut].starts[i], 2, cuts[cut].shape,
                                         cuts[cut].strides);
        }
        allocations = 0;
        CHECK_OK(collshim_check_tensors(slices, SLICES, COLLSHIM_INT8, true));
        CHECK_THAT(!allocations, "cut %zu took an allocation", cut);
        CHECK_OK(collshim_broadcast_coalesced(self->world, slices, SLICES, COLLSHIM_INT8, 0, NULL));
    }
    free(matrix);
}

static int resident_pages(void *start, size_t bytes) {
    unsigned char pages[64] = {0};
    CHECK(bytes <= sizeof pages * 4 * KIB && mincore(start, bytes, pages) == 0);
    int count = 0;
    for (size_t i = 0; i < sizeof pages; i++) {
        count += pages[i] & 1;
    }
    return count;
}

/* Of a group's two flight recorders and its accounts of messages. */
static int pages_of_records(const collshim_group *group) {
    return resident_pages(group->members.collectives.recorder.entries,
                          2 * sizeof(cs_entry[CS_RECORDS])) +
           resident_pages(group->p2p.accounts, sizeof(cs_account));
}

/* Needs two ranks or more. */
static void records_wait_for_use(member *self) {
    collshim_group *group = copy_of(self->world);
    CHECK_THAT(sizeof *group <= 8 * (size_t)KIB, "a group takes %zu bytes", sizeof *group);
    CHECK(pages_of_records(group) == 0);
    CHECK_OK(collshim_barrier(self->world, NULL));
    trial_check(group, &(trial){.operation = COLLSHIM_OP_SEND, .count = 1});
    CHECK(pages_of_records(group) > 0);
    CHECK_OK(collshim_group_destroy(group));
}

const scenario scarcity_scenarios[] = {
    {"records-wait-for-use", records_wait_for_use},
    {"slices-are-judged-by-strides", slices_are_judged_by_strides},
    {"small-calls-need-nothing", small_calls_need_nothing},
    {"refused-any-source", refused_any_source},
    {"dropped-send", dropped_send},
    {"refused-sends", refused_sends},
    {"scarce-memory", scarce_memory},
    {NULL, NULL}};
