/* Jobs in which the program uses MPI too, or MPI cannot do its part. */
#include "tests/suite/platform.h"

#define NO_SINGLE_COPY "OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma,knem,xpmem"

Test(waits_drive_mpi, at_each_thread_level) {
    platform pair = with_ranks(on_shm, 2);
    expect_worker_passes(pair, NO_SINGLE_COPY, "--own-mpi waits-drive-mpi slow-probes-end");
    expect_worker_passes(pair, NO_SINGLE_COPY, "--own-mpi=single waits-drive-mpi");
    expect_worker_passes(pair, NO_SINGLE_COPY, "--own-mpi=serialized waits-drive-mpi");
}

static void plain_mpi_init(platform where) {
    expect_worker_passes(
        where, "",
        "--own-mpi=single other-thread:0 destroyed-on-another-thread "
        "completed-send-needs-no-call pairwise:1 messages overlapping-groups "
        "random:300 different-calls aborts abort-while-regrouping:10 to-mpi-comm "
        "from-mpi-comm waits-that-run-out blocks-in-mpi-afterwards finalize-first");
    expect_worker_passes(where, "", "--own-mpi=serialized other-thread:1 random:100");
}
TEST_ON(plain_mpi_init, mpi)
TEST_ON(plain_mpi_init, shm_and_mpi)

Test(bridge_with_one_address_on_both_hosts, is_named_and_crashes_nothing) {
    job_require_root();
    job_require(job_run("mpirun --version | grep -q 'Open MPI'").status == 0, "Open MPI");
    job_result job =
        job_run("COLLSHIM_TIMEOUT=1 DOCKER=1 MEET=mpi odd-networks tests/worker/worker table");
    job_expect_failure(&job);
    job_expect_output(&job, "all ranks have started MPI.*OMPI_MCA_btl_tcp_if_exclude");
    job_expect_lines(&job, "Segmentation|signal 11", 0);

    job = job_run(
        "COLLSHIM_TIMEOUT=1 DOCKER=1 MEET=mpi odd-networks tests/worker/worker --own-mpi table");
    job_expect_output(&job, "OMPI_MCA_btl_tcp_if_exclude");
    job_expect_lines(&job, "Segmentation|signal 11", 0);

    job = job_run("OMPI_MCA_btl_tcp_if_exclude=lo,docker0 DOCKER=1 MEET=mpi odd-networks "
                  "tests/worker/worker known-results");
    job_expect_success(&job);
}

/* Slurm lets the other ranks go on, and MPI does not tell them. */
Test(death_under_srun, is_named_on_the_other_node) {
    job_require_root();
    job_require_program("slurmctld");
    job_require(job_run("mpirun --version | grep -q 'Open MPI'").status == 0, "Open MPI");
    job_result job = job_run(
        "two-node-slurm sh -c 'for how in 2,0 2,2 2,3 4,0; do "
        "srun -N 2 -n ${how%%,*} -m cyclic --mpi=pmix tests/worker/worker killed:${how#*,}; done; "
        "srun -N 2 --mpi=pmix tests/worker/worker killed-after-leaving'");
    job_expect_lines(&job, "FAILED", 0);
    job_expect_lines(&job, "^rank [023] got peer_lost .*rank 1 was lost", 6);
    job_expect_lines(&job, "^collshim: rank 1 was lost after it had left", 1);
}
