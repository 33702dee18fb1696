/* Transfers stand in line for a thread. Only a poller can tell that the line matters, so it is a
 * poller that makes room, when it finds its transfer behind some that do not end. */
#include "fallback/wait_threads.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/try.h"
#include "fallback/any_source.h"
#include "fallback/lookout.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Each line has threads of its own. So control packets are always heard, and transfers that have
 * used up a turn do not slow down new ones. */
enum { ANY_SOURCE_LINE, NEW_LINE, SLOW_LINE, LINES };
static const int threads_if_resumable[LINES] = {2, 4, 1};
static const int threads_otherwise[LINES] = {1, 4, 0};

/* How long a transfer may keep a thread that another needs. */
static const double TURN = 1e-3;
/* The same where waits are not resumable, and the only way out is more threads. */
static const double STALL = 0.1;

typedef enum stage { IN_LINE, AWAITED, SET_ASIDE, OVER } stage;

typedef struct transfer {
    TAILQ_ENTRY(transfer) link;
    void *inner;
    struct line *line;
    _Atomic stage stage;
    double started;
    bool abandoned;
    collshim_status status;
    char *message; /* of a failure, if there was memory for it */
} transfer;

typedef struct waiter {
    struct waiter *next;
    struct pool *pool;
    struct line *line;
    pthread_t thread;
    transfer *awaited;
    double since;
} waiter;

typedef struct line {
    TAILQ_HEAD(, transfer) queue;
    pthread_cond_t joined;
    waiter *waiters;
    double relieved_at;
} line;

typedef struct pool {
    collshim_transport inner;
    pthread_mutex_t lock; /* guards the rest, and every change to a transfer */
    line lines[LINES];
    bool closing;
    bool warned;
} pool;

/* ---- The threads ----------------------------------------------------------------------------- */

static void join_line(line *chosen, transfer *t) {
    t->line = chosen;
    t->stage = IN_LINE;
    TAILQ_INSERT_TAIL(&chosen->queue, t, link);
}

/* Drops the lock meanwhile. */
static void await(waiter *self, transfer *t) {
    pool *threads = self->pool;
    TAILQ_REMOVE(&self->line->queue, t, link);
    t->stage = AWAITED;
    self->awaited = t;
    self->since = cs_now();
    pthread_mutex_unlock(&threads->lock);
    collshim_status status = threads->inner.wait(threads->inner.context, t->inner);
    pthread_mutex_lock(&threads->lock);
    self->awaited = NULL;
    if (status == COLLSHIM_ERROR_CANCELLED && threads->inner.resumable && !t->abandoned) {
        t->stage = SET_ASIDE; /* until it is polled again */
        return;
    }
    t->status = status;
    t->message = status == COLLSHIM_OK ? NULL : strdup(collshim_last_error());
    t->stage = OVER; /* from here on it may be freed */
}

static void serve(void *argument) {
    waiter *self = argument;
    pool *threads = self->pool;
    pthread_mutex_lock(&threads->lock);
    while (!threads->closing) {
        if (TAILQ_EMPTY(&self->line->queue)) {
            pthread_cond_wait(&self->line->joined, &threads->lock);
        } else {
            await(self, TAILQ_FIRST(&self->line->queue));
        }
    }
    pthread_mutex_unlock(&threads->lock);
}

static collshim_status add_waiter(pool *threads, line *served) {
    waiter *fresh = malloc(sizeof *fresh);
    if (!fresh) {
        return cs_no_memory();
    }
    *fresh = (waiter){.next = served->waiters, .pool = threads, .line = served};
    collshim_status status = cs_thread_start(&fresh->thread, "collshim-wait", serve, fresh);
    if (status == COLLSHIM_OK) {
        served->waiters = fresh;
    } else {
        free(fresh);
    }
    return status;
}

/* ---- Making room ----------------------------------------------------------------------------- */

/* Ends an overlong turn for each transfer in line that no idle thread is about to take. */
static void end_turns(const pool *threads, const line *full, double now) {
    const transfer *next = TAILQ_FIRST(&full->queue);
    for (const waiter *each = full->waiters; each && next; each = each->next) {
        next = each->awaited ? next : TAILQ_NEXT(next, link);
    }
    for (waiter *each = full->waiters; each && next; each = each->next) {
        if (each->awaited && now - each->since > TURN) {
            threads->inner.interrupt(threads->inner.context, each->awaited->inner);
            each->since = now;
            next = TAILQ_NEXT(next, link);
        }
    }
}

/* Doubles the line's threads at most, and only if all of them are stuck. */
static void relieve(pool *threads, line *full, double now) {
    if (now - full->relieved_at < STALL) {
        return;
    }
    int stuck = 0;
    for (const waiter *each = full->waiters; each; each = each->next, stuck++) {
        if (!each->awaited || now - each->since < STALL) {
            return;
        }
    }
    full->relieved_at = now;
    for (transfer *t = TAILQ_FIRST(&full->queue); t && stuck--; t = TAILQ_NEXT(t, link)) {
        if (add_waiter(threads, full) != COLLSHIM_OK && !threads->warned) {
            threads->warned = true;
            cs_log(CS_LOG_WARN, "transfers are held up behind others: %s", collshim_last_error());
        }
    }
}

static void make_room(pool *threads, transfer *t) {
    if (pthread_mutex_trylock(&threads->lock) != 0) {
        return; /* the caller polls again */
    }
    if (t->stage == SET_ASIDE) {
        join_line(&threads->lines[SLOW_LINE], t);
        pthread_cond_signal(&t->line->joined);
    }
    if (t->stage == IN_LINE && threads->inner.resumable) {
        end_turns(threads, t->line, cs_now());
    } else if (t->stage == IN_LINE) {
        relieve(threads, t->line, cs_now());
    }
    pthread_mutex_unlock(&threads->lock);
}

/* ---- The transport --------------------------------------------------------------------------- */

typedef struct message {
    int peer;
    int tag;
    const void *from; /* NULL for a receive */
    void *to;
    size_t bytes;
} message;

/* Gloo writes to its sockets on the caller's thread, and without MSG_NOSIGNAL. */
static collshim_status post(const collshim_transport *inner, message m, void **posted) {
    sigset_t pipe;
    sigset_t before;
    sigemptyset(&pipe);
    sigaddset(&pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe, &before);
    collshim_status status =
        m.from ? inner->send(inner->context, m.peer, m.tag, m.from, m.bytes, posted)
               : inner->recv(inner->context, m.peer, m.tag, m.to, m.bytes, posted);
    if (!sigismember(&before, SIGPIPE)) {
        sigtimedwait(&pipe, NULL, &(struct timespec){0});
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return status;
}

static collshim_status start(pool *threads, message m, void **started) {
    transfer *t = calloc(1, sizeof *t);
    if (!t) {
        return cs_no_memory();
    }
    collshim_status status = post(&threads->inner, m, &t->inner);
    if (status != COLLSHIM_OK) {
        free(t);
        return status;
    }
    t->started = cs_now();
    line *chosen = &threads->lines[m.peer == COLLSHIM_ANY_SOURCE ? ANY_SOURCE_LINE : NEW_LINE];
    pthread_mutex_lock(&threads->lock);
    join_line(chosen, t);
    pthread_mutex_unlock(&threads->lock);
    pthread_cond_signal(&chosen->joined);
    *started = t;
    return COLLSHIM_OK;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **started) {
    return start(context, (message){peer, tag, buffer, NULL, bytes}, started);
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **started) {
    return start(context, (message){peer, tag, NULL, buffer, bytes}, started);
}

static collshim_status test(void *context, void *handle, bool *done) {
    transfer *t = handle;
    stage now = t->stage;
    /* A transfer is mostly in line only until a thread wakes, which needs the lock too. */
    if (now == SET_ASIDE || (now == IN_LINE && cs_now() - t->started > TURN)) {
        make_room(context, t);
    }
    *done = now == OVER;
    return *done && t->status != COLLSHIM_OK
               ? collshim_set_error(t->status, t->message ? t->message : "a transfer failed")
               : COLLSHIM_OK;
}

/* Takes the transfer out of its line, or has its thread let go of it. */
static void abandon(pool *threads, transfer *t) {
    pthread_mutex_lock(&threads->lock);
    t->abandoned = true;
    if (t->stage == IN_LINE) {
        TAILQ_REMOVE(&t->line->queue, t, link);
    }
    if (t->stage != AWAITED) {
        t->stage = OVER;
    }
    pthread_mutex_unlock(&threads->lock);
    while (t->stage != OVER) {
        threads->inner.interrupt(threads->inner.context, t->inner);
        cs_sleep(100e-6);
    }
}

static bool release(void *context, void *handle) {
    pool *threads = context;
    transfer *t = handle;
    if (t->stage != OVER) {
        abandon(threads, t);
    }
    bool safe = threads->inner.release(threads->inner.context, t->inner);
    free(t->message);
    free(t);
    return safe;
}

static void disconnect(void *context) {
    pool *threads = context;
    pthread_mutex_lock(&threads->lock);
    threads->closing = true;
    pthread_mutex_unlock(&threads->lock);
    for (line *each = threads->lines; each < threads->lines + LINES; each++) {
        pthread_cond_broadcast(&each->joined);
        for (waiter *next; (next = each->waiters); free(next)) {
            each->waiters = next->next;
            pthread_join(next->thread, NULL);
        }
    }
    threads->inner.disconnect(threads->inner.context);
    free(threads);
}

static collshim_status open_pool(collshim_transport *transport) {
    pool *threads = malloc(sizeof *threads);
    if (!threads) {
        return cs_no_memory();
    }
    *threads = (pool){.inner = *transport, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (line *each = threads->lines; each < threads->lines + LINES; each++) {
        *each = (line){TAILQ_HEAD_INITIALIZER(each->queue), PTHREAD_COND_INITIALIZER, NULL, 0};
    }
    *transport = (collshim_transport){.struct_size = sizeof *transport,
                                      .context = threads,
                                      .max_tag = transport->max_tag,
                                      .disconnect = disconnect,
                                      .send = start_send,
                                      .recv = start_recv,
                                      .test = test,
                                      .release = release};
    const int *threads_of_line =
        threads->inner.resumable ? threads_if_resumable : threads_otherwise;
    for (int i = 0; i < LINES; i++) {
        for (int started = 0; started < threads_of_line[i]; started++) {
            CS_TRY(add_waiter(threads, &threads->lines[i]));
        }
    }
    return COLLSHIM_OK;
}

collshim_status cs_wait_on_threads(collshim_transport *transport, int rank, const cs_peers *peers) {
    bool resumable = transport->resumable; /* otherwise each lookout would keep a thread */
    collshim_status status = open_pool(transport);
    if (status == COLLSHIM_OK && resumable) {
        status = cs_post_lookouts(transport, peers->size);
    }
    for (int tags = resumable ? 2 : 1; tags > 0 && status == COLLSHIM_OK; tags--) {
        status = cs_guard_any_source(transport, rank, peers->size);
    }
    return cs_peers_agree(peers, status);
}
