/* What the launch tests need from the machine and the build. */
#ifndef TESTS_LAUNCH_NEEDS_H
#define TESTS_LAUNCH_NEEDS_H

#include "config.h"
#include "lib/mpi/libraries.h"
#include "tests/support/job.h"

#include <collshim.h>
#include <criterion/criterion.h>
#include <string.h>

static inline collshim_library_info library(void) {
    collshim_library_info info = {.struct_size = sizeof info};
    cr_assert_eq(collshim_query_library(&info), COLLSHIM_OK);
    return info;
}

static inline bool built_on_open_mpi(void) {
    cs_mpi_family family = DEFAULT_MPI_FAMILY;
    return family == CS_OPEN_MPI;
}

/* Leaving it out is a choice made at configure time, so this skips in CI too. */
static inline void require_libgloo(void) {
    if (!library().has_libgloo) {
        cr_skip_test("built without libgloo");
    }
}

static inline void require_slurm(void) {
    job_require_root();
    job_require_program("slurmctld");
    job_require_program("munged");
}

#endif
