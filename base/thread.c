#include "base/thread.h"

#include "base/backoff.h"
#include "base/error.h"
#include "base/process.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

typedef struct errand {
    const char *name;
    void (*body)(void *);
    void *argument;
} errand;

static void *run_errand(void *argument) {
    errand mine = *(errand *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), mine.name);
    cs_back_off_early();
    CS_ENTER_LIBRARY();
    mine.body(mine.argument);
    return NULL;
}

collshim_status cs_thread_start(pthread_t *thread, const char *name, void (*body)(void *),
                                void *argument) {
    errand *theirs = malloc(sizeof *theirs);
    if (!theirs) {
        return cs_no_memory();
    }
    *theirs = (errand){name, body, argument};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* a fault should still reach the program's own handler */
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run_errand, theirs);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(theirs);
        return cs_error(COLLSHIM_ERROR_SYSTEM,
                        "cannot start a thread: %s. Raise the limit on processes, `ulimit -u`, or "
                        "the container's.",
                        strerror(failure));
    }
    return COLLSHIM_OK;
}
