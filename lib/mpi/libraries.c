#include "lib/mpi/libraries.h"

#include "base/error.h"
#include "lib/launch/values.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define PMIX_LIBRARY "libpmix.so.2"

/* An MPI brings several libraries with such a name: for Fortran, for C++, for its tools. */
enum { MOST_CANDIDATES = 32 };

typedef struct candidates {
    const char *paths[MOST_CANDIDATES];
    int count;
} candidates;

static int note_candidate(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    candidates *found = argument;
    if (!strncmp(basename(object->dlpi_name), "libmpi", strlen("libmpi"))) {
        found->paths[found->count++] = object->dlpi_name;
    }
    return found->count == MOST_CANDIDATES;
}

/* The MPI that `path` leads to. A profiling library defines only the names without the P. */
static const struct link_map *mpi_behind(const char *path) {
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *routine = handle ? dlsym(handle, "PMPI_Initialized") : NULL;
    Dl_info unused;
    void *object = NULL;
    if (routine) {
        dladdr1(routine, &unused, &object, RTLD_DL_LINKMAP);
    }
    if (handle) {
        dlclose(handle);
    }
    return object;
}

static collshim_status refuse_both(const char *first, const char *second) {
    char paths[2][PATH_MAX];
    return cs_error(COLLSHIM_ERROR_LAUNCH,
                    "this process has loaded two MPI libraries, %s and %s. Have the program and "
                    "its packages, such as mpi4py, use the same one, and name it in COLLSHIM_MPI.",
                    realpath(first, paths[0]) ? paths[0] : first,
                    realpath(second, paths[1]) ? paths[1] : second);
}

collshim_status cs_mpi_in_process(const char **path) {
    candidates found = {.count = 1}; /* the first, NULL, is the program and all that is global */
    dl_iterate_phdr(note_candidate, &found);
    const struct link_map *first = NULL;
    for (int i = 0; i < found.count; i++) {
        const struct link_map *mpi = mpi_behind(found.paths[i]);
        if (first && mpi && mpi != first) {
            return refuse_both(first->l_name, mpi->l_name);
        }
        first = first ? first : mpi;
    }
    *path = first ? first->l_name : NULL;
    return COLLSHIM_OK;
}

static cs_mpi_abi abi_of(void *handle) {
    /* An MPI 5.0 has this routine in its own ABI too, where it gives -1. */
    int (*abi_version)(int *, int *) = dlsym(handle, "MPI_Abi_get_version");
    int major = -1;
    int minor;
    if (abi_version && !abi_version(&major, &minor) && major != -1) {
        return major == 1 ? CS_ABI_STANDARD : CS_ABI_UNKNOWN;
    }
    return dlsym(handle, "ompi_mpi_comm_world") ? CS_ABI_OPEN_MPI
           : dlsym(handle, "MPIR_Dup_fn")       ? CS_ABI_MPICH
                                                : CS_ABI_UNKNOWN;
}

static void read_version(void *handle, char version[CS_MPI_VERSION_BYTES]) {
    int (*read)(char *, int *) = dlsym(handle, "MPI_Get_library_version");
    int length;
    version[0] = '\0';
    if (read) {
        read(version, &length);
    }
    version[strcspn(version, ",\n")] = '\0';
    char *kept = version;
    for (const char *next = version; *next; next++) {
        bool blank = *next == ' ' || *next == '\t';
        if (!blank || (kept > version && kept[-1] != ' ')) {
            *kept++ = (char)(blank ? ' ' : *next);
        }
    }
    *kept = '\0';
}

/* Some of what MPI links, such as UCX, takes signals as it is loaded. The program's handlers came
 * first here, unlike in a program that links MPI, so they are put back. */
static void *open_keeping_handlers(const char *name) {
    struct sigaction before[NSIG] = {0};
    for (int number = 1; number < NSIG; number++) {
        sigaction(number, NULL, &before[number]);
    }
    void *handle = dlopen(name, RTLD_LAZY);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (!sigaction(number, NULL, &now) && now.sa_handler != before[number].sa_handler) {
            sigaction(number, &before[number], NULL);
        }
    }
    return handle;
}

static bool is_intel(const cs_mpi_library *mpi) {
    return strstr(mpi->version, "Intel(R) MPI");
}

/* Intel MPI loads the client library that this variable names. */
static bool intel_has_pmix(void) {
    if (cs_variable_is_set("I_MPI_PMI_LIBRARY")) {
        return strstr(cs_variable("I_MPI_PMI_LIBRARY").chars, "pmix");
    }
    return cs_variable_is_set("PMIX_RANK") && dlopen(PMIX_LIBRARY, RTLD_LAZY);
}

/* An MPICH that is not linked to a PMIx library aborts under a PMIx server, or runs alone. */
static unsigned protocols_of(const cs_mpi_library *mpi) {
    if (mpi->family == CS_OPEN_MPI) {
        return CS_PMIX;
    }
    bool pmix = is_intel(mpi) ? intel_has_pmix() : dlsym(mpi->handle, "PMIx_server_init") != NULL;
    return CS_PMI | (pmix ? CS_PMIX : 0) | (strstr(mpi->version, "CRAY") ? CS_CRAY_PMI : 0);
}

void cs_mpi_library_prepare(const cs_mpi_library *mpi, unsigned protocols) {
    if (is_intel(mpi) && protocols == CS_PMIX) {
        setenv("I_MPI_PMI_LIBRARY", PMIX_LIBRARY, false);
    }
    /* This part of Open MPI 4 takes a launcher that it does not know for none. */
    if (strstr(mpi->version, "Open MPI v4") && protocols & CS_PMIX &&
        cs_variable_is_set("PRTE_LAUNCHED")) {
        setenv("OMPI_MCA_schizo", "^orte", false);
    }
}

collshim_status cs_mpi_library_open(const char *name, cs_mpi_library *mpi) {
    struct link_map *object;
    mpi->handle = open_keeping_handlers(*name ? name : NULL);
    if (!mpi->handle || dlinfo(mpi->handle, RTLD_DI_LINKMAP, &object)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH, "%s", dlerror());
    }
    mpi->path = object->l_name;
    mpi->abi = abi_of(mpi->handle);
    if (mpi->abi == CS_ABI_UNKNOWN) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s is no MPI library with Open MPI's, MPICH's or the standard ABI", name);
    }
    read_version(mpi->handle, mpi->version);
    bool open_mpi = mpi->abi == CS_ABI_OPEN_MPI || strstr(mpi->version, "Open MPI");
    mpi->family = open_mpi ? CS_OPEN_MPI : CS_MPICH;
    mpi->protocols = protocols_of(mpi);
    return COLLSHIM_OK;
}

void cs_mpi_library_close(cs_mpi_library *mpi) {
    if (mpi->handle) {
        dlclose(mpi->handle);
        mpi->handle = NULL;
    }
}

bool cs_mpi_library_started(const cs_mpi_library *mpi) {
    int (*initialized)(int *) = mpi->handle ? dlsym(mpi->handle, "PMPI_Initialized") : NULL;
    int started = 0;
    return initialized && !initialized(&started) && started;
}
