#include "lib/calls/queue.h"

#include "base/thread.h"
#include "lib/calls/run.h"
#include "lib/group.h"

void cs_queue_init(cs_queue *queue, collshim_group *group) {
    *queue = (cs_queue){
        .group = group, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&queue->line);
}

/* With the lock, which it drops meanwhile. False if the line is empty or the group is held. */
static bool run_next(cs_queue *queue) {
    collshim_request *request = TAILQ_FIRST(&queue->line);
    if (!request || atomic_fetch_or(&queue->state, CS_HELD) & CS_HELD) {
        return false;
    }
    TAILQ_REMOVE(&queue->line, request, link);
    atomic_fetch_sub(&queue->state, CS_QUEUED);
    cs_unlock(&queue->lock);
    collshim_status status = cs_run(queue->group, request);
    /* A program may exit as soon as it sees the completion, and the group must look idle by then.
     * Holding the lock keeps completions in order all the same. */
    cs_lock(&queue->lock);
    atomic_fetch_sub(&queue->state, CS_HELD);
    cs_request_complete(request, status);
    return true;
}

static void work(void *argument) {
    cs_queue *queue = argument;
    cs_lock(&queue->lock);
    while (!queue->closed) {
        if (!run_next(queue)) {
            pthread_cond_wait(&queue->changed, &queue->lock);
        }
    }
    cs_unlock(&queue->lock);
}

void cs_queue_let_go(cs_queue *queue) {
    unsigned held = CS_HELD;
    if (!atomic_compare_exchange_strong_explicit(&queue->state, &held, 0, memory_order_release,
                                                 memory_order_relaxed)) {
        cs_lock(&queue->lock);
        atomic_fetch_sub(&queue->state, CS_HELD);
        pthread_cond_signal(&queue->changed);
        cs_unlock(&queue->lock);
    }
}

static collshim_status make_room(cs_queue *queue) {
    unsigned state = atomic_load(&queue->state);
    if (state / CS_QUEUED + state % CS_QUEUED >= COLLSHIM_MAX_PENDING) {
        return cs_error(COLLSHIM_ERROR_LIMIT,
                        "the group already has %d collectives pending; wait for some of them",
                        COLLSHIM_MAX_PENDING);
    }
    if (queue->closed) {
        return cs_error(COLLSHIM_ERROR_CANCELLED, "the group is being closed");
    }
    collshim_status status = COLLSHIM_OK;
    if (!queue->has_worker) {
        status = cs_thread_start(&queue->worker, "collshim-work", work, queue);
        queue->has_worker = status == COLLSHIM_OK;
    }
    return status;
}

collshim_status cs_queue_add(cs_queue *queue, collshim_request *request) {
    cs_lock(&queue->lock);
    collshim_status status = make_room(queue);
    if (status == COLLSHIM_OK) {
        cs_request_open(request, queue->group);
        TAILQ_INSERT_TAIL(&queue->line, request, link);
        atomic_fetch_add(&queue->state, CS_QUEUED);
    }
    cs_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return status;
}

void cs_queue_help(cs_queue *queue, const collshim_request *request) {
    cs_lock(&queue->lock);
    while (!cs_request_done(request) && run_next(queue)) {
    }
    if (!TAILQ_EMPTY(&queue->line)) {
        pthread_cond_signal(&queue->changed);
    }
    cs_unlock(&queue->lock);
}

bool cs_queue_close(cs_queue *queue, double patience) {
    /* It ends up held for good, so that no call can start on what is about to be freed. */
    for (cs_wait wait = {0};;) {
        cs_lock(&queue->lock);
        bool closed = queue->closed = cs_queue_try_hold(queue);
        pthread_cond_signal(&queue->changed);
        cs_unlock(&queue->lock);
        if (closed) {
            break;
        }
        if (cs_idle(&wait) > patience) {
            return false;
        }
    }
    if (queue->has_worker) {
        pthread_join(queue->worker, NULL);
    }
    return true;
}
