/* One build, under each MPI and under none. */
#include "tests/launch/needs.h"

#define UNLINKED "tests/worker/unlinked "

typedef struct mpi {
    const char *launcher;
    const char *compiler;
    const char *library;
    const char *version;
} mpi;

static const mpi open_mpi = {"mpirun.openmpi", "mpicc.openmpi", "libmpi.so.40", "Open MPI"};
static const mpi mpich = {"mpiexec.hydra", "mpicc.mpich", "libmpich.so.12", "MPICH"};

static void require_mpi(mpi wanted) {
    job_require_program(wanted.launcher);
}

static void runs_the_mpi_backend(mpi wanted) {
    require_mpi(wanted);
    job_result job = job_run("COLLSHIM_BACKEND=mpi COLLSHIM_LOG=info %s -n 2 " UNLINKED
                             "table pairwise messages nested-groups",
                             wanted.launcher);
    job_expect_success(&job);
    job_expect_lines(&job, "^rank [01] passed [^ ]+ on mpi in", 8);
    job_expect_lines(&job, "^collshim: MPI is ", 2);
    cr_expect(strstr(strstr(job.output, "MPI is "), wanted.version), "%s", job.output);
}

Test(any_mpi, open_mpi_is_found_by_its_launcher) {
    runs_the_mpi_backend(open_mpi);
}

Test(any_mpi, mpich_is_found_by_its_launcher) {
    runs_the_mpi_backend(mpich);
}

/* The setting names the other MPI, which must not be loaded beside the program's. */
static void serves_the_programs_own(mpi wanted, mpi other) {
    require_mpi(wanted);
    job_require_program(wanted.compiler);
    job_result job =
        job_run("%s -I\"$srcdir/include\" \"$srcdir/tests/launch/communicator.c\" -L.libs "
                "-Wl,-rpath,\"$PWD/.libs\" -lcollshim -o \"$scratch/program\" && "
                "COLLSHIM_BACKEND=mpi COLLSHIM_MPI=%s %s -n 2 \"$scratch/program\"",
                wanted.compiler, other.library, wanted.launcher);
    job_expect_success(&job);
    job_expect_lines(&job, "^argument: .*no communicator of this process's MPI", 4);
    job_expect_lines(&job, "^the sum of sums is 4$", 2);
}

Test(any_mpi, a_program_of_open_mpi_keeps_it_and_other_communicators_are_refused) {
    serves_the_programs_own(open_mpi, mpich);
}

Test(any_mpi, a_program_of_mpich_keeps_it_and_other_communicators_are_refused) {
    serves_the_programs_own(mpich, open_mpi);
}

Test(any_mpi, the_setting_chooses_the_library) {
    const mpi both[] = {open_mpi, mpich};
    for (size_t i = 0; i < 2; i++) {
        require_mpi(both[i]);
        job_result job = job_run("export COLLSHIM_MPI=%s; tools/collshim info | grep '^  MPI' && "
                                 "COLLSHIM_BACKEND=mpi " UNLINKED "dense:100",
                                 both[i].library);
        job_expect_success(&job);
        job_expect_output(&job, both[i].version);
        job_expect_output(&job, "^rank 0 passed dense:100 on mpi");
    }
}

Test(any_mpi, a_setting_that_is_no_mpi_is_named) {
    const char *cases[][2] = {{"/no/such/libmpi.so", "COLLSHIM_MPI is .*No such file"},
                              {"/usr", "COLLSHIM_MPI is \"/usr\", which cannot be loaded"},
                              {"libm.so.6", "COLLSHIM_MPI is .*libm.so.6 is no MPI library"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run(
            "export COLLSHIM_MPI=%s; tools/collshim info || examples/all_reduce", cases[i][0]);
        job_expect_failure(&job);
        job_expect_lines(&job, cases[i][1], 2);
    }
}

static mpi other_than_default(void) {
    return built_on_open_mpi() ? mpich : open_mpi;
}

Test(any_mpi, another_than_the_default_is_loaded_for_its_launcher) {
    require_mpi(other_than_default());
    job_result job =
        job_run("COLLSHIM_LOG=info COLLSHIM_RENDEZVOUS_DIR=$scratch %s -n 2 examples/all_reduce",
                other_than_default().launcher);
    job_expect_success(&job);
    job_expect_lines(&job, "MPI is ", 2);
}

Test(any_mpi, one_with_no_plug_in_stops_only_a_job_that_needs_it) {
    const char *bare =
        "cp .libs/libcollshim.so.0 \"$scratch\" && export LD_LIBRARY_PATH=$scratch &&";
    job_result job =
        job_run("%s COLLSHIM_RENDEZVOUS_DIR=$scratch/place mpirun -n 2 examples/all_reduce", bare);
    job_expect_success(&job);
    job_expect_lines(&job, "the sum is \\[2, 1\\]", 2);
    job = job_run("%s mpirun -n 2 examples/all_reduce", bare);
    job_expect_failure(&job);
    job_expect_output(&job, "No MPI is in use: .*needs the plug-in .*libcollshim-mpi-");
    job = job_run("%s tests/worker/worker --own-mpi dense:1", bare);
    job_expect_failure(&job);
    job_expect_output(&job, "has started an MPI that collshim cannot use.*COLLSHIM_MPI=none");

    job = job_run(
        "mkdir \"$scratch/link\" && ln -s \"$PWD/.libs/libcollshim.so.0\" \"$scratch/link\" && "
        "LD_LIBRARY_PATH=$scratch/link mpirun -n 2 examples/all_reduce");
    job_expect_success(&job);
}

Test(any_mpi, a_launcher_of_another_mpi_is_named_with_the_one_in_use) {
    require_mpi(other_than_default());
    job_result job = job_run("COLLSHIM_BACKEND=mpi %s -n 2 tests/worker/worker dense:1",
                             other_than_default().launcher);
    job_expect_failure(&job);
    job_expect_output(&job,
                      "belongs to another MPI.*The MPI in use is .*the program has loaded it");
}

Test(any_mpi, loading_one_leaves_the_signal_handlers_alone) {
    require_mpi(mpich);
    job_result job = job_run("COLLSHIM_MPI=%s " UNLINKED "--with-handlers dense:1", mpich.library);
    job_expect_success(&job);
    job_expect_lines(&job, ".", 1);
}

Test(any_mpi, none_starts_no_mpi_and_never_runs_alone) {
    job_result job = job_run("COLLSHIM_MPI=None mpirun -n 2 examples/all_reduce");
    job_expect_failure(&job);
    job_expect_output(&job, "cannot find its peers.*No MPI is in use: COLLSHIM_MPI is none");
    job_expect_lines(&job, "another MPI", 0);
    job = job_run("COLLSHIM_MPI=none COLLSHIM_RENDEZVOUS_DIR=$scratch mpirun -n 2 "
                  "tests/worker/worker no-mpi-comm");
    job_expect_success(&job);
    job_expect_lines(&job, "passed no-mpi-comm on shm", 2);
    job = job_run("COLLSHIM_MPI=none COLLSHIM_BACKEND=mpi examples/all_reduce");
    job_expect_failure(&job);
    job_expect_output(&job, "the mpi backend needs an MPI library.*COLLSHIM_MPI is none");
}

Test(any_mpi, shm_and_gloo_run_on_a_machine_with_none) {
    job_require_root();
    job_result job = job_run("without-mpi by-hand -n 3 " UNLINKED "pairwise messages");
    job_expect_success(&job);
    job_expect_lines(&job, "^rank [0-2] passed [^ ]+ on shm in", 6);
    job = job_run(
        "without-mpi sh -c 'tools/collshim info && COLLSHIM_BACKEND=mpi examples/all_reduce'");
    job_expect_failure(&job);
    job_expect_output(&job, "^  MPI +none$");
    job_expect_output(&job, "needs an MPI library.*libmpi.so.40");

    require_libgloo();
    job = job_run("COLLSHIM_BACKEND=gloo without-mpi by-hand -n 3 " UNLINKED "pairwise messages");
    job_expect_success(&job);
    job_expect_lines(&job, "^rank [0-2] passed [^ ]+ on gloo in", 6);
}
