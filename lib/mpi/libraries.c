#include "lib/mpi/libraries.h"

#include "base/error.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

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

collshim_status cs_mpi_in_process(const char **path) {
    candidates found = {.count = 1}; /* the first, NULL, is the program and all that is global */
    dl_iterate_phdr(note_candidate, &found);
    const struct link_map *first = NULL;
    for (int i = 0; i < found.count; i++) {
        const struct link_map *mpi = mpi_behind(found.paths[i]);
        if (first && mpi && mpi != first) {
            return cs_error(
                COLLSHIM_ERROR_LAUNCH,
                "this process has loaded two MPI libraries, %s and %s. Have the program and "
                "its packages, such as mpi4py, use the same one, and name it in COLLSHIM_MPI.",
                first->l_name, mpi->l_name);
        }
        first = first ? first : mpi;
    }
    *path = first ? first->l_name : NULL;
    return COLLSHIM_OK;
}

cs_mpi_abi cs_mpi_abi_of(void *handle) {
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

void cs_mpi_read_version(void *handle, char version[CS_MPI_VERSION_BYTES]) {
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
