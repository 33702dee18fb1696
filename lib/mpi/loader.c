#include "lib/mpi/loader.h"

#include "base/error.h"
#include "base/text.h"
#include "base/try.h"
#include "config.h"

#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const PLUGINS[] = {
    [CS_ABI_OPEN_MPI] = "openmpi", [CS_ABI_MPICH] = "mpich", [CS_ABI_STANDARD] = "standard"};

/* What each family's library may be called, in the order to try. */
static const char *const *const NAMES[] = {
    [CS_OPEN_MPI] = (const char *[]){"libmpi.so.40", "libmpi_abi.so.1", NULL},
    [CS_MPICH] = (const char *[]){"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12",
                                  "libmpi_abi.so.1", NULL}};

/* A look for an MPI, and its result. */
typedef struct choice {
    cs_mpi_library mpi;
    char plugin[PATH_MAX + 32];
    char reason[CS_MESSAGE_BYTES / 2]; /* for that MPI, or for none */
} choice;

static char own_path[PATH_MAX];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static choice chosen; /* fixed once cs_mpi_routines is set */
const cs_mpi_plugin *_Atomic cs_mpi_routines;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

/* Now, since the name may be relative to a folder that the program will leave. */
__attribute__((constructor)) static void find_own_path(void) {
    Dl_info self;
    if (!dladdr(own_path, &self) || !realpath(self.dli_fname, own_path)) {
        own_path[0] = '\0';
    }
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Opens the library, and finds its plug-in beside this one. Close it even if this fails. */
static collshim_status consider(const char *name, choice *look) {
    CS_TRY(cs_mpi_library_open(name, &look->mpi));
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", own_path);
    snprintf(look->plugin, sizeof look->plugin, "%s/libcollshim-mpi-%s.so", dirname(folder),
             PLUGINS[look->mpi.abi]);
    return access(look->plugin, R_OK) == 0
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_LAUNCH,
                          "%s needs the plug-in %s, which collshim builds only where that MPI's "
                          "headers are installed",
                          look->mpi.version, look->plugin);
}

static void search_family(cs_mpi_family family, unsigned protocols, choice *look,
                          cs_text *failures) {
    for (const char *const *name = NAMES[family]; *name && !look->mpi.handle; name++) {
        collshim_status status = consider(*name, look);
        if (status != COLLSHIM_OK) {
            cs_text_add(failures, "%s%s", failures->length ? "; " : "", collshim_last_error());
        }
        if (status != COLLSHIM_OK || look->mpi.family != family ||
            !(look->mpi.protocols & protocols)) {
            cs_mpi_library_close(&look->mpi);
        }
    }
}

/* Takes one that the launcher can start. Open MPI speaks only PMIx, and few MPICHs do. */
static void search(const cs_settings *settings, choice *look) {
    cs_text reason = cs_text_in(look->reason, sizeof look->reason);
    unsigned protocols = cs_launch_protocols();
    if (!protocols && settings->backend == COLLSHIM_BACKEND_MPI) {
        protocols = CS_PMI | CS_PMIX;
    }
    cs_mpi_family usual = DEFAULT_MPI_FAMILY;
    cs_mpi_family first = protocols == CS_PMIX ? CS_OPEN_MPI : usual;
    if (protocols & CS_PMIX) {
        search_family(first, protocols, look, &reason);
        search_family(!first, protocols, look, &reason);
    } else if (protocols) {
        search_family(CS_MPICH, protocols, look, &reason);
    }
    if (look->mpi.handle || !reason.length) {
        snprintf(look->reason, sizeof look->reason, "%s",
                 look->mpi.handle ? "the dynamic linker found it first"
                                  : "the launcher can start none that is here");
    }
}

/* An MPI that is of no use stops only a job that it may have made part of a larger one. */
static collshim_status take_programs_own(const char *path, choice *look) {
    if (consider(path, look) == COLLSHIM_OK) {
        snprintf(look->reason, sizeof look->reason,
                 "the program has loaded it, so COLLSHIM_MPI cannot replace it");
        return COLLSHIM_OK;
    }
    snprintf(look->reason, sizeof look->reason, "%s", collshim_last_error());
    bool started = cs_mpi_library_started(&look->mpi);
    cs_mpi_library_close(&look->mpi);
    return started ? cs_error(COLLSHIM_ERROR_LAUNCH,
                              "the program has started an MPI that collshim cannot use: %s. Set "
                              "COLLSHIM_MPI=none to do without it.",
                              look->reason)
                   : COLLSHIM_OK;
}

static collshim_status take_named(const char *name, choice *look) {
    snprintf(look->reason, sizeof look->reason, "COLLSHIM_MPI names it");
    if (consider(name, look) == COLLSHIM_OK) {
        return COLLSHIM_OK;
    }
    cs_mpi_library_close(&look->mpi);
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "COLLSHIM_MPI is \"%s\", which cannot be loaded: %s. It must be auto, none, or "
                    "an MPI's shared library, "
                    "such as /opt/mpi/lib/libmpi.so.40 or libmpi.so.12. An MPI that brings "
                    "libraries of its own needs their folder on LD_LIBRARY_PATH.",
                    name, collshim_last_error());
}

/* With no `settings`, looks only in the process. */
static collshim_status choose(const cs_settings *settings, choice *look) {
    const char *path;
    CS_TRY(cs_mpi_in_process(&path));
    if (path) {
        return take_programs_own(path, look);
    }
    if (settings && settings->mpi[0]) {
        return take_named(settings->mpi, look);
    }
    if (settings && !settings->no_mpi) {
        search(settings, look);
    }
    return COLLSHIM_OK;
}

/* The plug-in, and Open MPI's own components, find MPI among the global symbols. */
static collshim_status plug_in(void) {
    const cs_mpi_library *mpi = &chosen.mpi;
    bool global = dlopen(*mpi->path ? mpi->path : NULL, RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD);
    void *plugin = global ? dlopen(chosen.plugin, RTLD_NOW) : NULL;
    const cs_mpi_plugin *routines = plugin ? dlsym(plugin, CS_MPI_PLUGIN_SYMBOL) : NULL;
    if (!routines || routines->version != CS_MPI_PLUGIN_VERSION) {
        cs_error_format("cannot load the plug-in for %s: %s. Install collshim again.", mpi->version,
                        routines ? "it is of another version of collshim" : dlerror());
        cs_mpi_library_close(&chosen.mpi);
        return COLLSHIM_ERROR_LAUNCH;
    }
    cs_log(CS_LOG_INFO, "MPI is %s, from %s: %s", mpi->version, mpi->path, chosen.reason);
    cs_mpi_routines = routines;
    return COLLSHIM_OK;
}

static collshim_status load(const cs_settings *settings) {
    if (cs_mpi_routines) {
        const char *path;
        return cs_mpi_in_process(&path);
    }
    CS_TRY(choose(settings, &chosen));
    return chosen.mpi.handle ? plug_in() : COLLSHIM_OK;
}

collshim_status cs_mpi_load(const cs_settings *settings) {
    take_lock();
    collshim_status status = load(settings);
    drop_lock();
    return status;
}

collshim_status cs_mpi_adopt(void) {
    return cs_mpi_load(NULL);
}

void cs_mpi_explain_choice(void) {
    take_lock();
    if (cs_mpi_routines) {
        cs_error_format("%s The MPI in use is %s, from %s: %s.", collshim_last_error(),
                        chosen.mpi.version, chosen.mpi.path, chosen.reason);
    } else {
        cs_error_format("%s No MPI is in use: %s.", collshim_last_error(), chosen.reason);
    }
    drop_lock();
}

cs_mpi_family cs_mpi_loaded_family(void) {
    return chosen.mpi.family;
}

unsigned cs_mpi_protocols(void) {
    return cs_mpi_routines ? chosen.mpi.protocols : 0;
}

void cs_mpi_suit_launcher(void) {
    cs_mpi_library_prepare(&chosen.mpi, cs_launch_protocols());
}

const char *cs_mpi_version(void) {
    return chosen.mpi.version;
}

collshim_status cs_mpi_version_in_reach(const cs_settings *settings, const char **version) {
    static choice look; /* kept, since callers may keep its version */
    static bool found;
    cs_settings asking = *settings;
    asking.backend = COLLSHIM_BACKEND_MPI;
    collshim_status status = COLLSHIM_OK;
    take_lock();
    if (!cs_mpi_routines && !found) {
        status = choose(&asking, &look);
        found = look.mpi.handle;
        cs_mpi_library_close(&look.mpi);
    }
    *version = cs_mpi_routines ? chosen.mpi.version : found ? look.mpi.version : "none";
    drop_lock();
    return settings->mpi[0] ? status : COLLSHIM_OK;
}
