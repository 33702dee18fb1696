#include "lib/launch/manager.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "lib/launch/pmi.h"
#include "lib/launch/pmix.h"
#include "lib/launch/socket.h"
#include "lib/launch/values.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define SIGN_FORMAT "collshim-mpi-%016" PRIx64 "-of-"

/* A manager runs on this node. A short timeout is meant for collectives, not for it. */
static double patience(double seconds) {
    return fmin(fmax(seconds, 10), 60);
}

/* The latest answer. A program asks several times, and each PMIx answer costs a process. */
static _Thread_local cs_manager_answer known;
static _Thread_local uint64_t known_key;

/* Differs between any two tasks that may see the same folder or sockets. */
static uint64_t task_key(const cs_task *task) {
    const char *names[] = {task->launcher->job, "PMIX_NAMESPACE", "PMIX_SERVER_URI2", "PMI_PORT"};
    uint64_t key = (uint64_t)task->rank;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        key = cs_value_hash(key, cs_variable(names[i]));
    }
    return key;
}

static bool uses_port(const cs_task *task) {
    return task->protocols & CS_PMI && cs_pmi_socket() < 0;
}

/* ---- A file in the launcher's folder --------------------------------------------------------- */

static bool find_file(const cs_task *task, char path[PATH_MAX]) {
    cs_value folder = cs_variable(task->launcher->folder);
    return folder.length && task->protocols & ~(unsigned)CS_PMI &&
           snprintf(path, PATH_MAX, "%.*s/collshim-mpi-%016" PRIx64, folder.length, folder.chars,
                    task_key(task)) < PATH_MAX;
}

/* A link, whose target spares later programs the question. */
static void create_file(const char *path, int size) {
    char sizes[32];
    snprintf(sizes, sizeof sizes, "%d,%d", size, known.local_size);
    if (symlink(sizes, path) != 0 && errno != EEXIST) {
        cs_log(CS_LOG_INFO,
               "cannot create %s: %m. A later program in this task needs COLLSHIM_MPI=none.", path);
    }
}

static bool read_file(const cs_task *task, cs_manager_answer *answer) {
    char path[PATH_MAX];
    char sizes[32] = "";
    if (!find_file(task, path) || readlink(path, sizes, sizeof sizes - 1) < 0) {
        return false;
    }
    cs_value rest = cs_value_of(sizes);
    cs_value_integer(cs_value_take(&rest, ','), 1, CS_MOST_RANKS, &answer->size);
    cs_value_integer(rest, 0, answer->size, &answer->local_size);
    return true;
}

/* ---- A flag on PMI_FD ------------------------------------------------------------------------ */

/* All of a task's processes share the socket's flags, and O_APPEND means nothing to a socket. The
 * manager also hangs up once any program's MPI has ended. */
static bool is_socket_marked(int socket) {
    struct pollfd watched = {socket, POLLRDHUP, 0};
    return fcntl(socket, F_GETFL) & O_APPEND || cs_socket_wait(&watched, 1, 0);
}

/* ---- A sign, for the children of a process that is connected to PMI_PORT --------------------- */

/* They must not ask, so the name of an abstract socket tells them the size. It lasts as long as
 * the process. */
static void put_up_sign(const cs_task *task, int size) {
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, SIGN_FORMAT "%d",
                          task_key(task), size);
    int sign = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(sign, (const struct sockaddr *)&name,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) != 0) {
        cs_socket_close(&sign);
    }
}

static bool read_sign(const cs_task *task, int *size) {
    char start[64];
    snprintf(start, sizeof start, "@" SIGN_FORMAT, task_key(task));
    FILE *sockets = fopen("/proc/net/unix", "re");
    bool found = false;
    for (char line[256]; sockets && !found && fgets(line, sizeof line, sockets);) {
        const char *name = strstr(line, start);
        found = name && cs_value_integer(cs_value_of(name + strlen(start)), task->rank + 1,
                                         CS_MOST_RANKS, size);
    }
    if (sockets) {
        fclose(sockets);
    }
    return found;
}

/* ---- All managers ---------------------------------------------------------------------------- */

static collshim_status ask(const cs_task *task, bool for_mpi, double seconds,
                           cs_manager_answer *answer) {
    *answer = (cs_manager_answer){0};
    if (uses_port(task)) {
        answer->marked = read_sign(task, &answer->size);
        return answer->marked ? COLLSHIM_OK
                              : cs_pmi_port_ask(for_mpi, seconds, &answer->size, &answer->marked);
    }
    if (read_file(task, answer) && answer->size &&
        (answer->local_size || !(task->protocols & CS_PMIX))) {
        return COLLSHIM_OK;
    }
    if (task->protocols & CS_PMIX) {
        return cs_pmix_ask(for_mpi, seconds, &answer->size, &answer->local_size);
    }
    return cs_error(COLLSHIM_ERROR_LAUNCH, "%s", "");
}

collshim_status cs_manager_ask(const cs_task *task, bool for_mpi, double seconds,
                               cs_manager_answer *answer) {
    if (known.size && known_key == task_key(task) && !uses_port(task)) {
        *answer = known;
        return COLLSHIM_OK;
    }
    if (ask(task, for_mpi, patience(seconds), answer) != COLLSHIM_OK ||
        answer->size <= task->rank) {
        return cs_task_refuse_unsized(task, answer->size ? "" : collshim_last_error());
    }
    known = *answer;
    known_key = task_key(task);
    return COLLSHIM_OK;
}

bool cs_manager_is_marked(const cs_task *task) {
    cs_manager_answer unused = {0};
    if (!task->protocols) {
        return false;
    }
    if (task->protocols & CS_PMI &&
        (uses_port(task) ? read_sign(task, &unused.size) : is_socket_marked(cs_pmi_socket()))) {
        return true;
    }
    return read_file(task, &unused);
}

void cs_manager_mark(int size, bool running, double seconds) {
    static atomic_flag marked = ATOMIC_FLAG_INIT;
    cs_task task;
    char path[PATH_MAX];
    if (atomic_flag_test_and_set(&marked) || cs_task_find(&task) != COLLSHIM_OK ||
        !task.protocols) {
        return;
    }
    if (find_file(&task, path)) {
        create_file(path, size);
    }
    if (uses_port(&task)) {
        if (!running && !task.size) { /* only Hydra leaves the size out */
            cs_pmi_port_mark(patience(seconds));
        }
        put_up_sign(&task, size);
    } else if (task.protocols & CS_PMI) {
        int socket = cs_pmi_socket();
        fcntl(socket, F_SETFL, fcntl(socket, F_GETFL) | O_APPEND);
    }
}

void cs_manager_hang_up(void) {
    cs_pmi_dismiss();
    cs_pmix_dismiss();
}

uint64_t cs_manager_key(void) {
    struct ucred manager = {0};
    socklen_t length = sizeof manager;
    if (cs_variable_is_set("PMI_PORT")) {
        return cs_value_hash(0, cs_variable("PMI_PORT"));
    }
    getsockopt(cs_pmi_socket(), SOL_SOCKET, SO_PEERCRED, &manager, &length);
    return (uint64_t)manager.pid;
}
