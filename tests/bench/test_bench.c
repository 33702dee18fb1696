/* What collshim-bench runs, verifies, writes and refuses. No test here looks at a time. */
#include "tests/support/job.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define BENCH "bench/collshim-bench -w 0 -n 1 -N 1 "
#define NUMBER " +[0-9.]+"

/* A row up to its #wrong column, which is 0. */
#define RIGHT_ROW "^" NUMBER NUMBER " +[a-z0-9_]+ +[a-z]+ +[-a-z0-9]+" NUMBER NUMBER NUMBER " +0"

Test(bench, every_operation_is_verified_for_collshim_and_mpi) {
    job_result job = job_run("mpirun -n 3 " BENCH "all -b 100 -e 100K -f 1000 -c 3");
    job_expect_success(&job);
    job_expect_lines(&job, RIGHT_ROW NUMBER NUMBER "x$", 13 * 2 + 1);
    job_expect_lines(&job, "Speedup over mpi: geometric mean", 14);
}

Test(bench, every_type_and_reduction_is_verified_or_named_unsupported) {
    job_result job = job_run("mpirun -n 4 " BENCH "-d all -o all -b 20K -e 20K --against none");
    job_expect_success(&job);
    const int supported = 7 + 8 * 8 + 4 * 5 + 2 * 3;
    job_expect_lines(&job, RIGHT_ROW "$", supported);
    job_expect_lines(&job, "is unsupported: .", 17 * 8 - supported);
}

Test(bench, runs_with_no_mpi_job) {
    job_result job = job_run(BENCH "all -e 16 && by-hand -n 2 " BENCH "all -e 16 --shared");
    job_expect_success(&job);
    job_expect_lines(&job, RIGHT_ROW "$", 2 * 14);
}

Test(bench, runs_under_mpirun_with_no_mpi) {
    job_result job =
        job_run("COLLSHIM_MPI=none COLLSHIM_RENDEZVOUS_DIR=$scratch mpirun -n 2 " BENCH "-e 16");
    job_expect_success(&job);
    job_expect_lines(&job, RIGHT_ROW "$", 1);
}

Test(bench, links_no_mpi) {
    job_result job = job_run("objdump -p bench/.libs/collshim-bench .libs/libcollshim-bench-*.so");
    job_expect_success(&job);
    job_expect_output(&job, "NEEDED +libcollshim");
    job_expect_lines(&job, "NEEDED +libmpi", 0);
}

static void meets_the_mpi_of(const char *launcher, const char *version) {
    job_require_program(launcher);
    job_result job = job_run("%s -n 2 " BENCH "all -b 64 -e 64 --against mpi,link", launcher);
    job_expect_success(&job);
    job_expect_output(&job, version);
    job_expect_lines(&job, RIGHT_ROW "(" NUMBER NUMBER "x){2}$", 14);
}

Test(bench, the_rival_is_open_mpi_under_its_launcher) {
    meets_the_mpi_of("mpirun.openmpi", "^# mpi: Open MPI");
}

Test(bench, the_rival_is_mpich_under_its_launcher) {
    meets_the_mpi_of("mpiexec.hydra", "^# mpi: MPICH");
}

Test(bench, a_missing_plug_in_for_mpi_is_named) {
    job_result job = job_run("cp .libs/libcollshim.so.0 .libs/libcollshim-mpi-*.so $scratch && "
                             "LD_PRELOAD=$scratch/libcollshim.so.0 mpirun -n 1 " BENCH);
    job_expect_failure(&job);
    job_expect_output(&job, "cannot load the plug-in for .*libcollshim-bench-.*Install");
}

Test(bench, a_rival_plug_in_that_links_mpi_shares_the_job) {
    job_require_program("mpicc.openmpi");
    job_result job =
        job_run("mpicc.openmpi -shared -fPIC -I$srcdir -I$srcdir/include -o $scratch/rival.so "
                "$srcdir/tests/bench/rival.c && "
                "mpirun.openmpi -n 2 " BENCH "-e 16 --against $scratch/rival.so");
    job_expect_success(&job);
    job_expect_lines(&job, RIGHT_ROW NUMBER NUMBER "x$", 1);
}

Test(bench, takes_a_command_line_typed_for_nccl_tests) {
    job_result job = job_run("mpirun -n 2 " BENCH "-b 0 -f 1 -g 1 -r all alltoall");
    job_expect_success(&job);
    job_expect_output(&job, "^# all_to_all_single$");
    job_expect_output(&job, "^ +0 +0 +float32");
    job_expect_output(&job, "^ +1048576 +131072 +float32");
    job_expect_lines(&job, RIGHT_ROW NUMBER NUMBER "x$", 65);
}

Test(bench, takes_every_flag_of_nccl_tests) {
    static const char *const lines[] = {
        "-t 1 -g 1 -b 8 -e 1K -i 0 -f 2 -n 20 -m 1 -w 5 -N 1 -p 0 -c 1 -o sum -d float -r 0 -z 0 "
        "-y 0 -T 0 -G 0 -C 0 -S 0 -a 1 -R 0 -x 0 -D 0 -V 16 -M 0 -u 0 -I 0 -K 0 -U 0",
        "--nthreads 1 --ngpus 1 --minbytes 8 --maxbytes 1K --stepbytes 0 --stepfactor 2 --iters 2 "
        "--agg_iters 1 --warmup_iters 1 --run_cycles 1 --parallel_init 1 --check 1 --op prod "
        "--datatype half --root 1 --blocking 2 --stream_null 1 --timeout 100 --cudagraph 0 "
        "--report_cputime 1 --report_timestamps 0 --output_file /dev/null --average 0 "
        "--local_register 0 --cta_policy 0 --device_implementation 0 --device_cta_count 8 "
        "--memory 0 --memory_report 0 --unalign 1 --per_iter_timing 0 --per_iter_skip 0 --tuning 0",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        job_result job = job_run("mpirun -n 2 " BENCH "%s all_reduce_perf", lines[i]);
        job_expect_success(&job);
        job_expect_lines(&job, RIGHT_ROW, 8);
    }
}

Test(bench, sizes_names_and_roots_mean_what_they_do_in_nccl_tests) {
    static const char *const cases[][3] = {
        {"-b 1.5K -e 0.002MB -i '0.5 k'", "bytes", "1536 2048"},
        {"-b 1e3 -e 1KiB -i 0x18", "bytes", "1000 1024"},
        {"-b 0 -e 16 -f 2", "bytes", "0 4 8 16"},
        {"-b 8 -e 2M -f 1", "bytes", "8 1048584"},
        {"-b 8 -e 24 -f 2 -i 8", "bytes", "8 16 24"},
        {"-r all broadcast allreduce", "fixed_root", "null 0 1"},
        {"-r -1 scatter_perf", "fixed_root", "0 1"},
        {"-d f8e4m3,f8e5m2,double gather_perf", "dtype", "float64 float8_e4m3 float8_e5m2"},
        {"all_gather reduce_scatter", "operation", "all_gather reduce_scatter"},
        {"allgather reducescatter_perf", "operation",
         "all_gather_into_tensor reduce_scatter_tensor"},
        {"all_gather_perf reduce_scatter_perf", "operation",
         "all_gather_into_tensor reduce_scatter_tensor"},
        {"./build/alltoall_perf sendrecv_perf", "operation", "all_to_all_single sendrecv"},
    };
    job_require_program("jq");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("by-hand -n 2 " BENCH "-e 16 %s -J $scratch/out && "
                                 "jq '.rows[].%s' $scratch/out | xargs",
                                 cases[i][0], cases[i][1]);
        job_expect_success(&job);
        char line[100];
        snprintf(line, sizeof line, "^%s$", cases[i][2]);
        job_expect_output(&job, line);
    }
}

Test(bench, every_operation_takes_no_bytes_and_unaligned_buffers) {
    job_result job = job_run("mpirun -n 3 " BENCH "all -b 0 -e 96 -i 96 -u 3 -r all");
    job_expect_success(&job);
    const int sweeps = 5 * 3 + 8;
    job_expect_lines(&job, RIGHT_ROW NUMBER NUMBER "x$", 2 * sweeps + 1);
}

Test(bench, the_table_says_how_it_was_timed) {
    job_result job = job_run("mpirun -n 2 " BENCH "-e 16 -a 2 -z 1 -S 1 -M 1 -f 2 -i 8");
    job_expect_success(&job);
    job_expect_output(&job, "on the fastest rank, and include a barrier after each call");
    job_expect_output(&job, RIGHT_ROW ".*x [-0-9]{10} [:0-9]{8}$");
    job_expect_output(&job, "^# Memory of a rank: two buffers of 16 B");
    job_expect_lines(&job, "the sizes go by -i", 1);
}

Test(bench, calls_that_outlast_the_timeout_fail_the_run) {
    job_result job = job_run(BENCH "-b 1M -e 1M -n 1G -T 1");
    job_expect_failure(&job);
    job_expect_output(&job, "longer than -T allows");
}

Test(bench, an_eager_group_and_threads_are_verified_and_reported) {
    job_require_program("jq");
    job_result job =
        job_run("mpirun -n 2 " BENCH "broadcast,gather -b 64 -e 4M -f 64K --eager --threads 2 "
                "--against single -J $scratch/out && "
                "jq -c '[.eager, .threads]' $scratch/out");
    job_expect_success(&job);
    job_expect_lines(&job, RIGHT_ROW NUMBER NUMBER "x$", 2 * 2);
    job_expect_output(&job, "^.true,2.$");
}

/* On mock, every peer seems to have this rank's data, which is not what the benchmark gave it. */
Test(bench, a_wrong_result_fails_the_run) {
    job_result job = job_run("COLLSHIM_BACKEND=mock RANK=0 WORLD_SIZE=2 " BENCH "-b 4K -e 4K");
    job_expect_failure(&job);
    job_expect_output(&job, "collshim gave wrong results");
}

Test(bench, writes_json) {
    job_require_program("jq");
    job_result job = job_run(
        "mpirun -n 2 " BENCH "broadcast -r 1 -e 64 --against mpi,floor,link -J $scratch/out && "
        "jq -c '[.version, (.rows[1] | .bytes, .fixed_root, (.results | keys[]))]' $scratch/out");
    job_expect_success(&job);
    job_expect_output(&job, "^.1,64,1,\"collshim\",\"floor\",\"link\",\"mpi\".$");
}

Test(bench, refuses_bad_options) {
    static const char *const cases[][2] = {
        {"allreduse", "unknown operation 'allreduse'.*all_reduce"},
        {"hypercube_perf", "Use allgather"},
        {"-o mulsum", "Use avg"},
        {"-d float_perf", "unknown type"},
        {"-d float33", "unknown type 'float33'.*bfloat16"},
        {"-b -1", "-b takes a size"},
        {"-b nan", "-b takes a size"},
        {"-b ''", "-b takes a size"},
        {"--maxbytes 4Mbit", "--maxbytes takes a size"},
        {"-e 99999999999999999999G", "-e takes a size"},
        {"-e 1024G", "need 2048.0 GiB.*lower -e"},
        {"-f 1.5", "-f takes a whole number"},
        {"-i 0", "never reaches -e"},
        {"-f 1 -i 0", "never reaches -e"},
        {"-i 2", "steps of 2 B.*-f 2"},
        {"-N 0", "-N takes a whole number from 1"},
        {"--threads 0", "--threads takes a whole number from 1"},
        {"-g 8", "Start 8 ranks"},
        {"-g 0", "-g can only be 1"},
        {"-t 4", "--threads.*Start 4 ranks"},
        {"-m 4", "-m can only be 1.*Raise -n"},
        {"--cudagraph 10", "--cudagraph can only be 0.*Use -n"},
        {"-R 1", "Use --shared"},
        {"-a 4", "-a takes a whole number from 0 to 3"},
        {"-p 2", "-p takes a whole number from 0 to 1"},
        {"-r 1", "-r takes a whole number from 0 to 0"},
        {"-b 2K -e 1K", "is above -e"},
        {"-e", "-e needs a value"},
        {"--fast", "unknown option '--fast'"},
        {"-qh", "unknown option '-q'"},
        {"--against mpi", "needs an MPI job"},
        {"--against floor,floor", "named twice"},
        {"--against ./missing.so", "cannot load a plug-in"},
        {"-J /missing/out.json", "cannot write /missing/out.json"},
        {"-o band", "none of these calls is supported"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run(BENCH "%s", cases[i][0]);
        job_expect_failure(&job);
        job_expect_output(&job, cases[i][1]);
    }
}
