#include "bench/mpi/loader.h"

#include "bench/support.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>

static const bench_mpi *load(void) {
    collshim_library_info library = {.struct_size = sizeof library};
    require(collshim_query_library(&library));

    /* By name, since the address that a program takes may be that of its own stub. */
    Dl_info found;
    char library_path[PATH_MAX], path[PATH_MAX + 64];
    if (!dladdr(dlsym(RTLD_DEFAULT, "collshim_init"), &found) ||
        !realpath(found.dli_fname, library_path)) {
        die("cannot find the folder of libcollshim.so, which holds the plug-ins for MPI");
    }
    snprintf(path, sizeof path, "%s/libcollshim-bench-%s.so", dirname(library_path),
             library.mpi_abi);

    void *plugin = dlopen(path, RTLD_NOW);
    const bench_mpi *mpi = plugin ? dlsym(plugin, BENCH_MPI_SYMBOL) : NULL;
    if (!mpi) {
        die("cannot load the plug-in for %s: %s. Install collshim again.", library.mpi_version,
            dlerror());
    }
    return mpi;
}

const bench_mpi *job_mpi(void) {
    static const bench_mpi *mpi;
    if (!mpi) {
        mpi = load();
    }
    return mpi;
}
