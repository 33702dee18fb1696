#include "bench/options/rivals.h"

#include "bench/contenders/contenders.h"
#include "bench/mpi/loader.h"
#include "bench/options/values.h"

#include <dlfcn.h>
#include <string.h>

static void require_mpi(const char *rival, const bench_job *job) {
    if (!job->has_mpi) {
        refuse("the rival '%s' needs an MPI job. Start it with mpirun.", rival);
    }
}

static const bench_contender *load_rival(const char *path, const bench_job *job) {
    void *library = dlopen(path, RTLD_NOW);
    const bench_contender *plugin = library ? dlsym(library, "bench_plugin") : NULL;
    if (!plugin) {
        refuse("cannot load a plug-in: %s", dlerror());
    }
    if (plugin->needs_mpi) {
        require_mpi(plugin->name, job);
    }
    return plugin;
}

static const bench_contender *find_rival(const char *name, const bench_job *job) {
    static const bench_contender *const built_in[] = {&floor_contender, &float32_contender,
                                                      &single_contender, NULL};
    for (size_t i = 0; built_in[i]; i++) {
        if (strcmp(name, built_in[i]->name) == 0) {
            return built_in[i];
        }
    }
    const bool native = strcmp(name, "mpi") == 0;
    if (native || strcmp(name, "link") == 0) {
        require_mpi(name, job);
        return native ? job_mpi()->native : job_mpi()->link;
    }
    if (!strchr(name, '/')) {
        refuse("unknown rival '%s'. The choices are: mpi, floor, link, float32, single, none, or "
               "the path of a plug-in.",
               name);
    }
    return load_rival(name, job);
}

void parse_rivals(options *o, char *list, const bench_job *job) {
    o->contender_count = 1;
    while (list && strcmp(list, "none") != 0) {
        const bench_contender *rival = find_rival(strsep(&list, ","), job);
        for (size_t i = 0; i < o->contender_count; i++) {
            if (strcmp(o->contenders[i]->name, rival->name) == 0) {
                refuse("the rival '%s' is named twice", rival->name);
            }
        }
        if (o->contender_count == MAX_CONTENDERS) {
            refuse("there can be at most %d rivals", MAX_CONTENDERS - 1);
        }
        o->contenders[o->contender_count++] = rival;
    }
}
