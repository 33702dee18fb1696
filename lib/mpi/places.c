#include "lib/mpi/places.h"

#include "base/plugins.h"
#include "config.h"
#include "lib/launch/proc.h"
#include "lib/launch/values.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef struct tour {
    cs_mpi_visitor *visit;
    void *context;
    const char *system; /* the folder of the C library */
    bool of_launcher;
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
           way.visit(&(cs_mpi_place){folder, NULL, reason, way.of_launcher}, way.context);
}

/* The system's MPIs come last, and anybody may put a lib in a sticky folder such as /tmp. */
static bool is_own_install(const char *prefix) {
    struct stat status;
    return strcmp(prefix, "/usr") != 0 && strcmp(prefix, "/") != 0 && stat(prefix, &status) == 0 &&
           !(status.st_mode & S_ISVTX);
}

static bool visit_prefix(tour way, const char *prefix, const char *reason) {
    static const char *const folders[] = {"lib", "lib64", "lib/release" /* Intel's */};
    if (!is_own_install(prefix)) {
        return false;
    }
    for (size_t i = 0; i < LENGTH(folders); i++) {
        char folder[PATH_MAX + 16];
        snprintf(folder, sizeof folder, "%s/%s", prefix, folders[i]);
        if (visit_folder(way, folder, reason)) {
            return true;
        }
    }
    return false;
}

/* Shortens PREFIX/KIND* to PREFIX, and any other folder to "". */
static const char *prefix_of(char *folder, const char *kind) {
    return strncmp(strrchr(folder, '/') + 1, kind, strlen(kind)) == 0 ? dirname(folder) : "";
}

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value ? value : "";
}

/* Only the launcher is sure to be the same on all hosts: mpirun passes few variables on. */
static bool visit_launchers_own(tour way, const cs_mpi_launcher *launcher) {
    char program[PATH_MAX];
    char reason[PATH_MAX + 64];
    snprintf(program, sizeof program, "%s", launcher->program);
    snprintf(reason, sizeof reason, "it goes with the launcher, %s", program);
    bool of_system = fnmatch("/usr/@(bin|lib)*", program, FNM_EXTMATCH) == 0;
    /* Open MPI 5 may use a PRRTE from elsewhere, and its mpirun then leaves this behind. */
    const char *told = launcher->family == CS_OPEN_MPI ? variable("OMPI_LIBDIR_LOC") : "";
    way.of_launcher = true;
    return visit_prefix(way, prefix_of(dirname(program), "bin"), reason) ||
           visit_folder(way, told, reason) || (of_system && visit_folder(way, way.system, reason));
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

static bool visit_configured(tour way, char *library, bool in_system) {
    char *slash = strrchr(library, '/');
    *slash = '\0';
    cs_mpi_place place = {library, slash + 1, "collshim was configured with it", false};
    return (strcmp(library, way.system) == 0) == in_system && way.visit(&place, way.context);
}

static bool visit_configured_elsewhere(tour way, char *library) {
    return visit_configured(way, library, false);
}

static bool visit_configured_in_system(tour way, char *library) {
    return visit_configured(way, library, true);
}

static bool visit_program_path(tour way, char *folder) {
    static const char *const programs[] = {"mpiexec", "mpirun", "mpicc"};
    for (size_t i = 0; i < LENGTH(programs); i++) {
        char program[PATH_MAX + 16];
        char target[PATH_MAX];
        snprintf(program, sizeof program, "%s/%s", folder, programs[i]);
        if (access(program, X_OK) == 0 && realpath(program, target)) {
            char reason[sizeof program + 64];
            snprintf(reason, sizeof reason, "it goes with %s, which is on PATH", program);
            return visit_prefix(way, prefix_of(dirname(target), "bin"), reason);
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
    return folder[0] && visit_prefix(way, prefix_of(folder, "lib"),
                                     "it is in the environment that collshim is in");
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

static const char *system_folder(char buffer[PATH_MAX]) {
    Dl_info libc;
    bool found = dladdr(gnu_get_libc_version(), &libc) && realpath(libc.dli_fname, buffer);
    return found ? dirname(buffer) : "";
}

bool cs_mpi_visit_places(const cs_mpi_launcher *launcher, cs_mpi_visitor *visit, void *context) {
    char buffer[PATH_MAX];
    tour way = {visit, context, system_folder(buffer), false};
    return (launcher->program[0] && visit_launchers_own(way, launcher)) ||
           visit_each(way, variable("LD_LIBRARY_PATH"), visit_library_path) ||
           visit_each(way, CONFIGURED_MPIS, visit_configured_elsewhere) || visit_own_prefix(way) ||
           visit_each(way, variable("PATH"), visit_program_path) || visit_named_prefixes(way) ||
           visit_each(way, CONFIGURED_MPIS, visit_configured_in_system) ||
           visit(&(cs_mpi_place){.reason = "the dynamic linker found it"}, context);
}
