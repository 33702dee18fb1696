/* The threads that run a job's queued collectives. A chore never waits for another to end, since
 * ranks may take their groups in different orders: where no worker is free, one is started. Only a
 * few outlast their chores, so the threads follow the busy groups and not the live ones. */
#ifndef CS_COLL_WORKERS_H
#define CS_COLL_WORKERS_H

#include <collshim.h>
#include <pthread.h>
#include <sys/queue.h>

typedef struct cs_workers {
    pthread_mutex_t lock; /* guards the rest, and each chore's place in the list */
    pthread_cond_t wanted;
    pthread_cond_t all_ended;
    TAILQ_HEAD(, cs_chore) chores; /* that no worker has taken yet */
    int threads;
    int spare; /* threads outside a chore, less the listed chores; never negative */
    bool closing;
    bool some_ended;
    pthread_t last_ended; /* which the next to end joins, or else cs_workers_close() */
} cs_workers;

/* A worker does not touch it again once it has called `body`. */
typedef struct cs_chore {
    cs_workers *workers;
    void (*body)(void *argument);
    void *argument;
    bool listed;
    TAILQ_ENTRY(cs_chore) link;
} cs_chore;

void cs_workers_init(cs_workers *workers);

/* Once every chore has been withdrawn or is about to return: joins the threads. */
void cs_workers_close(cs_workers *workers);

/* Reserves a worker for a chore that is not listed. Follow it with cs_chore_wake(), once any lock
 * that the body takes has been dropped. */
collshim_status cs_chore_post(cs_chore *chore);
void cs_chore_wake(cs_chore *chore);

/* False if a worker has already taken it. */
bool cs_chore_withdraw(cs_chore *chore);

#endif
