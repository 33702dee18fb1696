/* Point to point. */
#include "tests/scenarios/scenario.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct message {
    int32_t *data;
    size_t count;
    collshim_message_info info;
    collshim_request *request;
} message;

/* Short and long messages take different ways, and must not overtake each other. */
static const size_t counts[] = {300000, 1, 0, 12, 13, 2048, 20000, 3, 70000, 5};
enum { ROOM = 300001, MESSAGES = LENGTH(counts) };

static int32_t value_at(int source, int label, size_t index) {
    return (int32_t)index * 31 + source * 1000003 + label * 1009 + 1;
}

static int next_rank(const member *self) {
    return (self->rank + 1) % self->size;
}

static int previous_rank(const member *self) {
    return (self->rank + self->size - 1) % self->size;
}

static void start_send(message *m, collshim_group *group, int destination, int tag, int label) {
    m->count = counts[label % MESSAGES];
    m->data = allocate(m->count, sizeof *m->data);
    for (size_t i = 0; i < m->count; i++) {
        m->data[i] = value_at(collshim_group_rank(group), label, i);
    }
    CHECK_OK(
        collshim_send(group, m->data, m->count, COLLSHIM_INT32, destination, tag, &m->request));
}

static void finish_send(message *m) {
    CHECK_OK(collshim_request_wait(m->request, 0));
    collshim_request_destroy(m->request);
    free(m->data);
}

static void start_recv(message *m, collshim_group *group, int source, int tag) {
    m->data = allocate(ROOM, sizeof *m->data);
    m->info = (collshim_message_info){.struct_size = sizeof m->info, .source = -2};
    CHECK_OK(
        collshim_recv(group, m->data, ROOM, COLLSHIM_INT32, source, tag, &m->info, &m->request));
}

static void finish_recv(message *m, int source, int label) {
    CHECK_OK(collshim_request_wait(m->request, 0));
    collshim_request_destroy(m->request);
    CHECK_THAT(m->info.source == source && m->info.count == counts[label % MESSAGES],
               "message %d from rank %d came as %zu elements from rank %d", label, source,
               m->info.count, m->info.source);
    for (size_t i = 0; i < m->info.count; i++) {
        CHECK(m->data[i] == value_at(source, label, i));
    }
    CHECK(m->data[m->info.count] == 0 && m->data[ROOM - 1] == 0);
    free(m->data);
}

/* A collective passes between the two halves, while the first is unmatched. */
static void keeps_order(const member *self, bool receives_first) {
    message sent[MESSAGES];
    message received[MESSAGES];
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < MESSAGES; i++) {
            if (half == receives_first) {
                start_send(&sent[i], self->world, next_rank(self), 7, i);
            } else {
                start_recv(&received[i], self->world, previous_rank(self), 7);
            }
        }
        check_usable(self->world);
    }
    for (int i = MESSAGES - 1; i >= 0; i--) {
        finish_recv(&received[i], previous_rank(self), i);
        finish_send(&sent[i]);
    }
}

static void matches_by_tag_and_group(const member *self) {
    static const int tags[MESSAGES / 2] = {0, 1, 32768, 65536, INT_MAX};
    collshim_group *groups[] = {self->world, copy_of(self->world)};
    message sent[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        start_send(&sent[i], groups[i % 2], next_rank(self), tags[i / 2], i);
    }
    for (int i = MESSAGES - 1; i >= 0; i--) {
        message received;
        start_recv(&received, groups[i % 2], previous_rank(self), tags[i / 2]);
        finish_recv(&received, previous_rank(self), i);
    }
    for (int i = 0; i < MESSAGES; i++) {
        finish_send(&sent[i]);
    }
    CHECK_OK(collshim_group_destroy(groups[1]));
}

/* In a reversed group, so that a source reported as a rank of the world is caught. */
static void receives_from_any_source(const member *self) {
    int *ranks = allocate((size_t)self->size, sizeof *ranks);
    for (int i = 0; i < self->size; i++) {
        ranks[i] = self->size - 1 - i;
    }
    collshim_group *group = NULL;
    CHECK_OK(collshim_group_create(self->world, ranks, self->size, 0, &group));
    message sent[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        start_send(&sent[i], group, 0, 3, i);
    }
    int *arrived = allocate((size_t)self->size, sizeof *arrived);
    for (int i = 0; i < MESSAGES * self->size && collshim_group_rank(group) == 0; i++) {
        message received;
        start_recv(&received, group, COLLSHIM_ANY_SOURCE, 3);
        CHECK_OK(collshim_request_wait(received.request, 0));
        int source = received.info.source;
        CHECK(source >= 0 && source < self->size && arrived[source] < MESSAGES);
        finish_recv(&received, source, arrived[source]++);
    }
    for (int i = 0; i < MESSAGES; i++) {
        finish_send(&sent[i]);
    }
    CHECK_OK(collshim_group_destroy(group));
    free(arrived);
    free(ranks);
}

static void sends_to_itself_without_waiting(const member *self) {
    for (int i = 0; i < MESSAGES; i++) {
        message sent;
        start_send(&sent, self->world, self->rank, 9, i);
        finish_send(&sent);
    }
    for (int i = 0; i < MESSAGES; i++) {
        message received;
        start_recv(&received, self->world, i % 2 ? self->rank : COLLSHIM_ANY_SOURCE, 9);
        finish_recv(&received, self->rank, i);
    }
}

/* Far more short messages than any fixed queue holds, all sent before the first is received. */
static void survives_a_flood(const member *self) {
    enum { FLOOD = 3000 };
    int32_t *values = allocate(FLOOD, sizeof *values);
    for (int i = 0; i < FLOOD; i++) {
        values[i] = value_at(self->rank, 0, (size_t)i);
        collshim_request *request = NULL;
        CHECK_OK(collshim_send(self->world, &values[i], 1, COLLSHIM_INT32, next_rank(self), 1,
                               &request));
        collshim_request_destroy(request);
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    for (int i = 0; i < FLOOD; i++) {
        int32_t value = 0;
        CHECK_OK(collshim_recv(self->world, &value, 1, COLLSHIM_INT32, previous_rank(self), 1, NULL,
                               NULL));
        CHECK(value == value_at(previous_rank(self), 0, (size_t)i));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    free(values);
}

/* All ranks send to all at once, at sizes on both sides of each change of way. */
static void crossing_messages(member *self) {
    static const size_t sizes[] = {4, 5, 255, 256, 624, 625, 8193, 16385, 65536, 65537, 200001};
    message *sent = allocate((size_t)self->size, sizeof *sent);
    int32_t *received = allocate(ROOM, sizeof *received);
    for (int round = 0; round < scenario_argument(self, 0, 22); round++) {
        for (int peer = 0; peer < self->size; peer++) {
            message *m = &sent[peer];
            m->count = sizes[(size_t)(round + peer) % LENGTH(sizes)];
            m->data = allocate(m->count, sizeof *m->data);
            for (size_t i = 0; i < m->count; i++) {
                m->data[i] = value_at(self->rank, round + peer, i);
            }
            CHECK_OK(collshim_send(self->world, m->data, m->count, COLLSHIM_INT32, peer, round,
                                   &m->request));
        }
        for (int peer = 0; peer < self->size; peer++) {
            collshim_message_info info = {.struct_size = sizeof info};
            CHECK_OK(collshim_recv(self->world, received, ROOM, COLLSHIM_INT32, COLLSHIM_ANY_SOURCE,
                                   round, &info, NULL));
            CHECK(info.count == sizes[(size_t)(round + self->rank) % LENGTH(sizes)]);
            for (size_t i = 0; i < info.count; i++) {
                CHECK(received[i] == value_at(info.source, round + self->rank, i));
            }
        }
        for (int peer = 0; peer < self->size; peer++) {
            finish_send(&sent[peer]);
        }
    }
    free(received);
    free(sent);
}

typedef struct retyping {
    collshim_dtype sent;
    collshim_dtype received;
    size_t count;
    size_t room;
} retyping;

/* Into every other element. */
static void receives_as(const member *self, retyping types) {
    size_t bytes = types.count * collshim_dtype_size(types.sent);
    size_t element = collshim_dtype_size(types.received);
    uint8_t *sent = allocate(bytes, 1);
    uint8_t *received = allocate(2 * types.room, element);
    for (size_t i = 0; i < bytes; i++) {
        sent[i] = (uint8_t)(i % 251 + 1);
    }
    collshim_request *request = NULL;
    CHECK_OK(
        collshim_send(self->world, sent, types.count, types.sent, next_rank(self), 2, &request));
    int64_t shape = (int64_t)types.room;
    collshim_tensor buffer = collshim_strided(received, 1, &shape, (int64_t[]){2});
    collshim_message_info info = {.struct_size = sizeof info};
    CHECK_OK(collshim_recv_any_type(self->world, &buffer, types.received, previous_rank(self), 2,
                                    &info, NULL));
    CHECK(info.count * element == bytes);
    for (size_t i = 0; i < 2 * types.room * element; i++) {
        size_t index = i / (2 * element) * element + i % element;
        CHECK(received[i] == (i / element % 2 == 0 && index < bytes ? sent[index] : 0));
    }
    CHECK_OK(collshim_request_wait(request, 0));
    collshim_request_destroy(request);
    free(received);
    free(sent);
}

static void receives_other_types(const member *self) {
    for (size_t n = 3; n < 200000; n *= 200) {
        receives_as(self, (retyping){COLLSHIM_FLOAT32, COLLSHIM_UINT8, n, 4 * n});
        receives_as(self, (retyping){COLLSHIM_FLOAT32, COLLSHIM_UINT8, n, 4 * n + 5});
        receives_as(self, (retyping){COLLSHIM_UINT8, COLLSHIM_INT64, 8 * n, n + 1});
        receives_as(self, (retyping){COLLSHIM_INT16, COLLSHIM_COMPLEX128, 8 * n, n});
        receives_as(self, (retyping){COLLSHIM_INT32, COLLSHIM_INT32, n, n + 1});
    }
}

/* The last two would pass with `info`, and with the call that takes any type. */
static void refuses_other_differences(const member *self) {
    static const retyping cases[] = {{COLLSHIM_FLOAT32, COLLSHIM_INT32, 2, 3},
                                     {COLLSHIM_UINT8, COLLSHIM_INT32, 7, 2},
                                     {COLLSHIM_FLOAT32, COLLSHIM_UINT8, 2, 7},
                                     {COLLSHIM_FLOAT32, COLLSHIM_UINT8, 2, 9},
                                     {COLLSHIM_FLOAT32, COLLSHIM_UINT8, 2, 8}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        collshim_group *group = NULL;
        CHECK_OK(collshim_group_create(self->world, &self->rank, 1, 0, &group));
        int32_t data[3] = {0};
        collshim_tensor buffer = collshim_dense(data, cases[i].room);
        collshim_message_info info = {.struct_size = sizeof info};
        CHECK_OK(collshim_send(group, data, cases[i].count, cases[i].sent, 0, 0, NULL));
        CHECK_ERROR((i == 4 ? collshim_recv_strided : collshim_recv_any_type)(
                        group, &buffer, cases[i].received, 0, 0, i == 3 ? NULL : &info, NULL),
                    COLLSHIM_ERROR_MISMATCH, "differs from its receive");
        collshim_group_destroy(group);
    }
}

static void messages(member *self) {
    receives_other_types(self);
    refuses_other_differences(self);
    keeps_order(self, false);
    keeps_order(self, true);
    matches_by_tag_and_group(self);
    receives_from_any_source(self);
    sends_to_itself_without_waiting(self);
    survives_a_flood(self);
}

static void count_completion(void *count) {
    atomic_fetch_add((atomic_int *)count, 1);
}

/* Rank 0 never matches these, and nobody waits for them or polls them. */
static void callbacks_run_when_the_peer_leaves(member *self) {
    collshim_group *group = doomed_copy(self);
    message m[2];
    atomic_int completed = 0;
    if (self->rank == 1) {
        start_send(&m[0], group, 0, 0, 0);
        start_recv(&m[1], group, 0, 0);
        CHECK_OK(collshim_request_on_completion(m[0].request, count_completion, &completed));
        CHECK_OK(collshim_request_on_completion(m[1].request, count_completion, &completed));
        while (atomic_load(&completed) < 2) {
            sleep_for(0.001);
        }
        for (int i = 0; i < 2; i++) {
            CHECK_ERROR(collshim_request_wait(m[i].request, 0), COLLSHIM_ERROR_CANCELLED, "left");
            collshim_request_destroy(m[i].request);
            free(m[i].data);
        }
    }
    CHECK_OK(collshim_group_destroy(group));
}

/* What rank 0 sent before it left must still arrive. Needs two ranks or more. */
static void send_then_leave(member *self) {
    int last = self->size - 1;
    message m[MESSAGES];
    if (self->rank == 0) {
        for (int i = 0; i < MESSAGES; i++) {
            start_send(&m[i], self->world, last, 0, i);
        }
        CHECK_OK(collshim_group_destroy(self->world));
        self->world = NULL;
        for (int i = 0; i < MESSAGES; i++) {
            finish_send(&m[i]);
        }
    }
    for (int i = 0; i < MESSAGES && self->rank == last; i++) {
        sleep_for(i == 0 || i == MESSAGES - 1 ? 0.1 : 0);
        start_recv(&m[i], self->world, 0, 0);
        finish_recv(&m[i], 0, i);
    }
}

const scenario message_scenarios[] = {{"messages", messages},
                                      {"crossing-messages", crossing_messages},
                                      {"send-then-leave", send_then_leave},
                                      {"peer-leaves-callbacks", callbacks_run_when_the_peer_leaves},
                                      {NULL, NULL}};
