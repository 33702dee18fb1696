#include "tests/support/job.h"

#include <criterion/criterion.h>

#define MEET "tests/launch/meet"
#define IN_FOLDER "export COLLSHIM_RENDEZVOUS_DIR=\"$scratch/a folder\"; "
#define FOLDER_IS_EMPTY "rmdir \"$COLLSHIM_RENDEZVOUS_DIR\""

/* Gives a script the variables of a job, with an unused port, in which it starts ranks itself. */
#define SCRIPT(size, text) "by-hand -n 1 bash -c 'export WORLD_SIZE=" #size "; " text "'"
#define AWAIT_RANK_0 "until : 2>/dev/null >/dev/tcp/127.0.0.1/$MASTER_PORT; do sleep 0.02; done; "

static const char *const media[] = {"", IN_FOLDER};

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

Test(rendezvous, two_claims_to_one_rank_fail_the_start) {
    for (int i = 0; i < 2; i++) {
        job_result job =
            job_run("%s " SCRIPT(3, MEET " & RANK=1 " MEET " & RANK=1 " MEET "; wait"), media[i]);
        job_expect_lines(&job, "^rank [01] failed: two processes came as rank 1 of 3", 3);
    }
    job_result job = job_run(IN_FOLDER SCRIPT(2, MEET " & " MEET "; wait") "; " FOLDER_IS_EMPTY);
    job_expect_success(&job);
    job_expect_lines(&job, "^rank 0 failed: two processes came as rank 0 of 2", 2);
}

/* Each makes a rank differ from one that has SLURM_JOB_ID=1. */
static const char *const strangers[] = {"env SLURM_JOB_ID=2", "env TORCHELASTIC_RUN_ID=b",
                                        "env COLLSHIM_JOB_ID=b", "unshare --user --map-user=4321"};

Test(rendezvous, a_stranger_is_turned_away_and_the_job_goes_on) {
    job_require_root();
    for (size_t i = 0; i < sizeof strangers / sizeof *strangers; i++) {
        job_result job = job_run(
            "SLURM_JOB_ID=1 " SCRIPT(2, MEET " & RANK=1 %s " MEET "; RANK=1 " MEET "; wait"),
            strangers[i]);
        job_expect_lines(&job, "^rank 1 failed: .*another job.*set COLLSHIM_JOB_ID", 1);
        job_expect_lines(&job, "of 2 met$", 2);
        job = job_run(IN_FOLDER "SLURM_JOB_ID=1 " SCRIPT(
                          2, MEET " & until ls \"$COLLSHIM_RENDEZVOUS_DIR\"/*.claim; do sleep "
                                  "0.02; done; RANK=1 COLLSHIM_TIMEOUT=0.5 %s " MEET
                                  "; RANK=1 " MEET "; wait"),
                      strangers[i]);
        job_expect_lines(&job, "^rank 1 failed: .*another job.*set COLLSHIM_JOB_ID", 1);
        job_expect_lines(&job, "of 2 met$", 2);
    }
}

Test(rendezvous, a_name_joins_ranks_that_differ) {
    for (int i = 0; i < 2; i++) {
        job_result job = job_run("%s COLLSHIM_JOB_ID=ours by-hand -n 2 sh -c 'SLURM_JOB_ID=$RANK "
                                 "TORCHELASTIC_RUN_ID=$RANK examples/all_reduce'",
                                 media[i]);
        job_expect_success(&job);
    }
    job_result job = job_run(SCRIPT(2, "SLURM_JOB_ID=1 " MEET " & RANK=1 " MEET "; wait"));
    job_expect_lines(&job, "of 2 met$", 2);
}

Test(rendezvous, time_in_which_a_rank_was_suspended_does_not_count) {
    for (int i = 0; i < 2; i++) {
        job_result job = job_run("%s " SCRIPT(2, "COLLSHIM_TIMEOUT=2 COLLSHIM_WARN_AFTER=1ms " MEET
                                                 " >$scratch/log 2>&1 & "
                                                 "until [ -s $scratch/log ]; do sleep 0.02; done; "
                                                 "kill -STOP $!; sleep 2.5; kill -CONT $!; "
                                                 "RANK=1 COLLSHIM_TIMEOUT=5 " MEET
                                                 "; wait; cat $scratch/log; rm $scratch/log"),
                                 media[i]);
        job_expect_lines(&job, "of 2 met$", 2);
    }
}

/* Rank 1 is stopped or killed in the middle of an endless run of rounds. */
Test(rendezvous, a_rank_that_is_stopped_or_killed_is_named_on_all_others) {
    for (int i = 0; i < 4; i++) {
        job_result job = job_run(
            "%s COLLSHIM_TIMEOUT=2 " SCRIPT(3, MEET " 1 99999999 & live=$!; RANK=2 " MEET
                                                    " 1 99999999 & live+=\" $!\"; RANK=1 " MEET
                                                    " 1 99999999 & sleep 0.5; kill -%s $!; "
                                                    "wait $live; kill -KILL $!; wait"),
            media[i % 2], i < 2 ? "STOP" : "KILL");
        job_expect_lines(&job, "^rank [02] failed: (rank 1 was lost|.*waiting for rank 1 )", 2);
    }
}

Test(rendezvous, a_limit_on_file_sizes_is_named) {
    job_result job =
        job_run(IN_FOLDER "by-hand -n 2 sh -c '[ $RANK = 0 ] || ulimit -f 64; " MEET "'");
    job_expect_output(&job, "^rank 1 failed: .*ulimit -f");
    job_expect_output(&job, "^rank 0 failed: rank 1 was lost");
}

Test(rendezvous, rank_0_may_name_a_wildcard_address) {
    job_require_root();
    job_result job =
        job_run("unshare --net sh -ec 'ip link set lo up; for place in 0.0.0.0,127.0.0.1 "
                "::,::1; do export place; by-hand -n 2 sh -c \"$0\"; done' "
                "'MASTER_ADDR=$(echo $place | cut -d, -f$((RANK + 1))) " MEET "'");
    job_expect_lines(&job, "of 2 met$", 4);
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
    job_result job = job_run(SCRIPT(
        2,
        MEET " & " AWAIT_RANK_0 "port=/dev/tcp/127.0.0.1/$MASTER_PORT; "
             "for i in {1..100}; do exec {idle}<>$port; done; "
             "exec 6<>$port; printf colshim2 >&6; "
             "printf \"GET / HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\nAccept: */*\\r\\n\\r\\n\" "
             ">$port; "
             "head -c 10M /dev/zero >$port; "
             /* A stranger as rank 1 of 2, announcing 2^64 - 1 bytes, and then 8 that never come. */
             "start=\"colshim2\\1\\0\\0\\0\\2\\0\\0\\0\"; "
             "job=\"\\0\\0\\0\\0\\0\\0\\0\\0%%24s\"; "
             "printf \"$start\\377\\377\\377\\377\\377\\377\\377\\377patience$job\" >$port; "
             "exec 7<>$port; printf \"$start\\10\\0\\0\\0\\0\\0\\0\\0patience$job\" >&7; "
             "RANK=1 " MEET "; wait"));
    job_expect_lines(&job, "of 2 met$", 2);
}

Test(rendezvous, a_rank_that_leaves_between_rounds_is_named) {
    for (int i = 0; i < 2; i++) {
        job_result job =
            job_run("%s by-hand -n 3 sh -c '" MEET " 1 $((RANK == 1 ? 1 : 2))'", media[i]);
        job_expect_lines(&job, "^rank [02] failed: rank 1 was lost during start-up", 2);
        job = job_run("%s by-hand -n 3 sh -c '" MEET " 1 $((RANK == 0 ? 1 : 2))'", media[i]);
        job_expect_lines(&job, "^rank [12] failed: rank 0 was lost during start-up", 2);
    }
}

Test(rendezvous, the_leftovers_of_a_killed_job_are_ignored_and_removed) {
    job_result job =
        job_run(IN_FOLDER
                "export WORLD_SIZE=4; "
                "RANK=1 " MEET
                " & until box=$(ls \"$COLLSHIM_RENDEZVOUS_DIR\"/*-1.request); do sleep 0.02; done; "
                "box=${box%%-1.request}; kill -9 $!; wait; "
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
