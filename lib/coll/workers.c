#include "lib/coll/workers.h"

#include "base/thread.h"

/* Enough that a program which overlaps a few groups starts no thread after its first step. */
enum { MOST_SPARE = 8 };

void cs_workers_init(cs_workers *workers) {
    *workers = (cs_workers){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .wanted = PTHREAD_COND_INITIALIZER,
                            .all_ended = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&workers->chores);
}

static void unlist(cs_chore *chore) {
    TAILQ_REMOVE(&chore->workers->chores, chore, link);
    chore->listed = false;
}

/* With the lock. NULL if the thread should end. */
static cs_chore *await_chore(cs_workers *workers) {
    while (TAILQ_EMPTY(&workers->chores) && !workers->closing && workers->spare <= MOST_SPARE) {
        pthread_cond_wait(&workers->wanted, &workers->lock);
    }
    return TAILQ_FIRST(&workers->chores);
}

static void work(void *context) {
    cs_workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    for (cs_chore *chore; (chore = await_chore(workers)); workers->spare++) {
        unlist(chore);
        cs_chore taken = *chore;
        pthread_mutex_unlock(&workers->lock);
        taken.body(taken.argument);
        pthread_mutex_lock(&workers->lock);
    }
    bool joins = workers->some_ended;
    pthread_t earlier = workers->last_ended;
    workers->some_ended = true;
    workers->last_ended = pthread_self();
    workers->spare--;
    if (--workers->threads == 0) {
        pthread_cond_signal(&workers->all_ended);
    }
    pthread_mutex_unlock(&workers->lock);
    if (joins) {
        pthread_join(earlier, NULL);
    }
}

void cs_workers_close(cs_workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_cond_broadcast(&workers->wanted);
    while (workers->threads) {
        pthread_cond_wait(&workers->all_ended, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    if (workers->some_ended) {
        pthread_join(workers->last_ended, NULL);
    }
}

collshim_status cs_chore_post(cs_chore *chore) {
    cs_workers *workers = chore->workers;
    collshim_status status = COLLSHIM_OK;
    pthread_mutex_lock(&workers->lock);
    if (workers->spare) {
        workers->spare--;
    } else {
        pthread_t thread;
        status = cs_thread_start(&thread, "collshim-work", work, workers);
        workers->threads += status == COLLSHIM_OK;
    }
    if (status == COLLSHIM_OK) {
        TAILQ_INSERT_TAIL(&workers->chores, chore, link);
        chore->listed = true;
    }
    pthread_mutex_unlock(&workers->lock);
    return status;
}

void cs_chore_wake(cs_chore *chore) {
    pthread_cond_signal(&chore->workers->wanted);
}

bool cs_chore_withdraw(cs_chore *chore) {
    cs_workers *workers = chore->workers;
    pthread_mutex_lock(&workers->lock);
    bool withdrawn = chore->listed;
    if (withdrawn) {
        unlist(chore);
        workers->spare++;
    }
    pthread_mutex_unlock(&workers->lock);
    return withdrawn;
}
