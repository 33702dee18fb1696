/* What the launch tests need from the machine and the build. */
#ifndef TESTS_LAUNCH_NEEDS_H
#define TESTS_LAUNCH_NEEDS_H

#include "config.h"
#include "tests/support/job.h"

#include <collshim.h>
#include <criterion/criterion.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static inline collshim_library_info library(void) {
    collshim_library_info info = {.struct_size = sizeof info};
    cr_assert_eq(collshim_query_library(&info), COLLSHIM_OK);
    return info;
}

static inline bool built_on_open_mpi(void) {
    const char *name = strstr(CONFIGURED_MPIS, "/libmpi");
    return name && name == strstr(CONFIGURED_MPIS, "/libmpi.so.40");
}

/* Leaving it out is a choice made at configure time, so this skips in CI too. */
static inline void require_libgloo(void) {
    if (!library().has_libgloo) {
        cr_skip_test("built without libgloo");
    }
}

/* Goes between a launcher and its program. It makes two of this machine's CPUs look like packages,
 * and binds each rank to the one that `package`, a shell expression of `rank`, gives. */
static inline const char *on_two_packages(const char *package) {
    static char wrapper[400];
    cpu_set_t cpus;
    job_require(!sched_getaffinity(0, sizeof cpus, &cpus) && CPU_ISSET(0, &cpus) &&
                    CPU_ISSET(1, &cpus),
                "CPUs 0 and 1");
    snprintf(wrapper, sizeof wrapper,
             "sh -c 'rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$RANK}}; "
             "HWLOC_SYNTHETIC=\"pack:2 l3:1 core:1 pu:1\" exec taskset -c $((%s)) \"$@\"' -",
             package);
    return wrapper;
}

static inline void require_slurm(void) {
    job_require_root();
    job_require_program("slurmctld");
    job_require_program("munged");
}

#endif
