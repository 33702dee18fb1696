#include "base/limits.h"

#include <errno.h>
#include <pthread.h>

const char *cs_limit_advice(int error) {
    switch (error) {
    case EMFILE:
        return " Raise the limit on open files, `ulimit -n`.";
    case EFBIG:
        return " Raise the limit on file sizes, `ulimit -f`.";
    case ENOMEM:
        return " Free some memory, or raise `ulimit -v`.";
    default:
        return "";
    }
}

static sigset_t file_size_signal(void) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGXFSZ);
    return one;
}

sigset_t cs_file_size_signal_block(void) {
    sigset_t one = file_size_signal();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &one, &before);
    return before;
}

void cs_file_size_signal_restore(const sigset_t *before) {
    int error = errno;
    sigset_t one = file_size_signal();
    sigtimedwait(&one, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = error;
}
