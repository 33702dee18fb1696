#include "tests/simulator/fabric.h"

#include "tests/trial/check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

enum { MAX_TAG = 32767 };

typedef enum state { PENDING, DONE, INTERRUPTED, PEER_GONE } state;

typedef struct transfer {
    struct endpoint *receiver; /* whose queue and lock it uses */
    int sender;
    int tag;
    bool sending;
    void *buffer;
    size_t bytes;
    _Atomic state state;
    TAILQ_ENTRY(transfer) link;
} transfer;

/* One rank of one world. */
typedef struct endpoint {
    struct world *world;
    int rank;
    atomic_bool connected;
    atomic_bool gone;
    atomic_bool refuses_sends;
    atomic_bool refuses_any_source;
    atomic_bool drops_a_send;
    atomic_size_t holds_from;
    void (*_Atomic watch)(size_t bytes);
    atomic_int unreleased;
    atomic_size_t messages;
    atomic_size_t bytes;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, transfer) unmatched; /* its own receives, and the sends to it */
} endpoint;

typedef struct world {
    struct world *next;
    int size;
    bool blocking;
    endpoint *endpoints;

    /* The rendezvous. The last rank to arrive copies for all. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int arrived;
    int round;
    bool broken;
    const void **offered;
    void **wanted;
} world;

struct fabric {
    pthread_mutex_t lock;
    int size;
    bool blocking;
    world *first;
    world **newest; /* by rank */
};

/* ---- Rendezvous ------------------------------------------------------------------------------ */

static collshim_status exchange(void *context, const void *mine, void *all, size_t bytes,
                                double timeout) {
    endpoint *self = context;
    world *w = self->world;
    struct timespec deadline = {.tv_sec = time(NULL) + (time_t)timeout + 2};
    pthread_mutex_lock(&w->lock);
    int round = w->round;
    w->offered[self->rank] = mine;
    w->wanted[self->rank] = all;
    if (!w->broken && ++w->arrived == w->size) {
        for (int to = 0; to < w->size; to++) {
            for (int from = 0; from < w->size; from++) {
                memmove((char *)w->wanted[to] + (size_t)from * bytes, w->offered[from], bytes);
            }
        }
        w->arrived = 0;
        w->round++;
        pthread_cond_broadcast(&w->changed);
    }
    int late = 0;
    while (w->round == round && !w->broken && !late) {
        late = pthread_cond_timedwait(&w->changed, &w->lock, &deadline);
    }
    bool met = w->round != round;
    w->broken |= !met;
    pthread_mutex_unlock(&w->lock);
    collshim_status failure = late ? COLLSHIM_ERROR_TIMEOUT : COLLSHIM_ERROR_PEER_LOST;
    return met ? COLLSHIM_OK : collshim_set_error(failure, "a thread missed the rendezvous");
}

/* ---- Transport ------------------------------------------------------------------------------- */

/* The receiver's lock is held. The transfer may be freed as soon as its state changes. */
static void settle(transfer *t, state outcome) {
    endpoint *receiver = t->receiver;
    TAILQ_REMOVE(&receiver->unmatched, t, link);
    atomic_store(&t->state, outcome);
    pthread_cond_broadcast(&receiver->changed);
}

static bool peer_is_gone(const transfer *t) {
    const endpoint *all = t->receiver->world->endpoints;
    return t->sending ? t->receiver->gone : t->sender >= 0 && all[t->sender].gone;
}

/* As with Gloo, a blocking fabric reports a closed connection. As with MPI, the other keeps quiet:
 * a message is lost, and a receive waits for ever. */
static void notice_departure(transfer *t) {
    bool blocking = t->receiver->world->blocking;
    if (peer_is_gone(t) && (blocking || t->sending)) {
        settle(t, blocking ? PEER_GONE : DONE);
    }
}

static bool is_held(const transfer *send) {
    size_t from = send->receiver->world->endpoints[send->sender].holds_from;
    return from && send->bytes >= from;
}

static bool match(transfer *fresh) {
    transfer *other;
    TAILQ_FOREACH (other, &fresh->receiver->unmatched, link) {
        transfer *send = fresh->sending ? fresh : other;
        transfer *recv = fresh->sending ? other : fresh;
        if (other != fresh && !other->sending && !fresh->sending) {
            bool any[] = {other->sender < 0, fresh->sender < 0};
            CHECK_THAT(!(any[0] && any[1]) && (any[0] == any[1] || other->tag != fresh->tag),
                       "a receive from any source is not alone");
        }
        if (other->sending != fresh->sending && send->tag == recv->tag && !is_held(send) &&
            (recv->sender == send->sender || recv->sender == COLLSHIM_ANY_SOURCE)) {
            CHECK_THAT(send->bytes <= recv->bytes, "%zu bytes were sent to a receive of %zu",
                       send->bytes, recv->bytes);
            memcpy(recv->buffer, send->buffer, send->bytes);
            settle(send, DONE);
            settle(recv, DONE);
            return true;
        }
    }
    return false;
}

static collshim_status start(endpoint *self, bool sending, int peer, int tag, void *buffer,
                             size_t bytes, void **handle) {
    CHECK(self->connected && !self->gone && bytes > 0 && tag >= 0 && tag <= MAX_TAG);
    CHECK(peer != self->rank && peer < self->world->size && peer >= (sending ? 0 : -1));
    transfer *t = allocate(1, sizeof *t);
    t->receiver = sending ? &self->world->endpoints[peer] : self;
    t->sender = sending ? self->rank : peer;
    t->tag = tag;
    t->sending = sending;
    t->buffer = buffer;
    t->bytes = bytes;
    self->unreleased++;
    endpoint *receiver = t->receiver;
    pthread_mutex_lock(&receiver->lock);
    TAILQ_INSERT_TAIL(&receiver->unmatched, t, link);
    if (sending && atomic_exchange(&self->drops_a_send, false)) {
        settle(t, DONE);
    } else if (!match(t)) {
        notice_departure(t);
    }
    pthread_mutex_unlock(&receiver->lock);
    *handle = t;
    return COLLSHIM_OK;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **handle) {
    endpoint *self = context;
    if (self->refuses_sends) {
        return collshim_set_error(COLLSHIM_ERROR_PEER_LOST, "the link is down");
    }
    void (*watch)(size_t) = self->watch;
    if (watch) {
        watch(bytes);
    }
    self->messages++;
    self->bytes += bytes;
    return start(self, true, peer, tag, (void *)buffer, bytes, handle);
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **handle) {
    if (peer == COLLSHIM_ANY_SOURCE && ((endpoint *)context)->refuses_any_source) {
        return collshim_set_error(COLLSHIM_ERROR_PEER_LOST, "a dead peer has a message on offer");
    }
    return start(context, false, peer, tag, buffer, bytes, handle);
}

static collshim_status test(void *context, void *handle, bool *done) {
    (void)context;
    *done = atomic_load(&((transfer *)handle)->state) == DONE;
    return COLLSHIM_OK;
}

static collshim_status wait_for(void *context, void *handle) {
    (void)context;
    transfer *t = handle;
    pthread_mutex_lock(&t->receiver->lock);
    while (t->state == PENDING) {
        pthread_cond_wait(&t->receiver->changed, &t->receiver->lock);
    }
    pthread_mutex_unlock(&t->receiver->lock);
    if (t->state == DONE) {
        return COLLSHIM_OK;
    }
    return t->state == PEER_GONE ? collshim_set_error(COLLSHIM_ERROR_PEER_LOST, "peer is gone")
                                 : collshim_set_error(COLLSHIM_ERROR_CANCELLED, "interrupted");
}

static void interrupt(void *context, void *handle) {
    (void)context;
    transfer *t = handle;
    endpoint *receiver = t->receiver;
    pthread_mutex_lock(&receiver->lock);
    if (t->state == PENDING) {
        settle(t, INTERRUPTED);
    }
    pthread_mutex_unlock(&receiver->lock);
}

static bool release(void *context, void *handle) {
    interrupt(context, handle);
    free(handle);
    ((endpoint *)context)->unreleased--;
    return true;
}

static collshim_status connect_rank(void *context, int rank, int size,
                                    const collshim_rendezvous *rendezvous, double timeout) {
    endpoint *self = context;
    CHECK(!self->connected && rank == self->rank && size == self->world->size);
    int *all = allocate((size_t)size, sizeof *all);
    collshim_status status =
        rendezvous->exchange(rendezvous->context, &rank, all, sizeof rank, timeout);
    CHECK(status != COLLSHIM_OK || all[size - 1] == size - 1);
    free(all);
    self->connected = status == COLLSHIM_OK;
    return status;
}

static void disconnect(void *context) {
    endpoint *self = context;
    CHECK(self->connected && !self->gone && self->unreleased == 0);
    self->gone = true;
    for (int rank = 0; rank < self->world->size; rank++) {
        endpoint *peer = &self->world->endpoints[rank];
        pthread_mutex_lock(&peer->lock);
        for (transfer *t = TAILQ_FIRST(&peer->unmatched), *next; t; t = next) {
            next = TAILQ_NEXT(t, link);
            notice_departure(t);
        }
        pthread_mutex_unlock(&peer->lock);
    }
}

/* ---- Worlds ---------------------------------------------------------------------------------- */

static world *create_world(const fabric *net) {
    world *w = allocate(1, sizeof *w);
    w->size = net->size;
    w->blocking = net->blocking;
    w->endpoints = allocate((size_t)w->size, sizeof *w->endpoints);
    w->offered = allocate((size_t)w->size, sizeof *w->offered);
    w->wanted = allocate((size_t)w->size, sizeof *w->wanted);
    pthread_mutex_init(&w->lock, NULL);
    pthread_cond_init(&w->changed, NULL);
    for (int rank = 0; rank < w->size; rank++) {
        endpoint *e = &w->endpoints[rank];
        e->world = w;
        e->rank = rank;
        pthread_mutex_init(&e->lock, NULL);
        pthread_cond_init(&e->changed, NULL);
        TAILQ_INIT(&e->unmatched);
    }
    return w;
}

static endpoint *join_next_world(fabric *net, int rank) {
    pthread_mutex_lock(&net->lock);
    world **next = net->newest[rank] ? &net->newest[rank]->next : &net->first;
    *next = *next ? *next : create_world(net);
    net->newest[rank] = *next;
    pthread_mutex_unlock(&net->lock);
    return &net->newest[rank]->endpoints[rank];
}

collshim_status fabric_init(fabric *net, int rank, collshim_config config, collshim_group **group) {
    endpoint *self = join_next_world(net, rank);
    collshim_rendezvous rendezvous = {sizeof rendezvous, self, exchange};
    collshim_transport transport = {.struct_size = sizeof transport,
                                    .context = self,
                                    .max_tag = MAX_TAG,
                                    .connect = connect_rank,
                                    .disconnect = disconnect,
                                    .send = start_send,
                                    .recv = start_recv,
                                    .test = net->blocking ? NULL : test,
                                    .wait = net->blocking ? wait_for : NULL,
                                    .interrupt = net->blocking ? interrupt : NULL,
                                    .release = release};
    config.rank = rank;
    config.size = net->size;
    config.rendezvous = &rendezvous;
    config.transport = &transport;
    collshim_status status = collshim_init(&config, group);
    if (status != COLLSHIM_OK) {
        pthread_mutex_lock(&self->world->lock);
        self->world->broken = true;
        pthread_cond_broadcast(&self->world->changed);
        pthread_mutex_unlock(&self->world->lock);
    }
    return status;
}

void fabric_refuse_sends(fabric *net, int rank) {
    net->newest[rank]->endpoints[rank].refuses_sends = true;
}

void fabric_drop_a_send(fabric *net, int rank) {
    net->newest[rank]->endpoints[rank].drops_a_send = true;
}

void fabric_refuse_any_source(fabric *net, int rank) {
    net->newest[rank]->endpoints[rank].refuses_any_source = true;
}

void fabric_hold_sends(fabric *net, int rank, size_t bytes) {
    world *w = net->newest[rank];
    for (endpoint *peer = w->endpoints; peer < w->endpoints + w->size; peer++) {
        pthread_mutex_lock(&peer->lock); /* all at once, so that no new send passes a held one */
    }
    w->endpoints[rank].holds_from = bytes;
    for (endpoint *peer = w->endpoints; peer < w->endpoints + w->size; peer++) {
        for (transfer *t = TAILQ_FIRST(&peer->unmatched); t;) {
            t = t->sending && match(t) ? TAILQ_FIRST(&peer->unmatched) : TAILQ_NEXT(t, link);
        }
        pthread_mutex_unlock(&peer->lock);
    }
}

void fabric_watch_sends(fabric *net, int rank, void (*watch)(size_t bytes)) {
    net->newest[rank]->endpoints[rank].watch = watch;
}

traffic fabric_sent(fabric *net, int rank) {
    const endpoint *self = &net->newest[rank]->endpoints[rank];
    return (traffic){self->messages, self->bytes};
}

fabric *fabric_create(int size, bool blocking) {
    fabric *net = allocate(1, sizeof *net);
    pthread_mutex_init(&net->lock, NULL);
    net->size = size;
    net->blocking = blocking;
    net->newest = allocate((size_t)size, sizeof(world *));
    return net;
}

void fabric_destroy(fabric *net) {
    for (world *w = net->first, *next; w; w = next) {
        for (int rank = 0; rank < w->size; rank++) {
            CHECK_THAT(w->endpoints[rank].connected == w->endpoints[rank].gone,
                       "rank %d never disconnected", rank);
        }
        next = w->next;
        free(w->endpoints);
        free(w->offered);
        free(w->wanted);
        free(w);
    }
    free(net->newest);
    free(net);
}
