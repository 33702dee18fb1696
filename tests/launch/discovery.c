/* Launchers inside launchers, as tables of variables. launchers.c runs the real ones. */
#include "base/try.h"
#include "tests/launch/variables.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SBATCH "SLURM_JOB_ID=7;SLURM_PROCID=0;SLURM_NTASKS=4;"
#define SRUN "SLURM_JOB_ID=7;SLURM_STEP_ID=0;SLURM_PROCID=1;SLURM_STEP_NUM_TASKS=4;"
#define MPIRUN "OMPI_COMM_WORLD_RANK=2;OMPI_COMM_WORLD_SIZE=3;PMIX_RANK=2;"
#define SRUN_PMIX SRUN "PMIX_RANK=1;PMIX_NAMESPACE=slurm.pmix.7.0;"
#define SRUN_PMI2 SRUN "PMI_RANK=1;PMI_SIZE=4;PMI_JOBID=7.0;PMI_FD=99;"
#define HYDRA "PMI_RANK=5;PMI_SIZE=6;PMI_FD=99;MPI_LOCALNRANKS=3;"
#define TORCHRUN "TORCHELASTIC_RUN_ID=none;"
#define MOCK "COLLSHIM_BACKEND=mock;"

static const cs_mpi_state open_mpi = {.protocols = CS_PMIX};
static const cs_mpi_state mpich = {.protocols = CS_PMI};
static const cs_mpi_state cray_mpich = {.protocols = CS_PMI | CS_CRAY_PMI};

static void open_pmi_socket(void) {
    int ends[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[0], 99) == 99);
}

TestSuite(discovery, .init = open_pmi_socket);

static collshim_status discover(const char *assignments, collshim_config config, cs_mpi_state mpi,
                                cs_launch *launch) {
    cs_settings settings;
    CS_TRY(read_settings(assignments, config, &settings));
    /* These launchers have no server, and PMIx would search all of /tmp for another's. */
    setenv("TMPDIR", "/dev/null", 1);
    return cs_launch_discover(&config, &settings, mpi, launch);
}

static void expect_launch(const char *assignments, collshim_config config, cs_mpi_state mpi,
                          const char *expected) {
    cs_launch launch;
    char found[64];
    cr_assert_eq(discover(assignments, config, mpi, &launch), COLLSHIM_OK, "%s: %s", assignments,
                 collshim_last_error());
    snprintf(found, sizeof found, "%s %d/%d%s", launch.launcher, launch.rank, launch.size,
             launch.mpi_job ? " mpi" : "");
    cr_expect_str_eq(found, expected, "%s gives %s, not %s", assignments, found, expected);
}

Test(discovery, the_innermost_launcher_wins) {
    const char *cases[][2] = {{"", "none 0/1"},
                              {SBATCH, "none 0/1"},
                              {"RANK=;WORLD_SIZE= ", "none 0/1"},
                              {"RANK=0", "environment 0/1"},
                              {"WORLD_SIZE=1", "environment 0/1"},
                              {"RANK= 03\r;WORLD_SIZE=8 ", "environment 3/8"},
                              {SRUN, "srun 1/4"},
                              {SRUN_PMIX, "srun 1/4 mpi"},
                              {SRUN_PMI2, "srun 1/4"},
                              {SBATCH MPIRUN, "mpirun 2/3 mpi"},
                              {SRUN MPIRUN, "mpirun 2/3 mpi"},
                              {SRUN HYDRA, "mpiexec 5/6"},
                              {MPIRUN HYDRA, "mpiexec 5/6"},
                              {SRUN "PMIX_RANK=3;PMIX_NAMESPACE=slurm.pmix.6.0", "srun 1/4"},
                              {"OMPI_MCA_ess=singleton;PMIX_RANK=0;PMIX_NAMESPACE=12", "none 0/1"},
                              {SRUN "PMI_RANK=0;PMI_SIZE=2;PMI_JOBID=6.0;PMI_FD=98", "srun 1/4"},
                              {"PMI_RANK=3;RANK=1;WORLD_SIZE=2", "environment 1/2"},
                              {"LSF_PM_TASKID=2;" TORCHRUN "RANK=9;WORLD_SIZE=16", "torchrun 9/16"},
                              {MOCK "ALPS_APP_PE=2", "aprun 2/3"},
                              {MPIRUN "RANK=2;WORLD_SIZE=3", "mpirun 2/3 mpi"},
                              {MPIRUN "RANK=1;WORLD_SIZE=3", "mpirun 1/3 mpi"},
                              {SRUN "WORLD_SIZE=4", "srun 1/4"},
                              {SRUN "RANK=2;WORLD_SIZE=4", "srun 2/4"},
                              {HYDRA "RANK=0;WORLD_SIZE=6", "mpiexec 0/6"},
                              {MPIRUN "RANK=4;WORLD_SIZE=6", "environment 4/6"},
                              {MPIRUN TORCHRUN "RANK=2;WORLD_SIZE=3", "torchrun 2/3"},
                              {SRUN_PMIX TORCHRUN "RANK=9;WORLD_SIZE=16", "torchrun 9/16"},
                              {MOCK "RANK=1", "environment 1/2"},
                              {MOCK "RANK=1;WORLD_SIZE=1", "environment 1/2"},
                              {MOCK "RANK=1;WORLD_SIZE=8", "environment 1/8"},
                              {MOCK "WORLD_SIZE=8", "environment 0/8"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_launch(cases[i][0], (collshim_config){0}, open_mpi, cases[i][1]);
    }
}

Test(discovery, mpich_has_other_launchers) {
    const char *cases[][2] = {{HYDRA, "mpiexec 5/6 mpi"},
                              {SRUN HYDRA, "mpiexec 5/6 mpi"},
                              {SRUN_PMI2, "srun 1/4 mpi"},
                              {SRUN_PMIX, "srun 1/4"},
                              {"PMI_RANK=5;PMI_SIZE=6;PMI_FD=98", "mpiexec 5/6"},
                              {MPIRUN, "mpirun 2/3"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_launch(cases[i][0], (collshim_config){0}, mpich, cases[i][1]);
    }
}

Test(discovery, launchers_that_no_package_has_are_known_by_their_variables) {
    const char *cases[][2] = {
        {"FLUX_TASK_RANK=1;FLUX_JOB_SIZE=2", "flux 1/2"},
        {SRUN "FLUX_TASK_RANK=5;FLUX_JOB_SIZE=6;PMI_RANK=5;PMI_SIZE=6;PMI_FD=99", "flux 5/6 mpi"},
        {"MV2_COMM_WORLD_RANK=1;MV2_COMM_WORLD_SIZE=2", "mpirun_rsh 1/2"},
        {"MV2_COMM_WORLD_RANK=1;MV2_COMM_WORLD_SIZE=2;PMI_PORT=localhost:1", "mpirun_rsh 1/2 mpi"},
        {"LSF_PM_TASKID=1;JSM_NAMESPACE_RANK=3;JSM_NAMESPACE_SIZE=4", "jsrun 3/4"},
        {"LSB_JOBID=5;LSB_DJOB_NUMPROC=4", "none 0/1"},
        {"LSF_PM_TASKID=1;LSB_DJOB_NUMPROC=1", "blaunch 0/1"},
        {"PALS_RANKID=2;ALPS_APP_PE=2;PMI_RANK=2;PMI_SIZE=8", "pals 2/8 mpi"},
        {SRUN "PALS_RANKID=1", "srun 1/4 mpi"},
        {"ALPS_APP_PE=3", "aprun 3/0 mpi"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_launch(cases[i][0], (collshim_config){0}, cray_mpich, cases[i][1]);
    }
}

Test(discovery, a_running_mpi_is_believed_unless_it_runs_alone_among_several) {
    const collshim_config none = {0};
    const cs_mpi_state second_of_four = {CS_PMI, 1, 4};
    expect_launch("", none, second_of_four, "MPI 1/4 mpi");
    expect_launch(SRUN_PMIX, none, second_of_four, "srun 1/4 mpi");
    expect_launch("ALPS_APP_PE=1", none, second_of_four, "aprun 1/4 mpi");
    expect_launch(MPIRUN, none, second_of_four, "MPI 1/4 mpi");
    expect_launch("RANK=0;WORLD_SIZE=2", none, second_of_four, "environment 0/2");
    expect_launch(SRUN_PMIX, none, (cs_mpi_state){CS_PMI, 0, 1}, "srun 1/4");
}

Test(discovery, arguments_win) {
    expect_launch(MPIRUN, (collshim_config){.rank = 2, .size = 3}, open_mpi, "mpirun 2/3 mpi");
    expect_launch(MPIRUN, (collshim_config){.rank = 0, .size = 3}, open_mpi, "mpirun 0/3 mpi");
    expect_launch(MPIRUN, (collshim_config){.rank = 2, .size = 4}, open_mpi, "arguments 2/4");
    expect_launch(MPIRUN "RANK=0", (collshim_config){.rank = 2, .size = 3}, open_mpi,
                  "mpirun 2/3 mpi");
    expect_launch(SRUN, (collshim_config){.rank = 0, .size = 4}, open_mpi, "srun 0/4");
    expect_launch("RANK=junk", (collshim_config){.size = 1}, open_mpi, "arguments 0/1");

    const collshim_config bad[] = {{.rank = 2, .size = 2}, {.rank = -1, .size = 2}, {.size = -1}};
    for (int i = 0; i < 3; i++) {
        cs_launch launch;
        cr_expect_eq(discover("", bad[i], open_mpi, &launch), COLLSHIM_ERROR_ARGUMENT);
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
        {"PMIX_RANK=0", "PMIX_RANK is 0, so this process may be one of several"},
        {"PMI_RANK=0", "PMI_RANK is 0, so this process may be one of several, but PMI_SIZE"},
        {"PMI_SIZE=2", "PMI_SIZE is 2, but PMI_RANK is not set"},
        {"PMI_ID=0;PMI_PORT=nothing", "No process manager answered at PMI_PORT"},
        {"OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE is not set"},
        {"SLURM_PROCID=1", "SLURM_STEP_NUM_TASKS is not set"},
        {"ALPS_APP_PE=0", "ALPS_APP_PE is 0"},
        {"PALS_RANKID=0", "PALS_RANKID is 0"},
        {"LSF_PM_TASKID=1;LSB_DJOB_NUMPROC=2", "LSF_PM_TASKID is 1"},
        {"PMI_RANK=2;PMI_SIZE=2", "PMI_RANK is \"2\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cs_launch launch;
        cr_expect_eq(discover(cases[i][0], (collshim_config){0}, open_mpi, &launch),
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
        {"PMI_RANK=5;PMI_SIZE=6;PMI_FD=98", "has closed PMI_FD"},
        {"MV2_COMM_WORLD_RANK=0;MV2_COMM_WORLD_SIZE=2",
         "MV2_COMM_WORLD_RANK and MV2_COMM_WORLD_SIZE"},
        {SRUN "SLURM_STEP_NODELIST=n[1-", "SLURM_STEP_NODELIST is \"n[1-\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        collshim_config config = {0};
        cs_settings settings;
        cs_launch launch;
        collshim_rendezvous rendezvous;
        cr_assert_eq(read_settings(cases[i][0], config, &settings), COLLSHIM_OK);
        cr_assert_eq(cs_launch_discover(&config, &settings, open_mpi, &launch), COLLSHIM_OK);
        cr_expect_eq(cs_rendezvous_open(&launch, &settings, &rendezvous), COLLSHIM_ERROR_LAUNCH);
        expect_error(cases[i][1]);
    }
}
