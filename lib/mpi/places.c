#include "lib/mpi/places.h"

#include "base/plugins.h"
#include "config.h"
#include "lib/launch/proc.h"
#include "lib/launch/values.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef struct tour {
    cs_mpi_visitor *visit;
    void *context;
} tour;

void cs_mpi_find_launcher(cs_mpi_launcher *launcher) {
    /* The programs behind the links that are called mpirun and mpiexec, and their daemons. */
    static const struct {
        const char *pattern;
        cs_mpi_family family;
    } programs[] = {{"orterun*", CS_OPEN_MPI}, {"orted*", CS_OPEN_MPI}, {"prte*", CS_OPEN_MPI},
                    {"*pmi_proxy*", CS_MPICH}, {"mpiexec.*", CS_MPICH}, {"mpispawn", CS_MPICH}};
    for (int above = getppid(); above > 0; above = cs_proc_parent(above)) {
        const char *slash =
            cs_proc_program(above, launcher->program) ? strrchr(launcher->program, '/') : NULL;
        for (size_t i = 0; slash && i < LENGTH(programs); i++) {
            if (fnmatch(programs[i].pattern, slash + 1, 0) == 0) {
                launcher->family = programs[i].family;
                return;
            }
        }
    }
    launcher->program[0] = '\0';
}

/* A relative folder would make the choice depend on where the job was started. */
static bool visit_folder(tour way, const char *folder, const char *reason) {
    return folder[0] == '/' && access(folder, X_OK) == 0 &&
           way.visit(&(cs_mpi_place){folder, NULL, reason}, way.context);
}

/* Which of its MPIs the system means is for the dynamic linker to say. */
static bool is_system(const char *prefix) {
    return strcmp(prefix, "/usr") == 0 || strcmp(prefix, "/") == 0;
}

static bool visit_prefix(tour way, const char *prefix, const char *reason) {
    static const char *const folders[] = {"lib", "lib64", "lib/release" /* Intel's */};
    for (size_t i = 0; i < LENGTH(folders) && *prefix && !is_system(prefix); i++) {
        char folder[PATH_MAX + 16];
        snprintf(folder, sizeof folder, "%s/%s", prefix, folders[i]);
        if (visit_folder(way, folder, reason)) {
            return true;
        }
    }
    return false;
}

static const char *prefix_of(const char *program, char buffer[PATH_MAX]) {
    snprintf(buffer, PATH_MAX, "%s", program);
    return dirname(dirname(buffer));
}

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value ? value : "";
}

/* Only the launcher is sure to be the same on all hosts: mpirun passes few variables on. */
static bool visit_launchers_own(tour way, const cs_mpi_launcher *launcher) {
    char buffer[PATH_MAX];
    char reason[PATH_MAX + 64];
    const char *prefix = prefix_of(launcher->program, buffer);
    snprintf(reason, sizeof reason, "it goes with the launcher, %s", launcher->program);
    /* Open MPI 5 may use a PRRTE from elsewhere, and its mpirun then leaves this behind. */
    const char *told = launcher->family == CS_OPEN_MPI ? variable("OMPI_LIBDIR_LOC") : "";
    return visit_prefix(way, prefix, reason) || visit_folder(way, told, reason) ||
           (is_system(prefix) && way.visit(&(cs_mpi_place){.reason = reason}, way.context));
}

/* `list` has colons between its paths. */
static bool visit_each(tour way, const char *list, bool (*visit)(tour way, char *path)) {
    for (cs_value rest = cs_value_of(list); rest.length;) {
        char path[PATH_MAX];
        if (cs_value_text(cs_value_take(&rest, ':'), path, sizeof path) && path[0] == '/' &&
            visit(way, path)) {
            return true;
        }
    }
    return false;
}

static bool visit_library_path(tour way, char *folder) {
    return visit_folder(way, folder, "its folder is on LD_LIBRARY_PATH");
}

static bool visit_configured(tour way, char *library) {
    char *slash = strrchr(library, '/');
    *slash = '\0';
    return way.visit(&(cs_mpi_place){library, slash + 1, "collshim was configured with it"},
                     way.context);
}

static bool visit_program_path(tour way, char *folder) {
    static const char *const programs[] = {"mpiexec", "mpirun", "mpicc"};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        char program[PATH_MAX + 16];
        char target[PATH_MAX];
        snprintf(program, sizeof program, "%s/%s", folder, programs[i]);
        if (realpath(program, target)) {
            char reason[sizeof program + 64];
            snprintf(reason, sizeof reason, "it goes with %s, which is on PATH", program);
            return visit_prefix(way, dirname(dirname(target)), reason);
        }
    }
    return false;
}

/* The library lies in PREFIX/lib, or somewhere below PREFIX/lib/python3.N. */
static bool visit_own_prefix(tour way) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", cs_library_folder());
    char *python = NULL;
    for (char *next = folder; (next = strstr(next, "/python3.")); next++) {
        python = next;
    }
    if (python) {
        *python = '\0';
    }
    return visit_prefix(way, dirname(folder), "it is in the environment that collshim is in");
}

static bool visit_named_prefixes(tour way) {
    static const char *const names[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "I_MPI_ROOT", "MPI_HOME"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        char reason[64];
        snprintf(reason, sizeof reason, "it is in $%s", names[i]);
        if (visit_prefix(way, variable(names[i]), reason)) {
            return true;
        }
    }
    return false;
}

bool cs_mpi_visit_places(const cs_mpi_launcher *launcher, cs_mpi_visitor *visit, void *context) {
    tour way = {visit, context};
    return (launcher->program[0] && visit_launchers_own(way, launcher)) ||
           visit_each(way, variable("LD_LIBRARY_PATH"), visit_library_path) ||
           visit_each(way, CONFIGURED_MPIS, visit_configured) || visit_own_prefix(way) ||
           visit_each(way, variable("PATH"), visit_program_path) || visit_named_prefixes(way) ||
           visit(&(cs_mpi_place){.reason = "the dynamic linker found it"}, context);
}
