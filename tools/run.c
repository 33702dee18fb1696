/* Without --mpi, `collshim run` redirects PyTorch, so the Python package does the work. */
#include "tools/run.h"

#include "tools/output.h"
#include "tools/preload.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_NOT_FOUND = 127 };

static const char hand_over[] =
    "import importlib.util, runpy, sys\n"
    "sys.path = [p for p in sys.path if p]\n" /* a folder named collshim here is not the package */
    "if not importlib.util.find_spec('collshim'):\n"
    "    sys.exit('collshim: `run` needs the Python package, which ' + sys.executable +\n"
    "             ' lacks. Install its wheel, or run `pip install .` in the sources.'\n"
    "             ' An MPI program needs neither: use `collshim run --mpi`.')\n"
    "runpy.run_module('collshim', run_name='__main__')\n";

int run_command(int argc, char **argv) {
    for (int i = 1; i < argc && argv[i][0] == '-' && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--mpi") == 0) {
            return run_preloaded(argv + 1);
        }
    }
    const char *python[] = {"python3", "-c", hand_over};
    size_t python_words = sizeof python / sizeof *python;
    char **command = calloc(python_words + (size_t)argc + 1, sizeof *command);
    if (command) {
        memcpy(command, python, sizeof python);
        memcpy(command + python_words, argv, (size_t)argc * sizeof *argv);
        execvp(command[0], command);
    }
    complain("`run` cannot start python3: %s. For an MPI program, add --mpi.", strerror(errno));
    free(command);
    return EXIT_NOT_FOUND;
}
