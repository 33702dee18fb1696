/* Launchers inside launchers, as tables of variables. launchers.c runs the real ones. */
#include "base/try.h"
#include "tests/launch/variables.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define SBATCH "SLURM_JOB_ID=7;SLURM_PROCID=0;SLURM_NTASKS=4;"
#define SRUN "SLURM_JOB_ID=7;SLURM_STEP_ID=0;SLURM_PROCID=1;SLURM_STEP_NUM_TASKS=4;"
#define MPIRUN "OMPI_COMM_WORLD_RANK=2;OMPI_COMM_WORLD_SIZE=3;PMIX_RANK=2;"
#define HYDRA "PMI_RANK=5;PMI_SIZE=6;"
#define TORCHRUN "TORCHELASTIC_RUN_ID=none;"
#define MOCK "COLLSHIM_BACKEND=mock;"

static collshim_status discover(const char *assignments, collshim_config config,
                                cs_mpi_family family, cs_launch *launch) {
    cs_settings settings;
    CS_TRY(read_settings(assignments, config, &settings));
    return cs_launch_discover(&config, &settings, family, launch);
}

static void expect_launch(const char *assignments, collshim_config config, cs_mpi_family family,
                          const char *expected) {
    cs_launch launch;
    char found[64];
    cr_assert_eq(discover(assignments, config, family, &launch), COLLSHIM_OK, "%s: %s", assignments,
                 collshim_last_error());
    snprintf(found, sizeof found, "%s %d/%d%s", launch.launcher, launch.rank, launch.size,
             launch.mpi_job ? " mpi" : "");
    cr_expect_str_eq(found, expected, "%s gives %s, not %s", assignments, found, expected);
}

Test(discovery, the_innermost_launcher_wins) {
    const char *cases[][2] = {
        {"", "none 0/1"},
        {SBATCH, "none 0/1"},
        {"RANK=;WORLD_SIZE= ", "none 0/1"},
        {"RANK=0", "environment 0/1"},
        {"WORLD_SIZE=1", "environment 0/1"},
        {"RANK= 03\r;WORLD_SIZE=8 ", "environment 3/8"},
        {SRUN, "srun 1/4"},
        {SRUN "PMIX_RANK=1", "srun 1/4 mpi"},
        {SRUN "PMI_RANK=1;PMI_SIZE=4", "srun 1/4"},
        {SBATCH MPIRUN, "mpirun 2/3 mpi"},
        {SRUN MPIRUN, "mpirun 2/3 mpi"},
        {SRUN HYDRA, "mpiexec 5/6"},
        {MPIRUN "RANK=2;WORLD_SIZE=3", "mpirun 2/3 mpi"},
        {MPIRUN "RANK=1;WORLD_SIZE=3", "mpirun 1/3 mpi"},
        {SRUN "WORLD_SIZE=4", "srun 1/4"},
        {SRUN "RANK=2;WORLD_SIZE=4", "srun 2/4"},
        {HYDRA "RANK=0;WORLD_SIZE=6", "mpiexec 0/6"},
        {MPIRUN "RANK=4;WORLD_SIZE=6", "environment 4/6"},
        {MPIRUN TORCHRUN "RANK=2;WORLD_SIZE=3", "torchrun 2/3"},
        {SRUN "PMIX_RANK=1;" TORCHRUN "RANK=9;WORLD_SIZE=16", "torchrun 9/16"},
        {MOCK "RANK=1", "environment 1/2"},
        {MOCK "RANK=1;WORLD_SIZE=1", "environment 1/2"},
        {MOCK "RANK=1;WORLD_SIZE=8", "environment 1/8"},
        {MOCK "WORLD_SIZE=8", "environment 0/8"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_launch(cases[i][0], (collshim_config){0}, CS_OPEN_MPI, cases[i][1]);
    }
}

Test(discovery, mpich_has_other_launchers) {
    const char *cases[][2] = {{HYDRA, "mpiexec 5/6 mpi"},
                              {SRUN HYDRA, "mpiexec 5/6 mpi"},
                              {SRUN "PMI_RANK=1;PMI_SIZE=4", "srun 1/4 mpi"},
                              {SRUN "PMIX_RANK=1", "srun 1/4"},
                              {MPIRUN, "mpirun 2/3"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_launch(cases[i][0], (collshim_config){0}, CS_MPICH, cases[i][1]);
    }
}

Test(discovery, arguments_win) {
    expect_launch(MPIRUN, (collshim_config){.rank = 2, .size = 3}, CS_OPEN_MPI, "mpirun 2/3 mpi");
    expect_launch(MPIRUN, (collshim_config){.rank = 0, .size = 3}, CS_OPEN_MPI, "mpirun 0/3 mpi");
    expect_launch(MPIRUN, (collshim_config){.rank = 2, .size = 4}, CS_OPEN_MPI, "arguments 2/4");
    expect_launch(MPIRUN "RANK=0", (collshim_config){.rank = 2, .size = 3}, CS_OPEN_MPI,
                  "mpirun 2/3 mpi");
    expect_launch(SRUN, (collshim_config){.rank = 0, .size = 4}, CS_OPEN_MPI, "srun 0/4");
    expect_launch("RANK=junk", (collshim_config){.size = 1}, CS_OPEN_MPI, "arguments 0/1");

    const collshim_config bad[] = {{.rank = 2, .size = 2}, {.rank = -1, .size = 2}, {.size = -1}};
    for (int i = 0; i < 3; i++) {
        cs_launch launch;
        cr_expect_eq(discover("", bad[i], CS_OPEN_MPI, &launch), COLLSHIM_ERROR_ARGUMENT);
    }
}

Test(discovery, variables_that_make_no_job_are_named) {
    const char *cases[][2] = {
        {"RANK=1", "RANK is 1, but WORLD_SIZE is not set"},
        {"RANK=1", "COLLSHIM_BACKEND=mock"},
        {"RANK=1;WORLD_SIZE=1", "RANK is 1, but must be below WORLD_SIZE, which is 1"},
        {"RANK=1;WORLD_SIZE=1", "COLLSHIM_BACKEND=mock"},
        {SBATCH "WORLD_SIZE=4", "WORLD_SIZE is 4, but RANK is not set"},
        {MPIRUN "RANK=0", "RANK is 0, but mpirun started this process as rank 2 of 3"},
        {SRUN "WORLD_SIZE=1", "WORLD_SIZE is 1, but srun started"},
        {"RANK=-1;WORLD_SIZE=2", "RANK is \"-1\", but must be a whole number"},
        {"RANK=0;WORLD_SIZE=0", "WORLD_SIZE is \"0\""},
        {"RANK=0;WORLD_SIZE=2.5", "WORLD_SIZE is \"2.5\""},
        {"RANK=0;WORLD_SIZE=4294967298", "WORLD_SIZE is \"4294967298\""},
        {"PMIX_RANK=3", "the launcher does not tell the job's size"},
        {"PMI_RANK=2;PMI_SIZE=2", "PMI_RANK is \"2\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cs_launch launch;
        cr_expect_eq(discover(cases[i][0], (collshim_config){0}, CS_OPEN_MPI, &launch),
                     COLLSHIM_ERROR_LAUNCH, "%s", cases[i][0]);
        expect_error(cases[i][1]);
    }
}

Test(discovery, a_job_with_nowhere_to_meet_is_told_what_to_set) {
    const char *cases[][2] = {
        {"RANK=1;WORLD_SIZE=2", "MASTER_ADDR is not set"},
        {"RANK=1;WORLD_SIZE=2", "COLLSHIM_RENDEZVOUS_DIR"},
        {"RANK=1;WORLD_SIZE=2;MASTER_ADDR=localhost", "MASTER_PORT is not set"},
        {"RANK=1;WORLD_SIZE=2;MASTER_ADDR=localhost;MASTER_PORT=65536", "from 1 to 65535"},
        {"RANK=1;WORLD_SIZE=2;COLLSHIM_RENDEZVOUS_DIR=/dev/null", "cannot be used as a folder"},
        {HYDRA, "belongs to another MPI"},
        {SRUN "SLURM_STEP_NODELIST=n[1-", "SLURM_STEP_NODELIST is \"n[1-\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        collshim_config config = {0};
        cs_settings settings;
        cs_launch launch;
        collshim_rendezvous rendezvous;
        cr_assert_eq(read_settings(cases[i][0], config, &settings), COLLSHIM_OK);
        cr_assert_eq(cs_launch_discover(&config, &settings, CS_OPEN_MPI, &launch), COLLSHIM_OK);
        cr_expect_eq(cs_rendezvous_open(&launch, &settings, &rendezvous), COLLSHIM_ERROR_LAUNCH);
        expect_error(cases[i][1]);
    }
}
