#include "tests/launch/needs.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define DOCTOR "tools/collshim doctor"
#define PLAIN "env -u OMP_NUM_THREADS "

static void expect_status(const job_result *job, int status) {
    cr_expect_eq(job->status, status, "status %d\n$ %s\n%s", job->status, job->command,
                 job->output);
    job_expect_lines(job, "Fix: ", job_count_lines(job, "^(note|WARNING) "));
}

Test(doctor, alone) {
    job_result job = job_run(PLAIN DOCTOR);
    expect_status(&job, 0);
    job_expect_output(&job, "^ok +launcher +none, 1 rank, not an MPI job");
    job_expect_output(&job, "^ok +MPI +.*[0-9]\\.[0-9]");
    job_expect_output(&job, "^ok +backend +local: .+");
    job_expect_output(&job, "^ok +trial ");
}

Test(doctor, reports_once_on_each_of_two_hosts) {
    job_require_root();
    job_result job =
        job_run(PLAIN "SLOTS=3,1 ROUND_ROBIN=1 LOOPBACK_NAMES=1 two-hosts mpirun -n 4 " DOCTOR);
    expect_status(&job, 0);
    job_expect_lines(&job, "^ok +launcher +mpi(run|exec), 4 ranks, an MPI job", 1);
    job_expect_lines(&job, "^ok +host +(h1 has ranks 0, 2-3|h2 has rank 1)$", 2);
    job_expect_lines(&job, "^ok +interfaces +eth0 10.77.0.[12]$", 2);
    job_expect_lines(&job, "^note +interfaces +the name h[12] resolves to loopback", 2);
    job_expect_lines(&job, "^ok +backend +shm\\+mpi: ", 1);
    job_expect_lines(&job, "^ok +trial ", 1);
}

Test(doctor, names_the_mask_and_the_flag_for_a_rank_bound_to_one_core) {
    job_require(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two CPUs");
    int cpu = sched_getcpu();
    job_result job = job_run("OMP_NUM_THREADS=8 mpirun -n 2 taskset -c %d " DOCTOR, cpu);
    char finding[128];
    snprintf(finding, sizeof finding,
             "^WARNING +binding +ranks 0-1: OMP_NUM_THREADS is 8, .*bound to CPU %d of ", cpu);
    job_expect_failure(&job);
    job_expect_lines(&job, finding, 1);
    job_expect_output(&job, "Fix: mpirun --map-by slot:PE=8, or mpirun --bind-to none");
    job_expect_output(&job, "^ok +trial ");
}

Test(doctor, reports_threads_packages_and_caches) {
    job_result job =
        job_run(PLAIN "COLLSHIM_THREADS=3 by-hand -n 3 %s " DOCTOR, on_two_packages("rank / 2"));
    expect_status(&job, 0);
    job_expect_lines(&job, " threads +a large call uses up to 3 threads of each rank", 1);
    job_expect_lines(&job, "^ok +levels .* 2 packages and 2 last-level caches, in rank order$", 1);
}

Test(doctor, notes_more_threads_than_cpus_and_names_the_tuning) {
    job_result job =
        job_run("printf 'collshim-tuning = 1\\nend' >$scratch/t; " PLAIN
                "COLLSHIM_TUNING=$scratch/t COLLSHIM_THREADS=2 taskset -c %d by-hand -n 2 " DOCTOR,
                sched_getcpu());
    expect_status(&job, 0);
    job_expect_lines(&job, "^note +threads .* 2 threads of each rank, which is more than its", 1);
    job_expect_lines(&job, "^ok +tuning +all ranks follow .*/t$", 1);
}

Test(doctor, names_the_launchers_flag_where_ranks_alternate_between_packages) {
    const char *alternating = on_two_packages("rank % 2");
    job_result job = job_run(PLAIN "mpirun -n 3 %s " DOCTOR, alternating);
    expect_status(&job, 0);
    job_expect_lines(&job, "^note +levels .* 2 packages .*; ranks alternate", 1);
    job_expect_output(&job,
                      built_on_open_mpi()
                          ? "Fix: mpirun --map-by slot:PE=1 --bind-to core; .*order = topology"
                          : "Fix: mpiexec -bind-to core:1 .*I_MPI_PIN_ORDER.*order = topology");

    job = job_run("printf 'collshim-tuning = 1\\norder = topology\\nend' >$scratch/t && " PLAIN
                  "COLLSHIM_TUNING=$scratch/t by-hand -n 3 %s " DOCTOR,
                  alternating);
    expect_status(&job, 0);
    job_expect_lines(&job, "^ok +levels .*; ranks alternate between them, and sums may follow", 1);
}

Test(doctor, warns_of_more_threads_than_the_host_has_cpus) {
    job_result job = job_run("OMP_NUM_THREADS=100000 " DOCTOR);
    expect_status(&job, 3);
    job_expect_output(&job, "^WARNING +binding .*100000");
}

Test(doctor, notes_a_small_or_read_only_dev_shm) {
    job_require_root();
    job_result job = job_run(PLAIN "small-shm size=64m " DOCTOR);
    expect_status(&job, 0);
    job_expect_output(&job, "^note +/dev/shm +only 64 MiB free");
    job = job_run(PLAIN "small-shm ro " DOCTOR);
    expect_status(&job, 0);
    job_expect_output(&job, "^note +/dev/shm +not writable");
}

Test(doctor, warns_of_a_missing_interface) {
    job_result job = job_run(PLAIN "GLOO_SOCKET_IFNAME=nowhere0 " DOCTOR);
    expect_status(&job, 3);
    job_expect_output(&job, "^WARNING +interfaces +GLOO_SOCKET_IFNAME is nowhere0");
}

Test(doctor, notes_ranks_of_one_host_that_share_no_memory) {
    job_result job = job_run(PLAIN "COLLSHIM_BACKEND=mpi mpirun -n 2 " DOCTOR);
    expect_status(&job, 0);
    job_expect_output(&job, "^note +backend +some ranks of one host do not share memory");
}

Test(doctor, fails_where_a_job_would) {
    const char *cases[][2] = {
        {"RANK=1", "COLLSHIM_BACKEND=mock"},
        {"COLLSHIM_TIMEOUT=soon", "COLLSHIM_TIMEOUT is \"soon\""},
        {"RANK=0 WORLD_SIZE=2", "MASTER_ADDR is not set"},
        {"COLLSHIM_TIMEOUT=0.2 by-hand -n 1 env WORLD_SIZE=3", "timed out .* ranks 1-2"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("%s " DOCTOR, cases[i][0]);
        expect_status(&job, 1);
        job_expect_lines(&job, "^FAILED +start-up ", 1);
        job_expect_output(&job, cases[i][1]);
    }
}
