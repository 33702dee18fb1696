#include "tests/support/job.h"

#include <criterion/criterion.h>

#define MEET "tests/launch/meet"
#define IN_FOLDER "export COLLSHIM_RENDEZVOUS_DIR=\"$scratch/a folder\"; "
#define FOLDER_IS_EMPTY "rmdir \"$COLLSHIM_RENDEZVOUS_DIR\""

/* Gives a script the variables of a job, with an unused port, in which it starts ranks itself. */
#define SCRIPT(size, text) "by-hand -n 1 bash -c 'export WORLD_SIZE=" #size "; " text "'"
#define AWAIT_RANK_0 "until : 2>/dev/null >/dev/tcp/127.0.0.1/$MASTER_PORT; do sleep 0.02; done; "

static const char *const media[] = {"", IN_FOLDER};

static void make_scratch(void) {
    job_scratch();
}

TestSuite(rendezvous, .init = make_scratch);

Test(rendezvous, ranks_meet_again_and_again) {
    for (int i = 0; i < 2; i++) {
        job_result job = job_run("%s by-hand -n 5 " MEET " 10", media[i]);
        job_expect_success(&job);
        job_expect_lines(&job, "^rank [0-4] of 5 met$", 5);
    }
    job_result job = job_run(IN_FOLDER FOLDER_IS_EMPTY);
    job_expect_success(&job);
}

Test(rendezvous, a_late_rank_0_draws_one_warning_and_burns_no_core) {
    for (int i = 0; i < 2; i++) {
        job_result job = job_run(
            "%s " SCRIPT(2,
                         "TIMEFORMAT=\"used %%1U %%1S\"; "
                         "(time RANK=1 COLLSHIM_WARN_AFTER=0.2 " MEET " 1 1) >$scratch/log 2>&1 & "
                         "until grep -qs waiting $scratch/log; do sleep 0.05; done; sleep 1; " MEET
                         " 1 1; wait; cat $scratch/log; rm $scratch/log"),
            media[i]);
        job_expect_lines(&job, "^collshim: .*still waiting .* for rank 0 ", 1);
        job_expect_lines(&job, "of 2 met$", 2);
        job_expect_output(&job, "^used 0.[0-2] 0.[0-2]$");
    }
}

Test(rendezvous, all_who_came_learn_who_is_absent) {
    for (int i = 0; i < 2; i++) {
        /* Rank 0 would wait for half an hour, but answers by rank 2's deadline. */
        job_result job =
            job_run("%s " SCRIPT(6, "COLLSHIM_WARN_AFTER=1ms " MEET " >$scratch/log 2>&1 & "
                                    "until [ -s $scratch/log ]; do sleep 0.02; done; "
                                    "RANK=2 COLLSHIM_TIMEOUT=2 " MEET
                                    "; wait; cat $scratch/log; rm $scratch/log"),
                    media[i]);
        job_expect_lines(&job, "^rank [02] failed: .*timed out .* for ranks 1, 3-5 ", 2);
    }
    job_result job = job_run(IN_FOLDER FOLDER_IS_EMPTY);
    job_expect_success(&job);
}

Test(rendezvous, without_rank_0_the_error_says_where_it_was_sought) {
    job_result job = job_run(SCRIPT(2, "RANK=1 COLLSHIM_TIMEOUT=0.2 " MEET));
    job_expect_output(&job,
                      "timed out .* rank 0 at 127.0.0.1:[0-9]+ \\(tried 127.0.0.1: .*refused");
    job = job_run(IN_FOLDER "RANK=1 WORLD_SIZE=2 COLLSHIM_TIMEOUT=0.2 " MEET "; " FOLDER_IS_EMPTY);
    job_expect_success(&job);
    job_expect_output(&job, "timed out .* rank 0 in .*/a folder\\.");
}

Test(rendezvous, a_rank_of_another_size_is_turned_away_and_the_job_goes_on) {
    for (int i = 0; i < 2; i++) {
        job_result job =
            job_run("%s " SCRIPT(2, MEET " & RANK=1 WORLD_SIZE=3 " MEET "; RANK=1 " MEET "; wait"),
                    media[i]);
        job_expect_lines(&job, "rank 1 of 3: WORLD_SIZE must be the same on all ranks", 1);
        job_expect_lines(&job, "of 2 met$", 2);
    }
}

Test(rendezvous, a_rank_given_twice_is_turned_away_once) {
    job_result job = job_run(
        SCRIPT(3, MEET " & RANK=1 " MEET " & RANK=1 " MEET " & wait -n; RANK=2 " MEET "; wait"));
    job_expect_lines(&job, "another process has that RANK", 1);
    job_expect_lines(&job, "of 3 met$", 3);
}

Test(rendezvous, a_port_in_use_is_named) {
    job_result job = job_run(SCRIPT(2, MEET " & " AWAIT_RANK_0 MEET "; RANK=1 " MEET "; wait"));
    job_expect_lines(&job, "cannot listen at 127.0.0.1:[0-9]+: .*in use.*MASTER_PORT", 1);
    job_expect_lines(&job, "of 2 met$", 2);
}

Test(rendezvous, the_port_of_torchruns_agent_is_left_to_it) {
    job_result job = job_run(SCRIPT(2, "RANK=1 " MEET " & TORCHELASTIC_USE_AGENT_STORE=True "
                                       "MASTER_PORT=$((MASTER_PORT - 1)) " MEET "; wait"));
    job_expect_lines(&job, "of 2 met$", 2);
}

Test(rendezvous, stray_slow_and_oversized_callers_are_ignored) {
    job_result job = job_run(
        SCRIPT(2, MEET
               " & " AWAIT_RANK_0 "port=/dev/tcp/127.0.0.1/$MASTER_PORT; "
               "for i in {1..100}; do exec {idle}<>$port; done; "
               "exec 6<>$port; printf colshim1 >&6; "
               "printf \"GET / HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\nAccept: */*\\r\\n\\r\\n\" "
               ">$port; "
               "head -c 10M /dev/zero >$port; "
               /* Rank 1 of 2, announcing 2^64 - 1 bytes, and then rank 1 that never sends its 8. */
               "start=\"colshim1\\0\\0\\0\\0\\0\\0\\0\\0\\1\\0\\0\\0\\2\\0\\0\\0\"; "
               "printf \"$start\\377\\377\\377\\377\\377\\377\\377\\377patience\" >$port; "
               "exec 7<>$port; printf \"$start\\10\\0\\0\\0\\0\\0\\0\\0patience\" >&7; "
               "RANK=1 " MEET "; wait"));
    job_expect_lines(&job, "of 2 met$", 2);
}

Test(rendezvous, a_rank_that_leaves_between_rounds_is_named) {
    job_result job = job_run("by-hand -n 3 sh -c '" MEET " 1 $((RANK == 1 ? 1 : 2))'");
    job_expect_lines(&job, "^rank [02] failed: rank 1 was lost during start-up", 2);
    job = job_run("by-hand -n 3 sh -c '" MEET " 1 $((RANK == 0 ? 1 : 2))'");
    job_expect_lines(&job, "^rank [12] failed: rank 0 was lost during start-up", 2);
}

Test(rendezvous, the_leftovers_of_a_killed_job_are_ignored_and_removed) {
    job_result job = job_run(
        IN_FOLDER "export WORLD_SIZE=4; box=$COLLSHIM_RENDEZVOUS_DIR/collshim-0; "
                  "RANK=1 " MEET
                  " & until [ -e \"$box-1.request\" ]; do sleep 0.02; done; kill -9 $!; wait; "
                  "head -c 1M /dev/urandom >\"$box-2.request\"; echo cut >\"$box-3.request\"; "
                  "cp \"$box-1.request\" \"$box-2.reply\"; "
                  /* Rank 0 finds the old requests before any new one. */
                  "RANK=0 " MEET " & while [ -e \"$box-3.request\" ]; do sleep 0.02; done; "
                  "for rank in 1 2 3; do RANK=$rank " MEET " & done; wait; " FOLDER_IS_EMPTY);
    job_expect_success(&job);
    job_expect_lines(&job, "of 4 met$", 4);
}

Test(rendezvous, a_slurm_step_meets_on_the_first_host_of_its_list) {
    job_require_root();
    job_result job = job_run(
        "SLURM_JOB_ID=12 SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_NUM_NODES=2 "
        "SLURM_STEP_NODELIST='h[1-2]' two-hosts by-hand -n 4 sh -c 'SLURM_PROCID=$RANK exec env "
        "-u RANK -u WORLD_SIZE -u MASTER_PORT MASTER_ADDR=127.0.0.1 " MEET "'");
    job_expect_success(&job);
    job_expect_lines(&job, "of 4 met$", 4);
}
