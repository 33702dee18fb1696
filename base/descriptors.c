#include "base/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int scopes;
static bool taken[STDERR_FILENO + 1];

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

int cs_standard_descriptors_reserve(void) {
    take_lock();
    scopes++;
    int lowest;
    while ((lowest = open("/", O_PATH | O_CLOEXEC)) >= 0 && lowest <= STDERR_FILENO) {
        taken[lowest] = true;
    }
    if (lowest >= 0) {
        close(lowest);
    }
    drop_lock();
    return 0;
}

void cs_standard_descriptors_release(const int *unused) {
    (void)unused;
    int error = errno;
    take_lock();
    scopes--;
    for (int file = 0; !scopes && file <= STDERR_FILENO; file++) {
        /* Another thread may have put a file of its own there with dup2(). */
        if (taken[file] && fcntl(file, F_GETFL) == O_PATH) {
            close(file);
        }
        taken[file] = false;
    }
    drop_lock();
    errno = error;
}
