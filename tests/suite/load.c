/* Races, backlogs, stops and limits, in real jobs. */
#include "tests/suite/platform.h"

static void first_causes(platform where) {
    expect_worker_passes(where, "",
                         "abort-while-regrouping:30 abort-in-a-ring:100 cause-passes-on "
                         "one-at-the-limit long-reason");
}
TEST_EVERYWHERE(first_causes)

static void groups_to_the_limit(platform where) {
    expect_worker_passes(with_ranks(where, 2), "", "live-groups workers-come-and-go");
}
TEST_ON(groups_to_the_limit, shm)
TEST_ON(groups_to_the_limit, mpi)

/* Over TCP it takes longer to make a group. Gloo's scratch for these spans 32 GiB. */
static void many_groups(platform where) {
    expect_worker_passes(with_ranks(where, where.ranks - 1), "",
                         "live-groups:1024 workers-come-and-go");
}
TEST_ON(many_groups, gloo)
TEST_ON_TWO_HOSTS(many_groups)

Test(many_groups, outnumber_the_communicators) {
    expect_worker_passes(on_mpi, "", "communicators-run-out");
    expect_worker_passes(on_mpi, "COLLSHIM_ALGORITHM=all_reduce=native", "communicators-run-out");
}

Test(many_groups, all_hear_of_a_death) {
    job_result job = run_worker(with_ranks(on_shm_by_hand, 2), "", "death-in-many-groups");
    job_expect_success(&job);
    job_expect_lines(&job, "^every receive has failed", 1);
}

static void crossing_messages(platform where) {
    expect_worker_passes(where, "", "crossing-messages");
}
TEST_ON_ONE_HOST(crossing_messages)

Test(backlogs, shm) {
    expect_worker_passes(on_shm_by_hand, "", "backlogs");
}

static void sums_in_rank_order(platform where) {
    expect_worker_passes(where, "", "sums-in-rank-order");
}
TEST_ON_ONE_HOST(sums_in_rank_order)

static void closed_standard_descriptors(platform where) {
    expect_worker_passes(where, "", "closed-standard-descriptors");
}
TEST_ON_ONE_HOST(closed_standard_descriptors)

Test(local_limits, are_named_on_every_rank) {
    expect_worker_passes(on_shm_by_hand, "", "local-limits");
}

Test(local_limits, file_size_at_the_start) {
    job_result job =
        job_run("(ulimit -f 512; by-hand -n 2 tests/worker/worker group-info:2) 2>&1 | cat");
    job_expect_lines(&job, "collshim: rank 0 goes on without shared memory.*ulimit -f", 1);
    job_expect_lines(&job, "File size limit", 0);
}

Test(slow_link, ends_no_process) {
    platform one_rank_each = {"RATE=100mbit SLOTS=1 two-hosts mpirun", "mpi", 2};
    expect_worker_passes(one_rank_each, "", "slow-link");
}

static void stopped_receiver(platform where) {
    where = with_ranks(where, 2);
    expect_worker_passes(where, "", "sends-outlast-a-stop");
    job_result job = run_worker(where, "", "sends-time-out");
    job_expect_output(&job, "^rank 0 got timeout .*may not have arrived: rank 1 did not answer");
    job = run_worker(where, "", "sends-are-lost:1");
    job_expect_output(&job, "^rank 0 got peer_lost .*may not have arrived: rank 1 was lost");
}
TEST_ON(stopped_receiver, shm_by_hand)
TEST_ON(stopped_receiver, gloo)

Test(suspended_job, goes_on) {
    expect_worker_passes(on_shm_by_hand, "", "whole-job-is-suspended");
}

Test(stopped_rank, is_named_by_groups_that_it_is_not_in) {
    job_result job = run_worker(on_shm_by_hand, "", "stopped-outside-the-group");
    job_expect_lines(&job, "^rank [01] got .*rank 2 did not answer", 2);
}
