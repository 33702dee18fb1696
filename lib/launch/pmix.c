/* A child process asks, so that MPI later finds its PMIx library unused, and no second one. */
#include "lib/launch/pmix.h"

#include "base/error.h"
#include "lib/launch/child.h"
#include "lib/launch/launchers.h"
#include "lib/launch/values.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* From the PMIx standard's ABI. */
#define EVERY_RANK (UINT32_MAX - 1)
enum { TYPE_UINT32 = 14 };

typedef struct process_name {
    char job[256];
    uint32_t rank;
} process_name;

typedef struct typed_value {
    uint16_t type;
    union {
        uint32_t number;
        void *pointer;
    };
} typed_value;

typedef int getter(const process_name *, const char *, const void *, size_t, typed_value **);

static uint32_t get_number(getter *get, process_name name, const char *key) {
    typed_value *value = NULL;
    name.rank = EVERY_RANK;
    return !get(&name, key, NULL, 0, &value) && value && value->type == TYPE_UINT32 ? value->number
                                                                                    : 0;
}

/* Writes "SIZE,LOCAL_SIZE", or why it cannot. */
static void ask(const void *unused) {
    (void)unused;
    void *library =
        dlopen(dlsym(RTLD_DEFAULT, "PMIx_Init") ? NULL : "libpmix.so.2", RTLD_LAZY | RTLD_GLOBAL);
    int (*init)(process_name *, void *, size_t) = library ? dlsym(library, "PMIx_Init") : NULL;
    getter *get = init ? dlsym(library, "PMIx_Get") : NULL;
    int (*finalize)(const void *, size_t) = get ? dlsym(library, "PMIx_Finalize") : NULL;
    process_name name;
    if (!finalize) {
        dprintf(STDOUT_FILENO, "libpmix.so.2 is not on LD_LIBRARY_PATH");
    } else if (init(&name, NULL, 0) != 0) {
        dprintf(STDOUT_FILENO, "PMIx_Init failed");
    } else {
        dprintf(STDOUT_FILENO, "%u,%u", get_number(get, name, "pmix.job.size"),
                get_number(get, name, "pmix.local.size"));
        finalize(NULL, 0);
    }
}

collshim_status cs_pmix_ask(double seconds, int *size, int *local_size) {
    char *output = cs_child_output(ask, NULL, seconds);
    cs_value rest = cs_value_of(output);
    bool told = cs_value_integer(cs_value_take(&rest, ','), 1, CS_MOST_RANKS, size) &&
                cs_value_integer(rest, 0, *size, local_size);
    if (!told) {
        cs_error_format("The PMIx server of PMIX_NAMESPACE gave none: %s.",
                        output && *output ? output : "it did not answer");
    }
    free(output);
    return told ? COLLSHIM_OK : COLLSHIM_ERROR_LAUNCH;
}
