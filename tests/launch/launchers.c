/* One unchanged program, examples/all_reduce.c, under each real launcher. */
#include "tests/launch/needs.h"

#include <stdio.h>

#define PROGRAM "examples/all_reduce"

static void expect_job_of(const job_result *job, int size) {
    job_expect_success(job);
    job_expect_lines(job, "the sum is", size);
    job_expect_lines(job, "^collshim: ", 0);
    for (int rank = 0; rank < size; rank++) {
        char line[128];
        snprintf(line, sizeof line, "^rank %d of %d: the sum is \\[%d, %d\\]$", rank, size, size,
                 size * (size - 1) / 2);
        job_expect_lines(job, line, 1);
    }
}

static const char *slurm_plugin(void) {
    return built_on_open_mpi() ? "pmix" : "pmi2";
}

/* Returns the batch job's output. sbatch --wait would look only every ten seconds. */
static job_result submit(const char *arguments) {
    require_slurm();
    return job_run("PATH=$PWD/tools:$PATH SLURM_MPI_TYPE=%s with-slurm sh -ec '"
                   "sbatch --output=\"$scratch/output\" %s; "
                   "while [ -n \"$(squeue --noheader)\" ]; do sleep 0.2; done; "
                   "cat \"$scratch/output\"; scontrol show job | grep JobState=COMPLETED'",
                   slurm_plugin(), arguments);
}

Test(launchers, none) {
    job_result job = job_run(PROGRAM);
    expect_job_of(&job, 1);
}

Test(launchers, mpirun) {
    job_result job = job_run("mpirun -n 3 " PROGRAM);
    expect_job_of(&job, 3);
}

Test(launchers, mpirun_with_the_example_hostfile) {
    job_require_root();
    job_result job =
        job_run("two-hosts sh -c 'mpirun --hostfile \"$0\" " PROGRAM "' %s",
                built_on_open_mpi() ? "\"$srcdir/examples/hostfile\""
                                    : "<(sed 's/ slots=/:/' \"$srcdir/examples/hostfile\")");
    expect_job_of(&job, 4);
}

Test(launchers, hydra_is_asked_for_the_size_at_its_port) {
    job_require_program("mpiexec.hydra");
    job_result job = job_run("COLLSHIM_BACKEND=mpi mpiexec.hydra -pmi-port -n 3 " PROGRAM);
    expect_job_of(&job, 3);
    job = job_run("COLLSHIM_BACKEND=shm+gloo mpiexec.hydra -pmi-port -n 3 " PROGRAM);
    expect_job_of(&job, 3);
    job = job_run("mpiexec.hydra -pmi-port -n 2 tools/collshim doctor");
    job_expect_output(&job, "launcher +mpiexec, 2 ranks, an MPI job");
}

Test(launchers, hydra_wins_inside_mpirun) {
    job_require_program("mpiexec.hydra");
    job_result job = job_run("mpirun -n 1 mpiexec.hydra -n 2 " PROGRAM);
    expect_job_of(&job, 2);
}

Test(launchers, a_job_of_one_gives_a_communicator) {
    job_result job = job_run("mpirun -n 1 tests/launch/rank communicator");
    job_expect_success(&job);
    job_expect_output(&job, "^the communicator has 1$");
}

/* Each line of the output starts with the name of its case. */
Test(launchers, slurm_on_two_nodes_with_names_of_its_own) {
    require_slurm();
    require_libgloo();
    job_result job = job_run(
        "NODE_PREFIX=cn two-node-slurm \"$srcdir/tests/launch/slurm-cases\" %s", slurm_plugin());
    job_expect_success(&job);
    job_expect_lines(&job, "^names: rank [01] of 2 is right on gloo", 2);
    job_expect_lines(&job, "^placement: rank [01] of 2 is right on gloo", 2);
    job_expect_lines(&job, "^renumbered: rank [01] of 2 is right on gloo", 2);
    job_expect_lines(&job, "^stages: rank [0-3] of 4 is right on shm\\+mpi", 4);
    job_expect_lines(&job, "^stages: rank [0-3] of 4 is right on shm\\+gloo", 4);
    job_expect_lines(&job, "^inside: rank [01] of 2 is right on gloo", 4);
    job_expect_lines(&job, "^script: rank 0 of 1 is right on local", 3);
    job_expect_lines(&job, "^step of script: rank [01] of 2 is right on shm", 6);
}

Test(launchers, variables_set_by_hand) {
    job_result job = job_run("by-hand -n 3 " PROGRAM);
    expect_job_of(&job, 3);
}

Test(launchers, variables_and_a_shared_folder) {
    job_result job =
        job_run("COLLSHIM_RENDEZVOUS_DIR=$scratch/meet by-hand -n 3 env -u MASTER_ADDR " PROGRAM
                " && rmdir \"$scratch/meet\"");
    expect_job_of(&job, 3);
}

Test(launchers, variables_win_inside_mpirun) {
    job_result job = job_run("mpirun -n 1 by-hand -n 3 " PROGRAM);
    expect_job_of(&job, 3);
}

/* Process 0 keeps its number, and the others swap theirs. */
Test(launchers, variables_renumber_an_mpi_job) {
    job_result job = job_run("COLLSHIM_BACKEND=mpi WORLD_SIZE=3 mpirun -n 3 sh -c "
                             "'RANK=$((2 * ${PMIX_RANK:-$PMI_RANK} %% 3)) exec " PROGRAM "'");
    expect_job_of(&job, 3);
}

Test(launchers, a_rank_that_two_processes_claim_is_refused) {
    job_result job = job_run("RANK=0 WORLD_SIZE=2 mpirun -n 2 " PROGRAM);
    job_expect_failure(&job);
    job_expect_output(&job, "processes 0 and 1 were both told that they are rank 0");
}

Test(launchers, variables_that_split_a_job_into_lone_ranks_draw_a_warning) {
    job_result job = job_run("RANK=0 WORLD_SIZE=1 mpirun -n 2 " PROGRAM);
    job_expect_lines(&job, "^collshim: .* started 2 processes, but WORLD_SIZE=1", 2);
    job_expect_lines(&job, "^rank 0 of 1: ", 2);
}

Test(launchers, a_mock_inside_a_real_job_draws_a_warning) {
    job_result job = job_run("COLLSHIM_BACKEND=mock mpirun -n 2 " PROGRAM);
    job_expect_lines(&job, "^collshim: .* started 2 processes, but on the mock backend", 2);
}

Test(launchers, a_rank_that_is_late_to_start_mpi_draws_a_warning) {
    job_result job = job_run("COLLSHIM_WARN_AFTER=1 mpirun -n 2 sh -c "
                             "'sleep $((3 * ${PMIX_RANK:-$PMI_RANK})); exec " PROGRAM "'");
    job_expect_success(&job);
    job_expect_output(&job, "^collshim: init is still waiting after 1 s");
}

Test(launchers, a_rank_without_a_world_is_told_how_to_pretend) {
    const char *settings[] = {"RANK=1", "RANK=1 WORLD_SIZE=1"};
    for (int i = 0; i < 2; i++) {
        job_result job = job_run("%s " PROGRAM, settings[i]);
        job_expect_failure(&job);
        job_expect_output(&job, "RANK is 1.*WORLD_SIZE.*COLLSHIM_BACKEND=mock");
    }
    job_result job = job_run("COLLSHIM_BACKEND=mock RANK=1 WORLD_SIZE=8 " PROGRAM);
    job_expect_success(&job);
    job_expect_output(&job, "^rank 1 of 8: the sum is \\[8, 8\\]$");
}

Test(launchers, srun_with_mpi) {
    require_slurm();
    job_result job = job_run("with-slurm srun -n 3 --mpi=%s " PROGRAM, slurm_plugin());
    expect_job_of(&job, 3);
}

Test(launchers, srun_without_mpi_is_still_one_job) {
    require_slurm();
    job_result job = job_run("with-slurm srun -n 3 --mpi=none " PROGRAM);
    expect_job_of(&job, 3);
}

Test(launchers, variables_renumber_a_step_without_mpi) {
    require_slurm();
    job_result job = job_run("WORLD_SIZE=3 with-slurm srun -n 3 --mpi=none sh -c "
                             "'RANK=$(((3 - SLURM_PROCID) %% 3)) " PROGRAM "'");
    expect_job_of(&job, 3);
}

Test(launchers, srun_without_mpi_refuses_the_mpi_backend) {
    require_slurm();
    job_result job = job_run("COLLSHIM_BACKEND=mpi with-slurm srun -n 2 --mpi=none " PROGRAM);
    job_expect_failure(&job);
    job_expect_lines(&job, "--mpi=pmi", 2);
}

Test(launchers, sbatch_alone_is_one_rank) {
    job_result job = submit("--ntasks=4 --wrap=" PROGRAM);
    expect_job_of(&job, 1);
}

Test(launchers, the_batch_script_with_srun) {
    job_result job = submit("\"$srcdir/examples/srun.sbatch\" " PROGRAM);
    expect_job_of(&job, 2);
    job_expect_output(&job, "launcher +srun, 2 ranks, an MPI job");
}

Test(launchers, the_batch_script_with_mpirun) {
    job_result job = submit("\"$srcdir/examples/mpirun.sbatch\" " PROGRAM);
    expect_job_of(&job, 2);
}

Test(launchers, another_mpis_launcher_is_refused_or_makes_a_real_job) {
    const char *foreign = built_on_open_mpi() ? "mpiexec.hydra" : "mpirun.openmpi";
    job_require_program(foreign);
    const char *mpi = built_on_open_mpi() ? "libmpi.so.40" : "libmpi.so.12";
    job_result job = job_run("COLLSHIM_MPI=%s %s -n 2 " PROGRAM, mpi, foreign);
    job_expect_failure(&job);
    job_expect_output(&job, "belongs to another MPI.*MASTER_ADDR");
    job_expect_lines(&job, "the sum is", 0);

    job = job_run("COLLSHIM_RENDEZVOUS_DIR=$scratch %s -n 2 " PROGRAM, foreign);
    expect_job_of(&job, 2);
}

Test(launchers, a_launcher_that_mpi_does_not_confirm_is_refused) {
    job_result job = job_run("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 " PROGRAM);
    job_expect_failure(&job);
    job_expect_lines(&job, "the sum is", 0);
    job_expect_output(&job, "MPI.*1");
}

Test(launchers, that_need_root_are_skipped_without_it_except_in_ci) {
    const char *without_root = "setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin "
                               "tests/launch/test_launch --filter launchers/srun_with_mpi";
    job_require_root();
    job_result job = job_run("CI= %s", without_root);
    job_expect_success(&job);
    job_expect_output(&job, "srun_with_mpi is skipped: it needs root");
    job = job_run("CI=true %s", without_root);
    job_expect_failure(&job);
}
