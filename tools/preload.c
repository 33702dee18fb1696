/* Becomes an MPI program, with libcollshim-pmpi.so preloaded. */
#include "tools/preload.h"

#include "tools/commands.h"
#include "tools/output.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libcollshim-pmpi.so"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static void prepend(const char *name, const char *entry) {
    const char *old = getenv(name);
    old = old ? old : "";
    size_t bytes = strlen(old) + strlen(entry) + 2;
    char *both = resized(NULL, bytes, 1);
    snprintf(both, bytes, "%s%s%s", entry, *old ? ":" : "", old);
    setenv(name, both, true);
    free(both);
}

static bool preload(void) {
    /* By name, since the address that a program takes may be that of its own stub. */
    Dl_info found;
    char ours[PATH_MAX], path[PATH_MAX + sizeof LIBRARY];
    if (!dladdr(dlsym(RTLD_DEFAULT, "collshim_init"), &found) || !realpath(found.dli_fname, ours)) {
        complain("cannot find the folder of libcollshim.so, which holds " LIBRARY);
        return false;
    }
    const char *folder = dirname(ours);
    snprintf(path, sizeof path, "%s/" LIBRARY, folder);
    if (access(path, R_OK) != 0) {
        complain("cannot read %s: %m. Install collshim again.", path);
        return false;
    }
    if (strpbrk(folder, ":;")) {
        complain("the dynamic linker cannot preload from %s, for the colon or semicolon", folder);
        return false;
    }
    bool has_space = strchr(folder, ' '); /* at which LD_PRELOAD is split, but not the other list */
    if (has_space) {
        prepend("LD_LIBRARY_PATH", folder);
    }
    /* Behind a profiler it would get no calls. Ahead of AddressSanitizer it does no harm. */
    prepend("LD_PRELOAD", has_space ? LIBRARY : path);
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

/* Open MPI's would preload only the ranks on its own host, which would wait for the others. */
static bool is_launcher(const char *command) {
    const char *slash = strrchr(command, '/');
    const char *name = slash ? slash + 1 : command;
    size_t length = strcspn(name, ".");
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun"};
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        if (strlen(launchers[i]) == length && strncmp(name, launchers[i], length) == 0) {
            return true;
        }
    }
    return false;
}

int run_preloaded(char **words) {
    for (; *words && **words == '-'; words++) {
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        if (strcmp(*words, "--report") == 0) {
            setenv("COLLSHIM_REPORT", "1", true);
        } else if (strcmp(*words, "--mpi") != 0) {
            complain("`run --mpi` takes only --report, and not %s", *words);
            return EXIT_USAGE;
        }
    }
    if (!*words || is_launcher(*words)) {
        complain("`run --mpi` goes between the launcher and the program: "
                 "mpirun -n 4 collshim run --mpi PROGRAM");
        return EXIT_USAGE;
    }
    if (!preload()) {
        return EXIT_FAILURE;
    }
    execvp(words[0], words);
    if (errno == ENOENT && !strchr(words[0], '/')) { /* mpirun looks in this folder too */
        execv(words[0], words);
    }
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    complain("cannot run %s: %m", words[0]);
    return status;
}
