/* libcollshim-pmpi.so. It needs nothing but libc and knows no MPI's ABI, so one name serves every
 * MPI, and a process that never starts one is left as it is.
 *
 * MPI's bindings for Fortran turn handles, MPI_IN_PLACE and array descriptors into C's, each MPI
 * and compiler in its own way, and may then call the PMPI name. So that name is taken too, but only
 * from them: a profiler or a benchmark that calls it gets MPI. */
#include "preload/linker.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static next_routines next;
static mpi_routine profiled[2][ROUTINES];
static atomic_bool has_looked;
static const preload_plugin *_Atomic plugin;

/* Whatever collshim or an error handler calls on behalf of the program's call goes straight on. */
static _Thread_local bool inside __attribute__((tls_model("initial-exec")));

#define AS_NAMES(name, nonblocking, count) {#name, #nonblocking},
static const char *const names[ROUTINES][2] = {FOR_EACH_COLLECTIVE(AS_NAMES)};

static void *find(const char *prefix, const char *name, bool large_counts) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s_%s%s", prefix, name, large_counts ? "_c" : "");
    return dlsym(next.library, symbol);
}

static void look_behind(const void *caller) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!has_looked) {
        next.library = library_behind(caller);
        for (int large = 0; large < 2; large++) {
            for (int id = 0; id < ROUTINES; id++) {
                next.blocking[large][id] = find("MPI", names[id][0], large);
                next.nonblocking[large][id] = find("PMPI", names[id][1], large);
                profiled[large][id] = find("PMPI", names[id][0], large);
            }
        }
        has_looked = true;
    }
    pthread_mutex_unlock(&lock);
}

static int go_on(mpi_routine routine, const char *name, void **words) {
    if (!routine) {
        dprintf(STDERR_FILENO, "collshim: the program calls a form of MPI_%s that its MPI lacks\n",
                name);
        abort();
    }
    return call_with_words(routine, words);
}

/* Also when an error handler throws. */
static void come_out(const bool *unused) {
    (void)unused;
    inside = false;
}

static int collective(routine_id id, bool large, bool by_pmpi, const void *caller, void **words) {
    const preload_plugin *server = plugin;
    if (server && !inside && (!by_pmpi || is_fortran_binding(caller))) {
        __attribute__((cleanup(come_out), unused)) bool scope = inside = true;
        return server->run(id, large, words, &inside);
    }
    if (!has_looked) {
        look_behind(caller);
    }
    return go_on((by_pmpi ? profiled : next.blocking)[large][id], names[id][0], words);
}

/* A serial program's stubs for MPI have no PMPI names. Where collshim starts MPI, the program uses
 * it directly, and it cannot be entered again now. */
static int start(const char *prefix, const char *name, const void *caller, void **words) {
    look_behind(caller);
    mpi_routine routine = find(prefix, name, false);
    if (inside || plugin || !profiled[false][R_Barrier]) {
        return go_on(routine, name, words);
    }
    __attribute__((cleanup(come_out), unused)) bool scope = inside = true;
    int code = go_on(routine, name, words);
    if (code != 0 || is_collshim(caller)) {
        return code;
    }
    const preload_plugin *loaded = load_plugin();
    if (!loaded) {
        exit(EXIT_FAILURE); /* the launcher then ends the ranks that wait for this one */
    }
    code = loaded->start(&next);
    plugin = loaded;
    return code;
}

static int release(const char *prefix, const char *name, const void *caller, void **words) {
    if (!has_looked) {
        look_behind(caller);
    }
    mpi_routine routine = find(prefix, name, false);
    const preload_plugin *server = plugin;
    return server && routine ? server->release(routine, words) : go_on(routine, name, words);
}

#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_4(type) LIST_2(type), type c, type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i

#define DEFINE(symbol, count, handler, ...)                                                        \
    EXPORT int symbol(LIST_##count(void *)) {                                                      \
        void *words[MOST_WORDS] = {LIST_##count()};                                                \
        return handler(__VA_ARGS__, __builtin_return_address(0), words);                           \
    }

#define DEFINE_PLAIN(name, nonblocking, count)                                                     \
    DEFINE(MPI_##name, count, collective, R_##name, false, false)                                  \
    DEFINE(PMPI_##name, count, collective, R_##name, false, true)

#define DEFINE_LARGE(name, nonblocking, count)                                                     \
    DEFINE(MPI_##name##_c, count, collective, R_##name, true, false)                               \
    DEFINE(PMPI_##name##_c, count, collective, R_##name, true, true)

FOR_EACH_COLLECTIVE(DEFINE_PLAIN)
FOR_EACH_COLLECTIVE_WITH_DATA(DEFINE_LARGE)
DEFINE(MPI_Init, 2, start, "MPI", "Init")
DEFINE(PMPI_Init, 2, start, "PMPI", "Init")
DEFINE(MPI_Init_thread, 4, start, "MPI", "Init_thread")
DEFINE(PMPI_Init_thread, 4, start, "PMPI", "Init_thread")
DEFINE(MPI_Comm_free, 1, release, "MPI", "Comm_free")
DEFINE(PMPI_Comm_free, 1, release, "PMPI", "Comm_free")
DEFINE(MPI_Comm_disconnect, 1, release, "MPI", "Comm_disconnect")
DEFINE(PMPI_Comm_disconnect, 1, release, "PMPI", "Comm_disconnect")
