#include "fallback/lookout.h"

#include "base/clock.h"
#include "base/error.h"

#include <pthread.h>
#include <stdlib.h>

static const double LONG_TRANSFER = 0.5;

/* A peer may leave just after its last message, which then still needs a turn on a thread. */
static const double GRACE = 0.5;
static const double GRACE_PER_RANK = 4e-3;

typedef struct lookout {
    void *transfer;
    bool lost;
} lookout;

typedef struct tower {
    collshim_transport inner;
    int size;
    pthread_mutex_t lock;
    lookout lookouts[]; /* by rank */
} tower;

typedef struct watched {
    void *inner;
    int peer;
    cs_stopwatch age;
    cs_stopwatch since_loss;
} watched;

/* A lookout that fails for another reason tells nothing. */
static bool is_lost(tower *self, int peer) {
    static char never_written;
    const collshim_transport *inner = &self->inner;
    lookout *own = &self->lookouts[peer];
    pthread_mutex_lock(&self->lock);
    collshim_status status = COLLSHIM_OK;
    bool done;
    if (own->transfer) {
        status = inner->test(inner->context, own->transfer, &done);
    } else if (!own->lost) {
        status =
            inner->recv(inner->context, peer, inner->max_tag, &never_written, 1, &own->transfer);
    }
    own->lost |= status == COLLSHIM_ERROR_PEER_LOST;
    bool lost = own->lost;
    pthread_mutex_unlock(&self->lock);
    return lost;
}

static collshim_status test(void *context, void *handle, bool *done) {
    tower *self = context;
    watched *t = handle;
    collshim_status status = self->inner.test(self->inner.context, t->inner, done);
    if (status == COLLSHIM_OK && !*done && t->peer != COLLSHIM_ANY_SOURCE &&
        cs_stopwatch_read(&t->age) > LONG_TRANSFER && is_lost(self, t->peer) &&
        cs_stopwatch_read(&t->since_loss) > GRACE + GRACE_PER_RANK * self->size) {
        return cs_error(COLLSHIM_ERROR_PEER_LOST,
                        "the connection to rank %d closed in the middle of a message", t->peer);
    }
    return status;
}

static collshim_status hand_out(watched *t, int peer, collshim_status status, void **transfer) {
    if (status == COLLSHIM_OK) {
        t->peer = peer;
        *transfer = t;
    } else {
        free(t);
    }
    return status;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **transfer) {
    const collshim_transport *inner = &((tower *)context)->inner;
    watched *t = calloc(1, sizeof *t);
    return t ? hand_out(t, peer, inner->send(inner->context, peer, tag, buffer, bytes, &t->inner),
                        transfer)
             : cs_no_memory();
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **transfer) {
    const collshim_transport *inner = &((tower *)context)->inner;
    watched *t = calloc(1, sizeof *t);
    return t ? hand_out(t, peer, inner->recv(inner->context, peer, tag, buffer, bytes, &t->inner),
                        transfer)
             : cs_no_memory();
}

static bool release(void *context, void *handle) {
    const collshim_transport *inner = &((tower *)context)->inner;
    bool safe = inner->release(inner->context, ((watched *)handle)->inner);
    free(handle);
    return safe;
}

static void disconnect(void *context) {
    tower *self = context;
    for (int peer = 0; peer < self->size; peer++) {
        if (self->lookouts[peer].transfer) {
            self->inner.release(self->inner.context, self->lookouts[peer].transfer);
        }
    }
    self->inner.disconnect(self->inner.context);
    free(self);
}

collshim_status cs_post_lookouts(collshim_transport *transport, int size) {
    tower *self = calloc(1, sizeof *self + (size_t)size * sizeof(lookout));
    if (!self) {
        return cs_no_memory();
    }
    self->inner = *transport;
    self->size = size;
    pthread_mutex_init(&self->lock, NULL);
    transport->context = self;
    transport->max_tag--;
    transport->disconnect = disconnect;
    transport->send = start_send;
    transport->recv = start_recv;
    transport->test = test;
    transport->release = release;
    return COLLSHIM_OK;
}
