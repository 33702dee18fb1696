#include "lib/mpi/loader.h"

#include "base/error.h"
#include "base/try.h"
#include "config.h"
#include "lib/mpi/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const char *const PLUGINS[] = {
    [CS_ABI_OPEN_MPI] = "openmpi", [CS_ABI_MPICH] = "mpich", [CS_ABI_STANDARD] = "standard"};

/* What each family's library may be called, in the order to try. */
static const char *const *const NAMES[] = {
    [CS_OPEN_MPI] = (const char *[]){"libmpi.so.40", "libmpi_abi.so.1", NULL},
    [CS_MPICH] = (const char *[]){"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12",
                                  "libmpi_abi.so.1", NULL}};

typedef struct library {
    void *handle; /* NULL if there is none */
    const char *path;
    cs_mpi_abi abi;
    cs_mpi_family family;
    char version[CS_MPI_VERSION_BYTES];
} library;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static library loaded; /* fixed once cs_mpi_routines is set */
const cs_mpi_plugin *_Atomic cs_mpi_routines;

/* Opens it for this file's eyes alone. */
static collshim_status open_library(const char *path, library *mpi) {
    void *handle = dlopen(*path ? path : NULL, RTLD_LAZY);
    if (!handle) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "%s", dlerror());
    }
    mpi->abi = cs_mpi_abi_of(handle);
    if (mpi->abi == CS_ABI_UNKNOWN) {
        dlclose(handle);
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s is no MPI library with Open MPI's, MPICH's or the standard ABI", path);
    }
    cs_mpi_read_version(handle, mpi->version);
    bool open_mpi = mpi->abi == CS_ABI_OPEN_MPI || strstr(mpi->version, "Open MPI");
    mpi->family = open_mpi ? CS_OPEN_MPI : CS_MPICH;
    mpi->path = path;
    mpi->handle = handle;
    return COLLSHIM_OK;
}

static void close_library(library *mpi) {
    if (mpi->handle) {
        dlclose(mpi->handle);
        mpi->handle = NULL;
    }
}

static void search_family(cs_mpi_family family, library *mpi, cs_text *absence) {
    for (const char *const *name = NAMES[family]; *name && !mpi->handle; name++) {
        if (open_library(*name, mpi) != COLLSHIM_OK) {
            cs_text_add(absence, "%s%s", absence->length ? "; " : "", collshim_last_error());
        } else if (mpi->family != family) {
            close_library(mpi);
        }
    }
}

/* With no launcher of its own to go by, an MPI is taken only if it is the one that configure found,
 * or if the job `needs` one. */
static void search(bool needs, library *mpi, cs_text *absence) {
    bool its_own;
    cs_mpi_family family = cs_launcher_family(&its_own);
    if (family != CS_NO_MPI && (its_own || needs || family == DEFAULT_MPI_FAMILY)) {
        search_family(family, mpi, absence);
    } else if (needs) {
        search_family(DEFAULT_MPI_FAMILY, mpi, absence);
        search_family(!DEFAULT_MPI_FAMILY, mpi, absence);
    }
}

/* With no `settings`, looks only in the process. */
static collshim_status find(const cs_settings *settings, bool needs, library *mpi,
                            cs_text *absence) {
    const char *path;
    CS_TRY(cs_mpi_in_process(&path));
    if (path) {
        return open_library(path, mpi);
    }
    if (!settings || settings->no_mpi) {
        return COLLSHIM_OK;
    }
    if (!settings->mpi[0]) {
        search(needs, mpi, absence);
    } else if (open_library(settings->mpi, mpi) != COLLSHIM_OK) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "COLLSHIM_MPI must be none, or the path of an MPI library such as "
                        "/opt/mpi/lib/libmpi.so: %s",
                        collshim_last_error());
    }
    return COLLSHIM_OK;
}

/* The plug-ins lie beside this library. */
static void *open_plugin(cs_mpi_abi abi) {
    Dl_info unused;
    struct link_map *self;
    char folder[PATH_MAX] = ".";
    if (dladdr1(&loaded, &unused, (void **)&self, RTLD_DL_LINKMAP) && self->l_name[0]) {
        dlinfo(self, RTLD_DI_ORIGIN, folder);
    }
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/libcollshim-mpi-%s.so", folder, PLUGINS[abi]);
    return dlopen(path, RTLD_NOW);
}

/* The plug-in, and Open MPI's own components, find MPI among the global symbols. */
static collshim_status plug_in(library *mpi) {
    bool global = dlopen(*mpi->path ? mpi->path : NULL, RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD);
    void *plugin = global ? open_plugin(mpi->abi) : NULL;
    const cs_mpi_plugin *routines = plugin ? dlsym(plugin, CS_MPI_PLUGIN_SYMBOL) : NULL;
    if (!routines || routines->version != CS_MPI_PLUGIN_VERSION) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "collshim has no plug-in for %s: %s. Install that MPI's headers, and build "
                        "collshim again.",
                        mpi->version,
                        routines ? "it is of another version of collshim" : dlerror());
    }
    cs_log(CS_LOG_INFO, "MPI is %s, from %s", mpi->version, mpi->path);
    cs_mpi_routines = routines;
    return COLLSHIM_OK;
}

static collshim_status load(const cs_settings *settings, cs_text *absence) {
    if (cs_mpi_routines) {
        const char *path;
        return cs_mpi_in_process(&path);
    }
    loaded.handle = NULL;
    CS_TRY(find(settings, settings && settings->backend == COLLSHIM_BACKEND_MPI, &loaded, absence));
    return loaded.handle ? plug_in(&loaded) : COLLSHIM_OK;
}

collshim_status cs_mpi_load(const cs_settings *settings, cs_text *absence) {
    pthread_mutex_lock(&lock);
    collshim_status status = load(settings, absence);
    pthread_mutex_unlock(&lock);
    return status;
}

collshim_status cs_mpi_adopt(void) {
    return cs_mpi_load(NULL, NULL);
}

cs_mpi_family cs_mpi_loaded_family(void) {
    return cs_mpi_routines ? loaded.family : CS_NO_MPI;
}

const char *cs_mpi_version(void) {
    return loaded.version;
}

const char *cs_mpi_version_in_reach(const cs_settings *settings) {
    static library seen; /* its version is kept, since callers may keep that */
    if (cs_mpi_routines) {
        return loaded.version;
    }
    char buffer[4];
    cs_text unread = cs_text_in(buffer, sizeof buffer);
    pthread_mutex_lock(&lock);
    if (!seen.version[0] && (find(settings, true, &seen, &unread) != COLLSHIM_OK || !seen.handle)) {
        seen.version[0] = '\0';
    }
    close_library(&seen);
    const char *version = seen.version[0] ? seen.version : "none";
    pthread_mutex_unlock(&lock);
    return version;
}
