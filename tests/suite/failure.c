/* No silent hang and no silent wrong answer, in real jobs. */
#include "tests/suite/platform.h"

#include <stdio.h>
#include <string.h>

static bool under_mpirun(platform where) {
    return strstr(where.launcher, "mpirun");
}

/* Each of these fails a subgroup, so the job still ends cleanly. */
static void mismatches(platform where) {
    expect_worker_passes(
        where, "", "different-calls different-lists different-buffer-sizes different-messages");
}
TEST_EVERYWHERE(mismatches)

static void unwatched_failure(platform where) {
    job_result job = expect_worker_passes(with_ranks(where, 2), "", "failure-of-a-dropped-request");
    job_expect_lines(&job, "^collshim: .*nothing waited for has failed.*differs", 2);
}
TEST_ON_ONE_HOST(unwatched_failure)

static void absent_ranks(platform where) {
    expect_worker_passes(
        where, "",
        "timeouts waits-that-run-out monitored-barrier absent-from-subgroup no-early-timeout "
        "long-timeouts ranks-have-left peer-leaves-callbacks aborts abort-while-busy "
        "abort-at-once");
}
TEST_EVERYWHERE(absent_ranks)

static void waits_that_end_early(platform where) {
    expect_worker_passes(with_ranks(where, 2), "", "rank-is-closing interruptions");
}
TEST_ON_ONE_HOST(waits_that_end_early)

Test(failure_of_a_new_group, lets_slower_members_finish_making_it) {
    expect_worker_passes(with_ranks(on_shm, 3), "", "slow-member stuck-member");
}

/* After a world has failed, MPI is not finalized, and mpirun may count that as an error. */
static job_result expect_passes_then_ends(platform where, const char *settings,
                                          const char *scenarios) {
    job_result job = run_worker(where, settings, scenarios);
    job_expect_lines(&job, "FAILED", 0);
    cr_expect_eq(job.leftovers, 0);
    expect_passed(&job, where, scenarios);
    return job;
}

static void other_worlds(platform where) {
    expect_passes_then_ends(with_ranks(where, 2), "", "two-worlds absent-from-start");
}
TEST_ON_ONE_HOST(other_worlds)

static void too_late_for_subgroup(platform where) {
    expect_worker_passes(with_ranks(where, 2), "", "too-late-for-subgroup");
}
TEST_ON(too_late_for_subgroup, shm)
TEST_ON(too_late_for_subgroup, mpi)

static void destroyed_under_a_waiter(platform where) {
    expect_passes_then_ends(with_ranks(where, 2), "", "destroy-under-a-waiter");
}
TEST_ON_ONE_HOST(destroyed_under_a_waiter)

static void late_rank(platform where) {
    job_result job = expect_worker_passes(where, "COLLSHIM_WARN_AFTER=1", "late:2800");
    /* A loaded machine may draw another warning, for a slow start. */
    job_expect_lines(&job, "^collshim: collective .*still waiting.*rank 1 did not reach", 1);
}
TEST_EVERYWHERE(late_rank)

/* ---- Processes that end ---------------------------------------------------------------------- */

static job_result expect_job_fails(platform where, const char *scenario) {
    job_result job = run_worker(where, "", scenario);
    job_expect_failure(&job);
    job_expect_lines(&job, "FAILED", 0);
    cr_expect_lt(job.seconds, 30, "%s took %.0f s to end", job.command, job.seconds);
    return job;
}

/* mpirun may end the other ranks before they can speak, but then it names the rank itself.
 * Between hosts, Open MPI 5 may first abort the job by itself, for the closed socket. */
static void expect_rank_1_named(const job_result *job, platform where) {
    if (under_mpirun(where)) {
        job_expect_output(job, "got .*rank 1[^0-9]|process rank 1 |Process name: .*,1\\]|"
                               "BAD TERMINATION|error occurred in Socket closed|rank 1 exits with");
    } else {
        job_expect_lines(job, "^rank [023] got (peer_lost|aborted) .*rank 1[^0-9]",
                         where.ranks - 1);
    }
}

static void lost_rank(platform where) {
    job_result job = expect_job_fails(where, "killed");
    expect_rank_1_named(&job, where);

    job = expect_job_fails(where, "fails");
    expect_rank_1_named(&job, where);
    job_expect_lines(&job, "rank 1's own last words", 1);

    job = expect_job_fails(where, "finishes-early");
    job_expect_output(&job, "^rank [023] got peer_lost .*rank 1 has left");
}
TEST_EVERYWHERE(lost_rank)
TEST_ON(lost_rank, shm_by_hand)

static void killed_during_other_waits(platform where) {
    for (int how = 1; how <= 3; how++) {
        char scenario[20];
        snprintf(scenario, sizeof scenario, "killed:%d", how);
        job_result job = expect_job_fails(where, scenario);
        expect_rank_1_named(&job, where);
    }
}
TEST_ON(killed_during_other_waits, shm_by_hand)
TEST_ON(killed_during_other_waits, gloo)

Test(lost_rank, after_its_goodbye) {
    job_result job =
        run_worker(with_ranks(on_shm_by_hand, 2), "COLLSHIM_CHUNK=64", "killed-while-leaving");
    job_expect_output(&job, "^rank 0 got peer_lost .*rank 1");
}

Test(stopped_rank, while_making_a_group_on_mpi) {
    job_result job = expect_job_fails(with_ranks(on_mpi, 2), "stopped-while-grouping");
    job_expect_output(&job, "timed out");
    job_expect_lines(&job, "Segmentation|signal 11", 0);
}

static void stopped_rank(platform where) {
    job_result job = expect_job_fails(where, "stopped");
    job_expect_output(&job, "^rank 0 got timeout .*rank 1 did not answer");
}
TEST_EVERYWHERE(stopped_rank)

static void exit_while_waiting(platform where) {
    job_result job = expect_job_fails(where, "exits-while-waiting");
    expect_rank_1_named(&job, where);
}
TEST_ON_ONE_HOST(exit_while_waiting)

static job_result expect_clean_exit(platform where, const char *scenario) {
    job_result job = run_worker(where, "", scenario);
    job_expect_success(&job);
    job_expect_lines(&job, "is done$", where.ranks);
    return job;
}

static void clean_exit(platform where) {
    job_result job = expect_clean_exit(where, "exits-without-destroying");
    job_expect_lines(&job, "collshim: ", 0);
    expect_clean_exit(where, "exits-while-listening");
}
TEST_EVERYWHERE(clean_exit)

static void caught_mismatch(platform where) {
    expect_clean_exit(where, "recovers-from-mismatch");
}
TEST_ON(caught_mismatch, shm)
TEST_ON(caught_mismatch, mpi)

Test(caught_abort, spares_a_rank_that_was_seen_afterwards) {
    expect_clean_exit(on_shm, "goes-on-after-abort:1");
    expect_clean_exit(on_shm, "goes-on-after-abort:2");
}

Test(caught_abort, does_not_wait_for_a_rank_that_may_be_hung) {
    job_result job = run_worker(on_shm, "", "goes-on-after-abort:0");
    job_expect_output(&job, "^collshim: .*exits without waiting for the others");
    job_expect_lines(&job, "^rank 0 is done", 0);
}

/* The signal comes at a random point of a call, so one try may miss a lock. */
static void exit_from_a_signal_handler(platform where) {
    where = with_ranks(where, 2);
    for (int i = 0; i < 4; i++) {
        job_result job = expect_job_fails(where, i ? "exits-on-signal:1" : "exits-on-signal:0");
        expect_rank_1_named(&job, where);
    }
}
TEST_ON(exit_from_a_signal_handler, shm_by_hand)
TEST_ON(exit_from_a_signal_handler, mpi)
TEST_ON(exit_from_a_signal_handler, gloo)

Test(exit_from_a_signal_handler, while_queueing) {
    job_result job = job_run("for i in $(seq 60); do timeout -s KILL 20 tests/worker/worker "
                             "exits-on-signal-while-queueing || exit; done");
    job_expect_success(&job);
}

static void stack_of_a_send_whose_group_is_destroyed(platform where) {
    expect_worker_passes(with_ranks(where, 2), "", "destroy-under-a-send");
}
TEST_ON(stack_of_a_send_whose_group_is_destroyed, shm_by_hand)

Test(stack_of_a_receive_whose_peer_dies, is_left_alone) {
    job_result job = run_worker(on_shm_by_hand, "", "peer-dies-under-a-receive");
    job_expect_success(&job);
    job_expect_lines(&job, "^the stack was left alone", 1);
}

Test(injected_faults, one_of_each_kind) {
    job_require_root();
    job_require_program("nft");
    job_result job = job_run("\"$srcdir/tests/inject-faults\" -j 3 15");
    job_expect_success(&job);
    job_expect_lines(&job, "^ok ", 15);
}

/* ---- Flight records -------------------------------------------------------------------------- */

static void flight_records(platform where) {
    where = with_ranks(where, 2);
    expect_passes_then_ends(where, "COLLSHIM_TRACE_DIR=\"$scratch/new folder\"",
                            "dense:100 late-mismatch");
    job_result files = job_run("ls -A \"$scratch/new folder\"");
    job_expect_lines(&files, ".", 2); /* none from the world that did not fail */
    job_expect_lines(&files, "^collshim-[0-9a-f]{16}-rank[01]\\.trace$", 2);

    job_result records = job_run("cat \"$scratch/new folder\"/*");
    job_expect_lines(&records, "^collshim-trace\t1$", 2);
    job_expect_lines(&records, "^call\t", 2 * 256);
    job_expect_lines(&records, "^call\t(46|300)\t[0-9]+\t[0-9]+\tok\t[0-9a-f]{16}\tbarrier", 4);
    job_expect_lines(&records, "^call\t301\t.*\tall_reduce\\(float32, 100, sum\\)$", 1);
    job_expect_lines(&records, "^call\t301\t.*\tall_reduce\\(float32, 200, sum\\)$", 1);
    job_expect_lines(&records, "^message\t", 4);
    job_expect_lines(&records, "^error\t.*#301 differs", 2);
    job_expect_lines(&records, "^end$", 2);
}
TEST_ON_ONE_HOST(flight_records)

/* ---- Sharing the process --------------------------------------------------------------------- */

static void good_guest(platform where) {
    expect_worker_passes(where, "", "forks signals worlds-leave-nothing");
}
TEST_ON_ONE_HOST(good_guest)

static void signals_are_left_to_the_program(platform where) {
    expect_worker_passes(where, "", "takes-no-signals");
}
TEST_ON(signals_are_left_to_the_program, shm_by_hand)
TEST_ON(signals_are_left_to_the_program, gloo)

static void idle_rank(platform where) {
    expect_worker_passes(where, "", "idle:5000");
}
TEST_ON_ONE_HOST(idle_rank)

Test(mismatches, the_example_names_both_calls_on_each_rank) {
    job_result job = job_run("mpirun -n 2 examples/mismatch");
    job_expect_success(&job);
    job_expect_lines(&job,
                     "^rank [01]: collective #1 differs between ranks: rank 0 called "
                     "reduce\\(int64, 1, .*rank 1 called all_reduce\\(float32, 1000, sum\\)",
                     2);
}
