/* A child process asks, as a tool, since Open MPI cannot start on a PMIx library that is in use.
 *
 * When any process disconnects, the server releases the fence that faster ranks have entered in
 * MPI_Init, and they then hang. So where MPI may start, the child stays until it has on all ranks.
 */
#include "lib/launch/pmix.h"

#include "base/error.h"
#include "base/limits.h"
#include "lib/launch/child.h"
#include "lib/launch/launchers.h"
#include "lib/launch/values.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_close_range /* in the headers from Linux 5.9 on */
#define SYS_close_range 436
#endif

/* From the PMIx standard's ABI. */
#define EVERY_RANK (UINT32_MAX - 1)
enum { TYPE_UINT32 = 14 };

typedef struct process_name {
    char job[256];
    uint32_t rank;
} process_name;

typedef struct typed_value {
    uint16_t type;
    union {
        uint32_t number;
        void *pointer;
    };
} typed_value;

typedef int getter(const process_name *, const char *, const void *, size_t, typed_value **);

static uint32_t get_number(getter *get, process_name name, const char *key) {
    typed_value *value = NULL;
    name.rank = EVERY_RANK;
    return !get(&name, key, NULL, 0, &value) && value && value->type == TYPE_UINT32 ? value->number
                                                                                    : 0;
}

/* Writes "SIZE,LOCAL_SIZE", or why it cannot. Leaves once standard input has ended. */
static void ask(void) {
    void *library = dlopen(dlsym(RTLD_DEFAULT, "PMIx_tool_init") ? NULL : "libpmix.so.2",
                           RTLD_LAZY | RTLD_GLOBAL);
    int (*init)(process_name *, void *, size_t) = library ? dlsym(library, "PMIx_tool_init") : NULL;
    getter *get = init ? dlsym(library, "PMIx_Get") : NULL;
    int (*finalize)(void) = get ? dlsym(library, "PMIx_tool_finalize") : NULL;
    process_name own;
    process_name name = {0};
    cs_value_text(cs_variable("PMIX_NAMESPACE"), name.job, sizeof name.job);
    unsetenv("PMIX_NAMESPACE");
    unsetenv("PMIX_RANK");
    if (!finalize || init(&own, NULL, 0) != 0) {
        dprintf(STDOUT_FILENO, "%s",
                finalize ? "it lets no tool connect" : "libpmix.so.2 is not on LD_LIBRARY_PATH");
        return;
    }
    uint32_t size = get_number(get, name, "pmix.job.size");
    uint32_t local_size = get_number(get, name, "pmix.num.nodes") == 1
                              ? size /* a tool is not always told */
                              : get_number(get, name, "pmix.local.size");
    dprintf(STDOUT_FILENO, "%u,%u", size, local_size);
    alarm(0);
    close(STDOUT_FILENO);
    for (char unused; read(STDIN_FILENO, &unused, 1) < 0 && errno == EINTR;) {
    }
    finalize();
}

static atomic_int staying = -1; /* the pipe of a child that stays */

void cs_pmix_dismiss(void) {
    int pipe = atomic_exchange(&staying, -1);
    if (pipe >= 0) {
        close(pipe);
    }
}

typedef struct errand {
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
    ask();
}

collshim_status cs_pmix_ask(bool for_mpi, double seconds, int *size, int *local_size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return cs_error(COLLSHIM_ERROR_SYSTEM, "Its server cannot be asked: %m.%s",
                        cs_limit_advice(errno));
    }
    char *output = cs_child_output(ask_apart, &(errand){ends[0], seconds}, seconds);
    close(ends[0]);
    cs_value rest = cs_value_of(output);
    bool told = cs_value_integer(cs_value_take(&rest, ','), 1, CS_MOST_RANKS, size) &&
                cs_value_integer(rest, 0, *size, local_size);
    int none = -1;
    if (!told || !for_mpi || !atomic_compare_exchange_strong(&staying, &none, ends[1])) {
        close(ends[1]);
    }
    if (!told) {
        cs_error_format("The PMIx server of PMIX_NAMESPACE gave none: %s.",
                        output && *output ? output : "it did not answer");
    }
    free(output);
    return told ? COLLSHIM_OK : COLLSHIM_ERROR_LAUNCH;
}
