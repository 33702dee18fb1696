/* Several threads of one rank in the library at once. */
#include "tests/scenarios/program.h"
#include "tests/scenarios/scenario.h"

#include <pthread.h>
#include <stdlib.h>

enum { THREADS = 3, ROUNDS = 40 };

typedef struct helper {
    const member *self;
    int index;
    collshim_group *group;
    collshim_request *request;
    void (*work)(const struct helper *);
    const char *scenario;
    pthread_t thread;
} helper;

static void *run_helper(void *argument) {
    const helper *h = argument;
    check_rank = h->self->rank;
    check_scenario = h->scenario;
    h->work(h);
    return NULL;
}

/* Each thread has a group of its own, unless `model` has one for all. */
static void on_threads(helper model) {
    helper helpers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        helpers[i] = model;
        helpers[i].index = i;
        helpers[i].scenario = check_scenario;
        helpers[i].group = model.group ? model.group : copy_of(model.self->world);
        CHECK(pthread_create(&helpers[i].thread, NULL, run_helper, &helpers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(helpers[i].thread, NULL) == 0);
        CHECK_OK(model.group ? COLLSHIM_OK : collshim_group_destroy(helpers[i].group));
    }
}

static void run_a_program(const helper *h) {
    CHECK_OK(program_run(h->group, (uint64_t)h->index, 200));
}

/* The calls are all alike, so they match in whatever order the threads issue them. */
static void make_equal_calls(const helper *h) {
    trial call = {.dtype = COLLSHIM_INT32, .count = h->self->size % 2 ? 5 : 5000};
    for (int i = 0; i < ROUNDS; i++) {
        call.completion = (completion)((i + h->index) % COMPLETIONS);
        trial_check(h->group, &call);
    }
}

/* Thread 0 makes collectives, while the others block in messages with a tag each. */
static void mix_messages_and_collectives(const helper *h) {
    if (h->index == 0) {
        make_equal_calls(h);
        return;
    }
    int rank = h->self->rank;
    int peer = rank ^ 1;
    int32_t *ball = allocate(30000, sizeof *ball);
    for (int i = 0; i < ROUNDS && peer < h->self->size; i++) {
        size_t count = i % 4 < 2 ? 1 : 30000;
        if (i % 2 == rank % 2) {
            ball[count - 1] = 100 * h->index + i;
            CHECK_OK(collshim_send(h->group, ball, count, COLLSHIM_INT32, peer, h->index, NULL));
        } else {
            CHECK_OK(
                collshim_recv(h->group, ball, count, COLLSHIM_INT32, peer, h->index, NULL, NULL));
            CHECK(ball[count - 1] == 100 * h->index + i);
        }
    }
    free(ball);
}

static void wait_on_the_request(const helper *h) {
    CHECK_OK(collshim_request_wait(h->request, 0));
}

static void threads(member *self) {
    on_threads((helper){.self = self, .work = run_a_program});
    on_threads((helper){.self = self, .group = self->world, .work = make_equal_calls});
    on_threads((helper){.self = self, .group = self->world, .work = mix_messages_and_collectives});

    helper waiter = {.self = self, .group = self->world, .work = wait_on_the_request};
    sleep_for(self->rank == 0 ? 0.05 : 0);
    CHECK_OK(collshim_barrier(self->world, &waiter.request));
    on_threads(waiter);
    collshim_request_destroy(waiter.request);
}

const scenario concurrency_scenarios[] = {{"threads", threads}, {NULL, NULL}};
