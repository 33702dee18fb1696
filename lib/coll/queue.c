#include "lib/coll/queue.h"

#include "lib/coll/run.h"
#include "lib/control/diagnosis.h"

#include <math.h>

/* Completion always rings after a fence, so this only paces the look at the deadline. */
static const double NAP = 20e-3;

static void work(void *argument);

void cs_queue_init(cs_queue *queue, cs_engine *engine, cs_workers *workers) {
    *queue = (cs_queue){
        .engine = engine, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    queue->chore = (cs_chore){.workers = workers, .body = work, .argument = queue};
    TAILQ_INIT(&queue->line);
}

/* With the lock, which it drops meanwhile. False if the line is empty or the group is held. */
static bool run_next(cs_queue *queue) {
    cs_collective *collective = TAILQ_FIRST(&queue->line);
    if (!collective || atomic_fetch_or(&queue->state, CS_HELD) & CS_HELD) {
        return false;
    }
    TAILQ_REMOVE(&queue->line, collective, link);
    atomic_fetch_sub(&queue->state, CS_QUEUED);
    pthread_mutex_unlock(&queue->lock);
    collshim_status status = cs_run(queue->engine, collective);
    /* A program may exit as soon as it sees the completion, and the group must look idle by then.
     * Holding the lock keeps completions in order all the same. */
    pthread_mutex_lock(&queue->lock);
    atomic_fetch_sub(&queue->state, CS_HELD);
    cs_request_complete(&collective->request, status);
    return true;
}

static void work(void *argument) {
    cs_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (!TAILQ_EMPTY(&queue->line)) {
        if (!run_next(queue)) {
            pthread_cond_wait(&queue->changed, &queue->lock);
        }
    }
    queue->has_worker = false;
    pthread_mutex_unlock(&queue->lock);
}

void cs_queue_let_go(cs_queue *queue) {
    unsigned held = CS_HELD;
    if (!atomic_compare_exchange_strong_explicit(&queue->state, &held, 0, memory_order_release,
                                                 memory_order_relaxed)) {
        pthread_mutex_lock(&queue->lock);
        atomic_fetch_sub(&queue->state, CS_HELD);
        pthread_cond_signal(&queue->changed);
        pthread_mutex_unlock(&queue->lock);
    }
}

static collshim_status make_room(cs_queue *queue) {
    if (cs_queue_length(queue) >= COLLSHIM_MAX_PENDING) {
        return cs_error(COLLSHIM_ERROR_LIMIT,
                        "the group already has %d collectives pending; wait for some of them",
                        COLLSHIM_MAX_PENDING);
    }
    if (queue->closed) {
        return cs_error(COLLSHIM_ERROR_CANCELLED, "the group is being closed");
    }
    collshim_status status = COLLSHIM_OK;
    if (!queue->has_worker) {
        status = cs_chore_post(&queue->chore);
        queue->has_worker = status == COLLSHIM_OK;
    }
    return status;
}

collshim_status cs_queue_add(cs_queue *queue, cs_collective *collective) {
    pthread_mutex_lock(&queue->lock);
    bool had_worker = queue->has_worker;
    collshim_status status = make_room(queue);
    if (status == COLLSHIM_OK) {
        cs_request_open(&collective->request, queue->engine->group);
        collective->queue = queue;
        TAILQ_INSERT_TAIL(&queue->line, collective, link);
        atomic_fetch_add(&queue->state, CS_QUEUED);
    }
    pthread_mutex_unlock(&queue->lock);
    if (!had_worker) {
        cs_chore_wake(&queue->chore);
    }
    return status;
}

/* Runs the line up to `collective`, unless another thread already does. */
static void help(cs_queue *queue, const cs_collective *collective) {
    pthread_mutex_lock(&queue->lock);
    while (!cs_request_done(&collective->request) && run_next(queue)) {
    }
    if (queue->has_worker && TAILQ_EMPTY(&queue->line)) {
        queue->has_worker = !cs_chore_withdraw(&queue->chore);
    }
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static void time_out(const collshim_request *request, double timeout) {
    cs_members *group = request->group;
    uint64_t first = atomic_load(&group->collectives.unshown) + 1;
    cs_control_lock(group->control);
    if (!cs_request_done(request)) {
        cs_diagnose(group, &(cs_trouble){.status = COLLSHIM_ERROR_TIMEOUT,
                                         .collective = cs_max(cs_latest_collective(group), first),
                                         .waited = timeout});
    }
    cs_control_unlock(group->control);
}

/* Waits while another thread runs the line. Returns whether the request completed in time. */
static bool await(collshim_request *request, double seconds) {
    for (cs_wait wait = {0}; !cs_request_done(request);) {
        cs_pause pause = cs_back_off(&wait, 0);
        if (pause.waited >= seconds) {
            break;
        }
        /* Yielding to the worker is no faster than sleeping, and takes time from it. */
        cs_bell_arm(&request->bell);
        if (!cs_request_done(request) && (!pause.drives || pause.nap > 0)) {
            cs_bell_sleep(&request->bell,
                          fmin(pause.drives ? pause.nap : NAP, seconds - pause.waited));
        }
    }
    cs_drive_progress(0); /* the worker may have left news of a failure to be sent */
    return cs_request_done(request);
}

/* The thread that runs the collective keeps its deadline. This one also keeps a deadline of its
 * own, since the collective may still be in line. */
void cs_queue_wait(cs_collective *collective, double timeout) {
    collshim_request *request = &collective->request;
    if (timeout == 0) {
        help(collective->queue, collective);
    } else if (timeout > cs_members_timeout(request->group)) {
        atomic_store(&collective->timeout, timeout);
    }
    if (!await(request, timeout > 0 ? timeout : INFINITY)) {
        time_out(request, timeout);
        await(request, INFINITY);
    }
}

void cs_queue_wait_for(cs_collective *collective, double seconds) {
    double usual = cs_members_timeout(collective->request.group);
    if (seconds > usual && !atomic_load(&collective->timeout_is_own)) {
        /* Added, since the collective's clock started first and must not run out first. */
        atomic_store(&collective->timeout,
                     fmax(atomic_load(&collective->timeout), usual) + seconds);
    }
    await(&collective->request, seconds);
}

bool cs_queue_close(cs_queue *queue, double patience) {
    /* It ends up held for good, so that no call can start on what is about to be freed. */
    for (cs_wait wait = {0};;) {
        pthread_mutex_lock(&queue->lock);
        bool closed = !queue->has_worker && cs_queue_try_hold(queue);
        queue->closed = closed;
        pthread_mutex_unlock(&queue->lock);
        if (closed) {
            return true;
        }
        if (cs_idle(&wait) > patience) {
            return false;
        }
    }
}
