/* Right results, in real jobs. */
#include "tests/suite/platform.h"

#include <stdio.h>
#include <string.h>

static void table(platform where) {
    expect_worker_passes(where, "", "table known-results");
}
TEST_EVERYWHERE(table)

Test(table, local) {
    job_result job = job_run("tests/worker/worker table pairwise dense messages requests random "
                             "threads shared-buffers no-mpi-comm");
    job_expect_success(&job);
    job_expect_lines(&job, "^rank 0 passed [^ ]+ on local in", 9);
}

Test(table, mock_as_rank_1_of_8) {
    job_result job = job_run("COLLSHIM_BACKEND=mock RANK=1 WORLD_SIZE=8 tests/worker/worker "
                             "table pairwise dense no-mpi-comm");
    job_expect_success(&job);
    job_expect_lines(&job, "^rank 1 passed [^ ]+ on mock in", 4);
}

static void rank_counts(platform where) {
    expect_worker_passes(with_ranks(where, 1), "", "pairwise messages");
    expect_worker_passes(with_ranks(where, 2), "", "pairwise dense shared-buffers known-results");
    expect_worker_passes(with_ranks(where, 4), "", "pairwise known-results");
    expect_worker_passes(with_ranks(where, 7), "", "pairwise dense");
}
TEST_ON(rank_counts, mpi)
TEST_ON(rank_counts, gloo)

Test(rank_counts, shm) {
    rank_counts((platform){"COLLSHIM_BACKEND=shm mpirun", "shm", 0});
}

static void chunk_boundaries(platform where) {
    expect_worker_passes(where, "COLLSHIM_CHUNK=64", "pairwise:1");
    expect_worker_passes(where, "COLLSHIM_CHUNK=1000", "pairwise:2");
}
TEST_EVERYWHERE(chunk_boundaries)

static void staging(platform where) {
    expect_worker_passes(
        where, "", "copies-overlap-the-call failed-copy-fails-all-ranks stuck-device-times-out");
}
TEST_ON(staging, shm)
TEST_ON(staging, gloo)
TEST_ON_TWO_HOSTS(staging)

static void placements(platform where) {
    expect_worker_passes(where, "", "group-info:2 pairwise:1 shared-buffers");
    expect_worker_passes(where, "SLOTS=3,1", "group-info:2 pairwise:2 known-results messages");
    expect_worker_passes(where, "ROUND_ROBIN=1", "group-info:2 pairwise:3 known-results dense");
}
TEST_ON_TWO_HOSTS(placements)

static void one_level_across_hosts(platform where) {
    expect_worker_passes(where, "", "group-info:4 pairwise:4");
    expect_worker_passes(where, "SLOTS=3,1", "known-results random:300");
}
TEST_ON(one_level_across_hosts, mpi_across_hosts)
TEST_ON(one_level_across_hosts, gloo_across_hosts)

static void groups_and_messages(platform where) {
    job_result job = expect_worker_passes(
        where, "",
        "bad-arguments nested-groups overlapping-groups messages send-then-leave requests threads "
        "random");
    job_expect_lines(&job, "collshim: ", 0);
}
TEST_EVERYWHERE(groups_and_messages)

static void overlapping_outputs(platform where) {
    job_result job = expect_worker_passes(where, "", "overlapping-outputs");
    job_expect_lines(&job, "collshim: ", where.ranks);
    job_expect_lines(&job, "collshim: the outputs of a call overlap each other", where.ranks);
}
TEST_EVERYWHERE(overlapping_outputs)

Test(overlapping_outputs, in_lanes_and_alone) {
    expect_worker_passes(with_ranks(on_shm, 2), "COLLSHIM_THREADS=3", "overlapping-outputs");
    job_result job = job_run("tests/worker/worker overlapping-outputs && COLLSHIM_BACKEND=mock "
                             "RANK=1 WORLD_SIZE=3 tests/worker/worker overlapping-outputs");
    job_expect_success(&job);
    job_expect_lines(&job, "passed overlapping-outputs on (local|mock)", 2);
}

static void limits(platform where) {
    expect_worker_passes(with_ranks(where, 2), "", "limits many-groups-in-turn");
}
TEST_ON_ONE_HOST(limits)

/* ---- The same bits --------------------------------------------------------------------------- */

static void expect_same_digests(const job_result *first, const job_result *second) {
    job_expect_output(first, "has digest");
    for (const char *line = first->output; *line; line += strcspn(line, "\n") + 1) {
        char digest[100];
        snprintf(digest, sizeof digest, "%.*s", (int)strcspn(line, "\n"), line);
        if (strstr(digest, "has digest")) {
            job_expect_lines(second, digest, 1);
        }
    }
}

static void same_bits_on_every_run(platform where) {
    job_result first = expect_worker_passes(where, "", "same-bits");
    job_result second = expect_worker_passes(where, "COLLSHIM_KERNELS=portable", "same-bits");
    expect_same_digests(&first, &second);
}
TEST_EVERYWHERE(same_bits_on_every_run)

static void check_kernel_set(const char *setting, const char *cpu_flags) {
    if (job_run("for f in %s; do grep -qw $f /proc/cpuinfo || exit; done", cpu_flags).status != 0) {
        cr_skip_test("this CPU lacks %s", cpu_flags);
    }
    job_result best = expect_worker_passes(on_shm, "", "same-bits");
    job_result chosen = expect_worker_passes(on_shm, setting, "same-bits table pairwise:5");
    expect_same_digests(&best, &chosen);
}

Test(kernel_sets, portable) {
    check_kernel_set("COLLSHIM_KERNELS=portable", "");
}

Test(kernel_sets, avx2) {
    check_kernel_set("COLLSHIM_KERNELS=avx2", "avx2 f16c");
}

Test(kernel_sets, avx512) {
    check_kernel_set("COLLSHIM_KERNELS=avx512", "avx512f avx512bw avx512dq avx512vl");
}

/* ---- Beside MPI ------------------------------------------------------------------------------ */

static void mpi_communicators(platform where) {
    expect_worker_passes(where, "", "to-mpi-comm from-mpi-comm");
    expect_worker_passes(where, "", "--own-mpi from-mpi-comm to-mpi-comm finalize-first");
}
TEST_ON(mpi_communicators, shm)
TEST_ON(mpi_communicators, mpi)
TEST_ON(mpi_communicators, shm_and_mpi)

Test(mpi_communicators, are_refused_without_an_mpi_job) {
    expect_worker_passes(on_shm_by_hand, "", "no-mpi-comm");
}

Test(pmpi, sees_all_gather_into_tensor_reach_mpi_allgather) {
    expect_worker_passes(on_mpi, "", "reaches-mpi-allgather");
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

static void require_memory(int gibibytes) {
    char what[40];
    snprintf(what, sizeof what, "%d GiB of free memory", gibibytes);
    job_result check =
        job_run("awk '/^MemAvailable/ { exit $2 < %d * 2^20 }' /proc/meminfo", gibibytes);
    job_require(check.status == 0, what);
}

/* Two ranks have algorithms of their own. */
Test(chunk_boundaries, of_a_pair_on_shm) {
    expect_worker_passes(with_ranks(on_shm, 2), "COLLSHIM_CHUNK=64", "pairwise:3 known-results");
    expect_worker_passes(with_ranks(on_shm, 2), "COLLSHIM_CHUNK=4096",
                         "pairwise:4 pairwise:5 dense");
}

/* One test for all backends, so that only one such job runs at a time. */
Test(sizes, past_2_to_the_31_with_bounded_scratch) {
    const platform platforms[] = {on_shm, on_mpi, on_gloo};
    require_memory(11);
    for (size_t i = 0; i < sizeof platforms / sizeof *platforms; i++) {
        expect_worker_passes(with_ranks(platforms[i], 2), "", "bounded-scratch huge-all-reduce");
        expect_worker_passes(with_ranks(platforms[i], 3), "", "huge-all-gather");
    }
}
