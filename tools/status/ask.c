/* Finds jobs by their ranks' sockets, and asks one rank of each. */
#include "tools/output.h"
#include "tools/status/job.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "collshim-status-"

/* A rank answers within a tenth of a second, and waits a second for the others. */
static const double TRY_ANOTHER_AFTER = 0.3;
static const double PATIENCE = 1.8;

/* A stopped process's socket takes connections too. -1 unless the process is this user's. */
static int connect_to(const char *name, int *pid) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    memcpy(address.sun_path + 1, name, length);
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(connection, (struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) || peer.uid != geteuid()) {
        close(connection);
        return -1;
    }
    *pid = peer.pid;
    return connection;
}

/* Zero bytes and line ends become spaces. */
static void read_about(int pid, const char *name, char *text, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, capacity - 1, file) : 0;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ') {
            text[i] = ' ';
        }
    }
    text[length - (length && text[length - 1] == ' ')] = '\0';
    if (file) {
        fclose(file);
    }
}

static bool is_stopped(int pid) {
    char status[128];
    read_about(pid, "stat", status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return name_end && name_end[1] && (name_end[2] == 'T' || name_end[2] == 't');
}

static job *job_of(const process *found, job **jobs, size_t *count) {
    const char *id = found->socket + strlen(PREFIX);
    for (job *known = *jobs; known && known < *jobs + *count; known++) {
        if (!strncmp(known->id, id, sizeof known->id - 1)) {
            return known;
        }
    }
    *jobs = resized(*jobs, ++*count, sizeof **jobs);
    job *fresh = &(*jobs)[*count - 1];
    *fresh = (job){0};
    snprintf(fresh->id, sizeof fresh->id, "%.16s", id);
    read_about(found->pid, "cmdline", fresh->program, sizeof fresh->program - strlen("..."));
    if (strlen(fresh->program) == sizeof fresh->program - sizeof "...") {
        memcpy(strchr(fresh->program, '\0'), "...", sizeof "...");
    }
    return fresh;
}

static int by_pid(const void *first, const void *second) {
    return ((const process *)first)->pid - ((const process *)second)->pid;
}

static int by_socket(const void *first, const void *second) {
    return strcmp(((const process *)first)->socket, ((const process *)second)->socket);
}

/* A name is listed again for each connection to it. */
static process *list_sockets(size_t *count) {
    process *all = resized(NULL, 1, sizeof *all);
    *count = 0;
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (!sockets) {
        complain("cannot read /proc/net/unix: %m");
        exit(EXIT_FAILURE);
    }
    for (char line[256]; fgets(line, sizeof line, sockets);) {
        const char *name = strstr(line, " @" PREFIX);
        all[*count] = (process){0};
        if (name && sscanf(name, " @%63[-a-z0-9]", all[*count].socket) == 1) {
            all = resized(all, ++*count + 1, sizeof *all);
        }
    }
    fclose(sockets);
    qsort(all, *count, sizeof *all, by_socket);
    return all;
}

job *find_jobs(size_t *count) {
    size_t listed;
    process *all = list_sockets(&listed);
    for (size_t i = 0; i < listed; i++) {
        if (!i || by_socket(&all[i - 1], &all[i]) != 0) {
            close(connect_to(all[i].socket, &all[i].pid));
        }
    }
    qsort(all, listed, sizeof *all, by_pid);
    job *jobs = NULL;
    *count = 0;
    for (process *found = all; found < all + listed; found++) {
        if (found->pid) {
            found->rank = (int)strtol(strrchr(found->socket, '-') + 1, NULL, 10);
            found->is_stopped = is_stopped(found->pid);
            job *its = job_of(found, &jobs, count);
            its->processes = resized(its->processes, ++its->process_count, sizeof *found);
            its->processes[its->process_count - 1] = *found;
        }
    }
    free(all);
    return jobs;
}

typedef struct question {
    size_t next; /* process to try */
    double asked_at;
    size_t length;
} question;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static bool is_whole(const job *asked, const question *state) {
    static const char last[] = "\nend\n";
    return state->length >= strlen(last) &&
           !strcmp(asked->answer + state->length - strlen(last), last);
}

static void ask_next(const job *asked, question *state, int *connection) {
    while (state->next < asked->process_count) {
        const process *next = &asked->processes[state->next++];
        int pid;
        int fresh = next->is_stopped ? -1 : connect_to(next->socket, &pid);
        if (fresh >= 0) {
            close(*connection);
            *connection = fresh;
            state->asked_at = now();
            state->length = 0;
            return;
        }
    }
}

static void advance(job *asked, question *state, int *connection) {
    enum { PIECE = 1 << 16 };
    asked->answer = resized(asked->answer, state->length + PIECE + 1, 1);
    ssize_t bytes = read(*connection, asked->answer + state->length, PIECE);
    bool ended = bytes == 0 || (bytes < 0 && errno != EAGAIN);
    state->length += bytes > 0 ? (size_t)bytes : 0;
    asked->answer[state->length] = '\0';
    if (ended || is_whole(asked, state)) {
        close(*connection);
        *connection = -1;
    }
    if (!is_whole(asked, state) &&
        (ended || (!state->length && now() - state->asked_at > TRY_ANOTHER_AFTER))) {
        ask_next(asked, state, connection);
    }
}

void ask_jobs(job *jobs, size_t count) {
    question *states = resized(NULL, count + 1, sizeof *states);
    struct pollfd *watched = resized(NULL, count + 1, sizeof *watched);
    for (size_t i = 0; i < count; i++) {
        states[i] = (question){0};
        watched[i] = (struct pollfd){-1, POLLIN, 0};
    }
    bool any_open = true;
    for (double began = now(); any_open && now() - began < PATIENCE;) {
        any_open = false;
        for (size_t i = 0; i < count; i++) {
            advance(&jobs[i], &states[i], &watched[i].fd);
            any_open |= watched[i].fd >= 0;
        }
        poll(watched, count, any_open ? 20 : 0);
    }
    for (size_t i = 0; i < count; i++) {
        close(watched[i].fd);
    }
    free(states);
    free(watched);
}
