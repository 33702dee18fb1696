/* A rank that runs into trouble on Gloo, and otherwise does a broadcast from the last rank.
 *
 * usage: stumble [threads N | files N | signal N | die-after MILLISECONDS]
 *
 * `threads` and `files` set a limit, and `signal` is raised at Gloo's first connection. */
#include <collshim.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define STANDS_IN_FOR_LIBC __attribute__((visibility("default")))

static int signal_to_raise;

static void raise_if_from_gloo(void *caller) {
    Dl_info place;
    if (signal_to_raise && dladdr(caller, &place) && strstr(place.dli_fname, "libgloo")) {
        kill(getpid(), signal_to_raise);
        sleep(1);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
STANDS_IN_FOR_LIBC int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    raise_if_from_gloo(__builtin_return_address(0));
    return (int)syscall(SYS_connect, socket, address.__sockaddr__, length);
}

STANDS_IN_FOR_LIBC int accept(int socket, __SOCKADDR_ARG address, socklen_t *length) {
    raise_if_from_gloo(__builtin_return_address(0));
    return accept4(socket, address, length, 0);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The limit on threads does not bind root, and counts all of a user's. So it takes a new user. */
static bool set_limit(const char *kind, long most) {
    struct rlimit limit = {(rlim_t)most, (rlim_t)most};
    if (strcmp(kind, "threads") == 0) {
        return setrlimit(RLIMIT_NPROC, &limit) == 0 && setuid(61000 + (uid_t)getpid() % 500) == 0;
    }
    return strcmp(kind, "files") != 0 || setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

int main(int argc, char **argv) {
    static char data[400000];
    const char *trouble = argc == 3 ? argv[1] : "";
    long number = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    signal_to_raise = strcmp(trouble, "signal") == 0 ? (int)number : 0;
    if (!set_limit(trouble, number)) {
        perror("cannot set the limit");
        return 2;
    }
    collshim_group *world = NULL;
    collshim_status status = collshim_init(NULL, &world);
    if (strcmp(trouble, "die-after") == 0) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000 * number}, NULL);
    }
    if (status == COLLSHIM_OK) {
        status = collshim_broadcast(world, data, sizeof data, COLLSHIM_INT8,
                                    collshim_group_size(world) - 1, NULL);
    }
    printf("rank %s got %s: %s\n", getenv("RANK"), collshim_status_name(status),
           status == COLLSHIM_OK ? "done" : collshim_last_error());
    fflush(stdout);
    collshim_group_destroy(world);
    return status != COLLSHIM_OK;
}
