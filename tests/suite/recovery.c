/* Shrinking a group that has failed. */
#include "tests/suite/platform.h"

#include "config.h"

#define NOBODY_DIES                                                                                \
    "shrink-after-mismatch shrink-after-timeout shrink-after-others-left "                         \
    "shrink-with-calls-pending shrink-with-bad-arguments shrink-after-numbering-restarts salvage"

/* docs/testing.md has the command for all pairs on 4 and 5 ranks. */
Test(consensus, holds_with_a_fault_at_each_step) {
    simulate("", 1, "", "local",
             "shrink-faults:2 shrink-faults:3 shrink-faults:4,30 shrink-faults:5,200");
}

static void shrink(platform where) {
    expect_worker_passes(where, "", NOBODY_DIES);
}
TEST_ON_ONE_HOST(shrink)
TEST_ON(shrink, shm_and_mpi)

static void shrink_keeps_other_groups(platform where) {
    expect_worker_passes(where, "", "messages-after-a-slow-shrink");
}
TEST_ON(shrink_keeps_other_groups, mpi)

Test(shrink, simulated) {
    simulate("", 2, "", "shm", "shrink-without-late-rank shrink-with-rank-ahead");
    simulate("", 7, "-p 3 -r -b", "shm\\+gloo", NOBODY_DIES " shrink-without-late-rank");
    simulate("", 64, "", "shm", "shrink-after-mismatch");
}

static void require_hosts_on_gloo(void) {
#ifndef HAVE_LIBGLOO
    cr_skip_test("this build has no libgloo");
#endif
    job_require_root();
    job_require_program("nft");
}

Test(survivors, of_each_kind_of_fault) {
    require_hosts_on_gloo();
    job_result job = job_run("seq 0 10 | xargs -P 3 -n 1 \"$srcdir/tests/survive-faults\" 1");
    job_expect_success(&job);
    job_expect_lines(&job, "^ok ", 11);
}

Test(survivors, on_one_side_of_a_cut_unless_a_minority_is_allowed) {
    require_hosts_on_gloo();
    expect_worker_passes(on_shm_and_gloo, "", "halves");
}

Test(survivors, may_be_one_of_three_on_a_node) {
    job_result job = run_worker(on_shm_by_hand, "", "survive:1,1,5");
    job_expect_lines(&job, "survived, and has leaked nothing", 1);
    job_expect_lines(&job, "FAILED", 0);
}

Test(survivors, trust_a_death_after_a_shrink_of_another_group) {
    job_result job = run_worker(on_shm_by_hand, "", "last-after-another-shrink");
    job_expect_output(&job, "^rank 2 passed");
}

Test(survivors, salvage_past_a_stopped_rank) {
    expect_worker_passes(on_gloo, "", "salvage-past-a-stopped-rank");
}

Test(survivors, hear_ranks_that_a_stopped_one_has_tied_up) {
    expect_worker_passes(on_gloo_across_hosts, "", "shrink-past-stopped-offers");
}

Test(survivors, tell_a_rank_that_was_still_making_the_group) {
    simulate("", 3, "", "shm", "shrink-while-one-forms");
}
