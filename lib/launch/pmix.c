/* A child process asks, as a tool, since Open MPI cannot start on a PMIx library that is in use.
 *
 * When any process disconnects, the server releases the fence that faster ranks have entered in
 * MPI_Init, and they then hang. So where MPI may start, the child stays until it has on all ranks.
 */
#include "lib/launch/pmix.h"

#include "base/error.h"
#include "base/try.h"
#include "lib/launch/child.h"
#include "lib/launch/launchers.h"
#include "lib/launch/values.h"

#include <dlfcn.h>
#include <stdatomic.h>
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
static void ask(void) {
    void *library = dlopen(dlsym(RTLD_DEFAULT, "PMIx_tool_init") ? NULL : "libpmix.so.2",
                           RTLD_LAZY | RTLD_GLOBAL);
    int (*init)(process_name *, void *, size_t) = library ? dlsym(library, "PMIx_tool_init") : NULL;
    getter *get = init ? dlsym(library, "PMIx_Get") : NULL;
    int (*finalize)(void) = get ? dlsym(library, "PMIx_tool_finalize") : NULL;
    process_name own;
    process_name name = {0};
    cs_value_text(cs_variable("PMIX_NAMESPACE"), name.job, sizeof name.job);
    unsetenv("PMIX_NAMESPACE");
    unsetenv("PMIX_RANK");
    if (!finalize || init(&own, NULL, 0) != 0) {
        dprintf(STDOUT_FILENO, "%s",
                finalize ? "it lets no tool connect" : "libpmix.so.2 is not on LD_LIBRARY_PATH");
        return;
    }
    uint32_t size = get_number(get, name, "pmix.job.size");
    uint32_t local_size = get_number(get, name, "pmix.num.nodes") == 1
                              ? size /* a tool is not always told */
                              : get_number(get, name, "pmix.local.size");
    dprintf(STDOUT_FILENO, "%u,%u", size, local_size);
    cs_child_stay();
    finalize();
}

static atomic_int staying = -1;

void cs_pmix_dismiss(void) {
    cs_child_dismiss(atomic_exchange(&staying, -1));
}

collshim_status cs_pmix_ask(bool for_mpi, double seconds, int *size, int *local_size) {
    char *output;
    int child;
    CS_TRY(cs_child_start(ask, seconds, &output, &child));
    cs_value rest = cs_value_of(output);
    bool told = cs_value_integer(cs_value_take(&rest, ','), 1, CS_MOST_RANKS, size) &&
                cs_value_integer(rest, 0, *size, local_size);
    int none = -1;
    if (!told || !for_mpi || !atomic_compare_exchange_strong(&staying, &none, child)) {
        cs_child_dismiss(child);
    }
    if (!told) {
        cs_error_format("The PMIx server of PMIX_NAMESPACE gave none: %s.",
                        output && *output ? output : "it did not answer");
    }
    free(output);
    return told ? COLLSHIM_OK : COLLSHIM_ERROR_LAUNCH;
}
