#include "lib/launch/child.h"

#include "lib/launch/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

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
