/* Several programs in one launched task, where MPI can start only once. */
#include "tests/launch/needs.h"

#define PROGRAM "examples/all_reduce"
#define RANK "tests/launch/rank"

static const char *const launchers[] = {"mpirun.openmpi", "mpiexec.hydra",
                                        "mpiexec.hydra -pmi-port"};

static void require_launchers(void) {
    job_require_program("mpirun.openmpi");
    job_require_program("mpiexec.hydra");
}

TestSuite(stages, .init = require_launchers);

Test(stages, a_later_program_meets_without_mpi) {
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        job_result job = job_run("COLLSHIM_LOG=info %s -n 2 sh -c 'COLLSHIM_BACKEND=mpi " PROGRAM
                                 " && tests/worker/unlinked dense:100'",
                                 launchers[i]);
        job_expect_success(&job);
        job_expect_lines(&job, "the sum is \\[2, 1\\]", 2);
        job_expect_lines(&job, "passed dense:100 on shm", 2);
    }
}

Test(stages, so_does_a_child_while_its_parent_uses_mpi) {
    job_result job = job_run("mpirun -n 2 " RANK " child");
    job_expect_success(&job);
    job_expect_lines(&job, "of 2 is right on shm", 4);
}

Test(stages, a_later_program_that_insists_on_mpi_is_told_why_not) {
    job_result job = job_run("COLLSHIM_BACKEND=mpi mpirun -n 2 sh -c '" PROGRAM " && " PROGRAM "'");
    job_expect_failure(&job);
    job_expect_output(&job, "cannot start again in a task");
}

Test(stages, a_later_program_on_two_hosts_needs_a_place_to_meet) {
    job_require_root();
    require_libgloo();
    job_result job = job_run("two-hosts mpirun -n 4 sh -c '" RANK " sum; " RANK " sum; "
                             "MASTER_ADDR=h1 MASTER_PORT=29500 " RANK " sum'");
    job_expect_success(&job);
    job_expect_lines(&job, "is right on shm\\+mpi", 4);
    job_expect_lines(&job, "MASTER_ADDR is not set, and MPI cannot start again", 4);
    job_expect_lines(&job, "is right on shm\\+gloo", 4);
}

Test(stages, shm_and_gloo_leave_mpi_to_a_later_program) {
    job_require_root();
    require_libgloo();
    job_result job =
        job_run("two-hosts mpirun -n 4 sh -c 'COLLSHIM_BACKEND=shm+gloo MASTER_ADDR=h1 "
                "MASTER_PORT=29500 " RANK " sum && COLLSHIM_BACKEND=mpi " RANK " sum'");
    job_expect_success(&job);
    job_expect_lines(&job, "is right on shm\\+gloo, with 2 ", 4);
    job_expect_lines(&job, "is right on mpi", 4);
    job = job_run("COLLSHIM_BACKEND=shm+gloo two-hosts mpirun -n 4 " RANK " sum");
    job_expect_lines(&job, "is right on shm\\+gloo, with 2 ", 4);
}

Test(stages, a_wrapper_may_close_the_managers_socket) {
    job_result job = job_run("COLLSHIM_MPI=libmpich.so.12 COLLSHIM_RENDEZVOUS_DIR=$scratch "
                             "mpiexec.hydra -n 2 bash -c '" PROGRAM " {PMI_FD}>&-; exit'");
    job_expect_success(&job);
    job_expect_lines(&job, "the sum is \\[2, 1\\]", 2);
}
