#include "lib/launch/child.h"

#include "base/error.h"
#include "base/limits.h"
#include "lib/launch/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_close_range /* in the headers from Linux 5.9 on */
#define SYS_close_range 436
#endif

static bool copy_all(int from, FILE *to, double seconds) {
    struct pollfd watched = {from, POLLIN, 0};
    for (cs_stopwatch watch = {0}; cs_stopwatch_read(&watch) < seconds;) {
        if (cs_socket_wait(&watched, 1, seconds - watch.seconds)) {
            char piece[4096];
            ssize_t bytes = read(from, piece, sizeof piece);
            if (bytes <= 0) {
                return bytes == 0;
            }
            fwrite(piece, 1, (size_t)bytes, to);
        }
    }
    return false;
}

static char *read_all(int from, double seconds) {
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    bool whole = stream && copy_all(from, stream, seconds);
    if (stream && fclose(stream) == 0 && whole) {
        return text;
    }
    free(text);
    return NULL;
}

char *cs_child_output(void (*ask)(const void *argument), const void *argument, double seconds) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        ask(argument);
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    char *text = child > 0 ? read_all(ends[0], seconds) : NULL;
    close(ends[0]);
    if (child > 0 && !text) {
        kill(child, SIGKILL);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return text;
}

typedef struct errand {
    void (*ask)(void);
    int lifeline; /* a pipe that ends when the child is to leave */
    double seconds;
} errand;

/* In a grandchild, which the program will not wait for, and which holds none of its files. */
static void ask_apart(const void *argument) {
    const errand *given = argument;
    if (fork() != 0) {
        return;
    }
    dup2(given->lifeline, STDIN_FILENO);
    if (syscall(SYS_close_range, STDERR_FILENO + 1, UINT_MAX, 0) != 0) {
        for (long file = sysconf(_SC_OPEN_MAX) - 1; file > STDERR_FILENO; file--) {
            close((int)file);
        }
    }
    for (int number = 1; number < NSIG; number++) {
        signal(number, SIG_DFL);
    }
    alarm((unsigned)given->seconds);
    given->ask();
}

collshim_status cs_child_start(void (*ask)(void), double seconds, char **output, int *child) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return cs_error(COLLSHIM_ERROR_SYSTEM, "Its server cannot be asked: %m.%s",
                        cs_limit_advice(errno));
    }
    *output = cs_child_output(ask_apart, &(errand){ask, ends[0], seconds}, seconds);
    close(ends[0]);
    *child = ends[1];
    return COLLSHIM_OK;
}

void cs_child_stay(void) {
    sigset_t all; /* a launcher signals the whole task, which may well live on */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    alarm(0);
    close(STDOUT_FILENO);
    for (char unused; read(STDIN_FILENO, &unused, 1) < 0 && errno == EINTR;) {
    }
}

void cs_child_dismiss(int child) {
    cs_socket_close(&child);
}
