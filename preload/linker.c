#include "preload/linker.h"

#include <collshim.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* Now, since the name may be relative to a folder that the program will leave. */
__attribute__((constructor)) static void find_folder(void) {
    Dl_info self;
    bool found = dladdr(folder, &self) && realpath(self.dli_fname, folder);
    *(found ? strrchr(folder, '/') : folder) = '\0';
}

static void *object_at(const void *address, Dl_info *info) {
    return dladdr(address, info) ? dlopen(info->dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* An interpreter loads a module, and the MPI that it needs, outside the global scope. */
void *library_behind(const void *caller) {
    Dl_info unused;
    void *module = dlsym(RTLD_NEXT, "MPI_Init") ? NULL : object_at(caller, &unused);
    return module ? module : RTLD_NEXT;
}

static bool defines_fortran_routines(const void *address) {
    Dl_info object, definer;
    void *handle = object_at(address, &object);
    if (!handle) {
        return false;
    }
    /* Some MPIs leave out the first where their C library has the standard ABI. */
    void *routine = dlsym(handle, "pmpi_barrier_");
    routine = routine ? routine : dlsym(handle, "mpi_barrier_f08_");
    bool defines = routine && dladdr(routine, &definer) && definer.dli_fbase == object.dli_fbase;
    dlclose(handle);
    return defines;
}

/* Asking takes microseconds, so each call site's answer is kept, in the lowest bit of a word. */
bool is_fortran_binding(const void *caller) {
    enum { SITES = 251 };
    static _Atomic uintptr_t sites[SITES];
    uintptr_t address = (uintptr_t)caller;
    uintptr_t known = atomic_load_explicit(&sites[address % SITES], memory_order_relaxed);
    if (known >> 1 != address) {
        known = address << 1 | defines_fortran_routines(caller);
        atomic_store_explicit(&sites[address % SITES], known, memory_order_relaxed);
    }
    return known & 1;
}

bool is_collshim(const void *caller) {
    Dl_info object;
    return dladdr(caller, &object) && strstr(basename(object.dli_fname), "libcollshim-mpi-");
}

static void *load(const char *file, const char *symbol) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    void *library = dlopen(path, RTLD_NOW);
    void *found = library ? dlsym(library, symbol) : NULL;
    if (!found) {
        dprintf(STDERR_FILENO, "collshim: %s. Install collshim again.\n", dlerror());
    }
    return found;
}

const preload_plugin *load_plugin(void) {
    __typeof__(&collshim_query_library) query = load("libcollshim.so.0", "collshim_query_library");
    __typeof__(&collshim_last_error) error =
        query ? load("libcollshim.so.0", "collshim_last_error") : NULL;
    collshim_library_info info = {.struct_size = sizeof info};
    if (!error) {
        return NULL;
    }
    if (query(&info) != COLLSHIM_OK) {
        dprintf(STDERR_FILENO, "collshim: %s\n", error());
        return NULL;
    }
    if (strcmp(info.mpi_abi, "none") == 0) {
        dprintf(STDERR_FILENO, "collshim: cannot serve this program's MPI: %s\n", info.mpi_reason);
        return NULL;
    }
    /* The plug-in finds MPI among the global symbols. */
    dlopen(*info.mpi_path ? info.mpi_path : NULL, RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD);
    char file[64];
    snprintf(file, sizeof file, "libcollshim-pmpi-%s.so", info.mpi_abi);
    return load(file, PRELOAD_PLUGIN_SYMBOL);
}
