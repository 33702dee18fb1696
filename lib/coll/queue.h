/* Runs a group's collectives one at a time, in the order issued. Whoever holds the group runs them:
 * a blocking caller if it is idle, a caller that waits, or else one of the job's workers. */
#ifndef CS_COLL_QUEUE_H
#define CS_COLL_QUEUE_H

#include "lib/coll/engine.h"
#include "lib/coll/workers.h"

#include <pthread.h>

typedef struct cs_queue {
    atomic_uint state; /* CS_HELD, plus CS_QUEUED for each request in line */
    cs_engine *engine;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    TAILQ_HEAD(, cs_collective) line;
    cs_chore chore;     /* runs the line until it is empty */
    bool has_worker;    /* the chore is posted or running */
    atomic_bool closed; /* may be read without the lock */
} cs_queue;

enum { CS_HELD = 1, CS_QUEUED = 2 };

void cs_queue_init(cs_queue *queue, cs_engine *engine, cs_workers *workers);

/* Waits until the queue is empty, and has no worker. False after `patience` seconds. */
bool cs_queue_close(cs_queue *queue, double patience);

static inline bool cs_queue_busy(const cs_queue *queue) {
    return atomic_load(&queue->state);
}

/* The collectives that are in line or running. */
static inline unsigned cs_queue_length(const cs_queue *queue) {
    unsigned state = atomic_load(&queue->state);
    return state / CS_QUEUED + state % CS_QUEUED;
}

/* Takes hold of a group that is idle. */
static inline bool cs_queue_try_hold(cs_queue *queue) {
    unsigned idle = 0;
    return atomic_compare_exchange_strong_explicit(&queue->state, &idle, CS_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

void cs_queue_let_go(cs_queue *queue);

/* Opens the request and puts it in line, unless that fails. */
collshim_status cs_queue_add(cs_queue *queue, cs_collective *collective);

/* Waits for a collective that was added. `timeout` is 0 for the group's. */
void cs_queue_wait(cs_collective *collective, double timeout);

/* The same, but leaves the collective to the worker, and pending after `seconds`. */
void cs_queue_wait_for(cs_collective *collective, double seconds);

#endif
