#include "lib/mpi/loader.h"

#include "base/text.h"
#include "base/try.h"
#include "lib/mpi/search.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cs_mpi_choice chosen; /* fixed once cs_mpi_routines is set */
const cs_mpi_plugin *_Atomic cs_mpi_routines;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void guard_lock(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* An MPI that is of no use stops only a job that it may have made part of a larger one. */
static collshim_status take_programs_own(const char *path, cs_mpi_choice *look) {
    if (cs_mpi_consider(path, look) == COLLSHIM_OK) {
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

static collshim_status take_named(const char *name, cs_mpi_choice *look) {
    snprintf(look->reason, sizeof look->reason, "COLLSHIM_MPI names it");
    if (cs_mpi_consider(name, look) == COLLSHIM_OK) {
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
static collshim_status choose(const cs_settings *settings, cs_mpi_choice *look) {
    const char *path;
    CS_TRY(cs_mpi_in_process(&path));
    if (path) {
        return take_programs_own(path, look);
    }
    if (settings && settings->mpi[0]) {
        return take_named(settings->mpi, look);
    }
    if (settings && !settings->no_mpi) {
        unsigned protocols = cs_launch_protocols();
        bool alone = !protocols && settings->backend == COLLSHIM_BACKEND_MPI;
        cs_mpi_search(alone ? CS_PMI | CS_PMIX : protocols, look);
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

collshim_status cs_mpi_describe_in_reach(const cs_settings *settings, collshim_library_info *info) {
    static cs_mpi_choice look; /* kept, since callers may keep its strings */
    static char path[PATH_MAX];
    static bool found;
    cs_settings asking = *settings;
    asking.backend = COLLSHIM_BACKEND_MPI;
    collshim_status status = COLLSHIM_OK;
    take_lock();
    if (!cs_mpi_routines && !found) {
        cs_text_copy(look.reason, sizeof look.reason, "COLLSHIM_MPI is none");
        status = choose(&asking, &look);
        found = look.mpi.handle;
        cs_text_copy(path, sizeof path, found ? look.mpi.path : "");
        cs_mpi_library_close(&look.mpi);
    }
    const cs_mpi_choice *taken = cs_mpi_routines ? &chosen : &look;
    bool any = cs_mpi_routines || found;
    info->mpi_version = any ? taken->mpi.version : "none";
    info->mpi_abi = any ? cs_mpi_abi_name(taken->mpi.abi) : "none";
    info->mpi_path = cs_mpi_routines ? chosen.mpi.path : path;
    info->mpi_reason = taken->reason;
    drop_lock();
    return settings->mpi[0] ? status : COLLSHIM_OK;
}
