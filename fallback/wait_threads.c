#include "fallback/wait_threads.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/try.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* A thread, and the transfer that it waits for. */
typedef struct wait_thread {
    struct wait_thread *next_idle;
    const collshim_transport *inner;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t summoned;
    enum { RESTING, WAITING, DISMISSED } order;
    void *transfer;
    atomic_bool finished;
    collshim_status status;
    char message[512];
} wait_thread;

typedef struct pool {
    collshim_transport inner;
    pthread_mutex_t lock;
    wait_thread *idle;
} pool;

static void serve(void *argument) {
    wait_thread *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->order != DISMISSED) {
        if (self->order == RESTING) {
            pthread_cond_wait(&self->summoned, &self->lock);
            continue;
        }
        self->order = RESTING;
        pthread_mutex_unlock(&self->lock);
        self->status = self->inner->wait(self->inner->context, self->transfer);
        if (self->status != COLLSHIM_OK) {
            snprintf(self->message, sizeof self->message, "%s", collshim_last_error());
        }
        atomic_store_explicit(&self->finished, true, memory_order_release);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

static void give_order(wait_thread *hired, int order) {
    pthread_mutex_lock(&hired->lock);
    hired->order = order;
    pthread_mutex_unlock(&hired->lock);
    pthread_cond_signal(&hired->summoned);
}

static void rest(pool *threads, wait_thread *hired) {
    pthread_mutex_lock(&threads->lock);
    hired->next_idle = threads->idle;
    threads->idle = hired;
    pthread_mutex_unlock(&threads->lock);
}

static collshim_status hire(pool *threads, wait_thread **hired) {
    pthread_mutex_lock(&threads->lock);
    if ((*hired = threads->idle)) {
        threads->idle = (*hired)->next_idle;
    }
    pthread_mutex_unlock(&threads->lock);
    if (*hired) {
        return COLLSHIM_OK;
    }
    wait_thread *fresh = malloc(sizeof *fresh);
    if (!fresh) {
        return cs_no_memory();
    }
    *fresh = (wait_thread){.inner = &threads->inner,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .summoned = PTHREAD_COND_INITIALIZER};
    collshim_status status = cs_thread_start(&fresh->thread, "collshim-wait", serve, fresh);
    if (status != COLLSHIM_OK) {
        free(fresh);
        return status;
    }
    *hired = fresh;
    return COLLSHIM_OK;
}

static collshim_status assign(pool *threads, wait_thread *hired, collshim_status started,
                              void **transfer) {
    if (started != COLLSHIM_OK) {
        rest(threads, hired);
        return started;
    }
    atomic_store_explicit(&hired->finished, false, memory_order_relaxed);
    give_order(hired, WAITING);
    *transfer = hired;
    return COLLSHIM_OK;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **transfer) {
    const collshim_transport *inner = &((pool *)context)->inner;
    wait_thread *hired;
    CS_TRY(hire(context, &hired));
    return assign(context, hired,
                  inner->send(inner->context, peer, tag, buffer, bytes, &hired->transfer),
                  transfer);
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **transfer) {
    const collshim_transport *inner = &((pool *)context)->inner;
    wait_thread *hired;
    CS_TRY(hire(context, &hired));
    return assign(context, hired,
                  inner->recv(inner->context, peer, tag, buffer, bytes, &hired->transfer),
                  transfer);
}

static collshim_status test(void *context, void *transfer, bool *done) {
    (void)context;
    wait_thread *hired = transfer;
    *done = atomic_load_explicit(&hired->finished, memory_order_acquire);
    return *done && hired->status != COLLSHIM_OK ? collshim_set_error(hired->status, hired->message)
                                                 : COLLSHIM_OK;
}

static bool release(void *context, void *transfer) {
    const collshim_transport *inner = &((pool *)context)->inner;
    wait_thread *hired = transfer;
    while (!atomic_load_explicit(&hired->finished, memory_order_acquire)) {
        inner->interrupt(inner->context, hired->transfer);
        cs_sleep(100e-6);
    }
    bool safe = inner->release(inner->context, hired->transfer);
    rest(context, hired);
    return safe;
}

static void disconnect(void *context) {
    pool *threads = context;
    for (wait_thread *next; (next = threads->idle); free(next)) {
        threads->idle = next->next_idle;
        give_order(next, DISMISSED);
        pthread_join(next->thread, NULL);
    }
    threads->inner.disconnect(threads->inner.context);
    free(threads);
}

collshim_status cs_wait_on_threads(collshim_transport *transport) {
    pool *threads = malloc(sizeof *threads);
    if (!threads) {
        return cs_no_memory();
    }
    *threads = (pool){.inner = *transport, .lock = PTHREAD_MUTEX_INITIALIZER};
    *transport = (collshim_transport){.struct_size = sizeof *transport,
                                      .context = threads,
                                      .max_tag = transport->max_tag,
                                      .disconnect = disconnect,
                                      .send = start_send,
                                      .recv = start_recv,
                                      .test = test,
                                      .release = release};
    return COLLSHIM_OK;
}
