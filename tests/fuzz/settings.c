/* The input is an environment, one NAME=VALUE to a line. */
#include "lib/launch/launch.h"
#include "lib/launch/manager.h"
#include "lib/launch/values.h"
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VARIABLES = 32 };

/* These stand in for the process manager, so that no input leads to a socket or a file. */
collshim_status cs_manager_ask(const cs_task *task, bool for_mpi, double seconds,
                               cs_manager_answer *answer) {
    (void)for_mpi, (void)seconds, (void)answer;
    return cs_task_refuse_unsized(task, "");
}

bool cs_manager_is_marked(const cs_task *task) {
    return task->rank % 2;
}

static void read_environment(cs_mpi_state mpi) {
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
    if (cs_launch_discover(&config, &settings, mpi, &launch) == COLLSHIM_OK) {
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
    read_environment((cs_mpi_state){.protocols = CS_PMIX});
    read_environment((cs_mpi_state){CS_PMI, 1, 2});
    environ = original;
    free(text);
    return 0;
}
