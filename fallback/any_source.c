#include "fallback/any_source.h"

#include "base/error.h"
#include "base/process.h"
#include "base/try.h"

#include <stdlib.h>
#include <string.h>

typedef struct source {
    void *buffer;
    void *transfer; /* NULL unless a receive is posted */
    bool lost;
} source;

/* Its own address is the handle of the receive that it stands in for. */
typedef struct guard {
    collshim_transport inner;
    int rank;
    int size;
    source *sources; /* by rank; NULL while the transport's own receive works */
    int next;        /* the peer to look at first, so that none is favoured */
    int tag;         /* of the receive that it guards, once that has been posted */
    size_t bytes;
    void *wanted; /* the caller's buffer, until it is filled */
} guard;

static void end_receive(const guard *self, source *from) {
    if (from->transfer && !self->inner.release(self->inner.context, from->transfer)) {
        cs_process_park(from->buffer);
        from->buffer = NULL;
    }
    from->transfer = NULL;
}

static collshim_status poll_source(const guard *self, int peer, bool *done) {
    const collshim_transport *inner = &self->inner;
    source *from = &self->sources[peer];
    from->buffer = from->buffer ? from->buffer : calloc(1, self->bytes);
    if (!from->buffer) {
        return cs_no_memory();
    }
    if (!from->transfer) {
        CS_TRY(inner->recv(inner->context, peer, self->tag, from->buffer, self->bytes,
                           &from->transfer));
    }
    return inner->test(inner->context, from->transfer, done);
}

static collshim_status poll_sources(guard *self) {
    for (int looked = 0; looked < self->size && self->wanted; looked++) {
        int peer = self->next;
        self->next = (peer + 1) % self->size;
        source *from = &self->sources[peer];
        if (peer == self->rank || from->lost) {
            continue;
        }
        bool done = false;
        collshim_status status = poll_source(self, peer, &done);
        if (status == COLLSHIM_OK && done) {
            memcpy(self->wanted, from->buffer, self->bytes);
            self->wanted = NULL;
        }
        if (status != COLLSHIM_OK || done) {
            end_receive(self, from);
        }
        from->lost = status == COLLSHIM_ERROR_PEER_LOST;
        CS_TRY(from->lost ? COLLSHIM_OK : status);
    }
    return COLLSHIM_OK;
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **transfer) {
    guard *self = context;
    if (peer == COLLSHIM_ANY_SOURCE && self->tag < 0) {
        self->tag = tag;
    }
    bool is_guarded = peer == COLLSHIM_ANY_SOURCE && tag == self->tag;
    if (!is_guarded || !self->sources) {
        collshim_status status =
            self->inner.recv(self->inner.context, peer, tag, buffer, bytes, transfer);
        if (!is_guarded || status != COLLSHIM_ERROR_PEER_LOST) {
            return status;
        }
        self->sources = calloc((size_t)self->size, sizeof *self->sources);
        if (!self->sources) {
            return cs_no_memory();
        }
    }
    if (self->wanted) { /* and none is needed, since no peer can hold up the others' */
        return cs_error(COLLSHIM_ERROR_LIMIT, "a receive from any source is already posted");
    }
    self->bytes = bytes;
    self->wanted = buffer;
    *transfer = self;
    return COLLSHIM_OK;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **transfer) {
    const guard *self = context;
    return self->inner.send(self->inner.context, peer, tag, buffer, bytes, transfer);
}

static collshim_status test(void *context, void *transfer, bool *done) {
    guard *self = context;
    if (transfer != self) {
        return self->inner.test(self->inner.context, transfer, done);
    }
    collshim_status status = poll_sources(self);
    *done = !self->wanted;
    return status;
}

static bool release(void *context, void *transfer) {
    guard *self = context;
    if (transfer == self) {
        self->wanted = NULL;
        return true;
    }
    return self->inner.release(self->inner.context, transfer);
}

static void disconnect(void *context) {
    guard *self = context;
    for (int peer = 0; self->sources && peer < self->size; peer++) {
        end_receive(self, &self->sources[peer]);
        free(self->sources[peer].buffer);
    }
    self->inner.disconnect(self->inner.context);
    free(self->sources);
    free(self);
}

collshim_status cs_guard_any_source(collshim_transport *transport, int rank, int size) {
    guard *self = malloc(sizeof *self);
    if (!self) {
        return cs_no_memory();
    }
    *self = (guard){.inner = *transport, .rank = rank, .size = size, .tag = -1};
    transport->context = self;
    transport->disconnect = disconnect;
    transport->send = start_send;
    transport->recv = start_recv;
    transport->test = test;
    transport->release = release;
    return COLLSHIM_OK;
}
