#include "preload/plugin/settings.h"

#include "mpi_abi/mpi.h"
#include "mpi_abi/profiling.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

preload_settings settings;

bool is_set(const char *name) {
    const char *value = getenv(name);
    char first;
    return value && sscanf(value, " %c", &first) == 1;
}

/* The position of the variable's word among `words`, which end with NULL; 0 if it is unset, or else
 * -1. */
static int choice_of(const char *name, const char *const *words) {
    const char *value = getenv(name);
    char word[16], more;
    int found = value ? sscanf(value, "%15s %c", word, &more) : EOF;
    for (int i = 0; found == 1 && words[i]; i++) {
        if (strcasecmp(word, words[i]) == 0) {
            return i;
        }
    }
    return found == EOF ? 0 : -1;
}

static bool takes_gpu_memory(void) {
    static const char *const queries[] = {"MPIX_Query_cuda_support", "MPIX_Query_rocm_support",
                                          "MPIX_Query_hip_support", "MPIX_Query_ze_support"};
    static const char *const switches[] = {"MPICH_GPU_SUPPORT_ENABLED", "I_MPI_OFFLOAD",
                                           "MV2_USE_CUDA", "MV2_USE_ROCM"};
    bool takes = false;
    for (int i = 0; i < LENGTH(queries); i++) {
        int (*query)(void) = dlsym(RTLD_DEFAULT, queries[i]);
        takes |= query && query() == 1;
    }
    for (int i = 0; i < LENGTH(switches); i++) {
        takes |= choice_of(switches[i], (const char *[]){"0", NULL}) != 0;
    }
    return takes;
}

enum { SERVE, CHECK, REPORT, SETTINGS };

static const struct {
    const char *name;
    const char *choices;
    const char *words[9];
} table[SETTINGS] = {
    [SERVE] = {"COLLSHIM_SERVE", "node|all|none", {"node", "all", "none"}},
    [CHECK] = {"COLLSHIM_CHECK", "busy|all", {"busy", "all"}},
    [REPORT] = {"COLLSHIM_REPORT", "0|1", {"0", "1", "no", "yes", "false", "true", "off", "on"}},
};

const char *agree_on_settings(void) {
    static char message[256];
    struct {
        int choices[SETTINGS], negated[SETTINGS], reports, takes_gpu_memory;
    } mine = {.takes_gpu_memory = takes_gpu_memory()}, most;
    for (int i = 0; i < SETTINGS; i++) {
        mine.choices[i] = choice_of(table[i].name, table[i].words);
        mine.negated[i] = -mine.choices[i];
        if (mine.choices[i] < 0) {
            snprintf(message, sizeof message, "%s is \"%.100s\", but must be %s", table[i].name,
                     getenv(table[i].name), table[i].choices);
            return message;
        }
    }
    mine.reports = mine.choices[REPORT] % 2;
    PMPI_Allreduce(&mine, &most, sizeof mine / sizeof(int), MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    for (int i = 0; i < REPORT; i++) { /* one rank's wish for a report is enough */
        if (most.choices[i] != -most.negated[i]) {
            snprintf(message, sizeof message,
                     "%s must be the same on all ranks. Open MPI passes it on with -x.",
                     table[i].name);
            return message;
        }
    }
    settings = (preload_settings){(serving)most.choices[SERVE], most.choices[CHECK], most.reports,
                                  most.takes_gpu_memory};
    return NULL;
}
