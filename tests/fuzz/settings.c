/* The input is an environment, one NAME=VALUE to a line. */
#include "lib/launch/launch.h"
#include "lib/launch/values.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VARIABLES = 32 };

static void read_environment(cs_mpi_family family) {
    collshim_config config = {.struct_size = sizeof config};
    cs_settings settings;
    cs_launch launch;
    if (cs_settings_read(&config, &settings) != COLLSHIM_OK) {
        assert(strstr(collshim_last_error(), "COLLSHIM_"));
        return;
    }
    assert((unsigned)settings.backend <= COLLSHIM_BACKEND_MOCK);
    assert(settings.timeout > 0 && settings.timeout <= CS_MOST_SECONDS);
    assert(settings.chunk == 0 || settings.chunk >= 64);
    if (cs_launch_discover(&config, &settings, family, &launch) == COLLSHIM_OK) {
        assert(launch.rank >= 0 && launch.rank < launch.size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    char *variables[MOST_VARIABLES + 1] = {0};
    char *rest = text;
    for (int count = 0; count < MOST_VARIABLES && rest;) {
        char *line = strsep(&rest, "\n");
        if (strchr(line, '=')) {
            variables[count++] = line;
        }
    }
    char **original = environ;
    environ = variables;
    read_environment(CS_OPEN_MPI);
    read_environment(CS_MPICH);
    environ = original;
    free(text);
    return 0;
}
