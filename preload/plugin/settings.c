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

/* The position of the variable's word among `words`; 0 if it is unset, and -1 for anything else. */
static int choice_of(const char *name, const char *const *words, int count) {
    const char *value = getenv(name);
    char word[16], more;
    int found = value ? sscanf(value, "%15s %c", word, &more) : EOF;
    for (int i = 0; found == 1 && i < count; i++) {
        if (strcasecmp(word, words[i]) == 0) {
            return i;
        }
    }
    return found == EOF ? 0 : -1;
}

static const char *refuse(const char *name, const char *choices) {
    static char message[256];
    snprintf(message, sizeof message, "%s is \"%.100s\", but must be %s", name, getenv(name),
             choices);
    return message;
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
        takes |= choice_of(switches[i], (const char *[]){"0"}, 1) != 0;
    }
    return takes;
}

const char *agree_on_settings(void) {
    static const char *const places[] = {"node", "all", "none"};
    static const char *const answers[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    int serve = choice_of("COLLSHIM_SERVE", places, LENGTH(places));
    int report = choice_of("COLLSHIM_REPORT", answers, LENGTH(answers));
    int mine[] = {serve, -serve, report % 2, -(report < 0 ? report : 0), takes_gpu_memory()};
    int most[LENGTH(mine)];
    PMPI_Allreduce(mine, most, LENGTH(mine), MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    settings = (preload_settings){(serving)serve, .reports = most[2] > 0, most[4]};
    if (serve < 0) {
        return refuse("COLLSHIM_SERVE", "node|all|none");
    }
    if (report < 0) {
        return refuse("COLLSHIM_REPORT", "0|1");
    }
    if (most[0] != -most[1]) {
        return "COLLSHIM_SERVE must be the same on all ranks. Open MPI passes it on with -x.";
    }
    return most[3] ? "another rank's COLLSHIM_REPORT is neither 0 nor 1" : NULL;
}
