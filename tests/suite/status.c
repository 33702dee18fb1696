/* `collshim status`, on jobs that stand still. Other jobs may be running, so each test's is picked
 * by its process. */
#include "tests/suite/platform.h"

#include <stdio.h>

#define FIND_JOB                                                                                   \
    "job=$(ss -xlp | grep \"pid=$PPID,\" | grep -o \"status-[0-9a-f]*\" | cut -d- -f2); "
#define STATUS "tools/collshim status $job"

static job_result watch(platform where, const char *scenario, const char *command) {
    char setting[1000];
    job_require_program("ss");
    snprintf(setting, sizeof setting, "WHILE_STALLED='" FIND_JOB "%s'", command);
    return expect_worker_passes(with_ranks(where, 4), setting, scenario);
}

static void status_names_a_rank_that_sleeps(platform where) {
    job_result job = watch(where, "one-sleeps", STATUS);
    job_expect_lines(&job, "^job [0-9a-f]{16}, with [24] of 4 ranks here, on .*worker one-sleeps$",
                     1);
    job_expect_output(&job,
                      "^  ranks 0, 2: [0-9.]+ s in collective #1, barrier\\(\\), of the group "
                      "of ranks 0-3, waiting for ranks 1, 3$");
    job_expect_output(&job,
                      "^  rank 1: [0-9.]+ s in recv.*from rank 3, tag 7.*waiting for rank 3$");
    job_expect_output(&job,
                      "^  rank 3: [0-9.]+ s outside collshim, since .*barrier.*of the world$");
    job_expect_output(&job, "^  Held up by rank 3, process [0-9]+ on [^ ]+: outside collshim\\.$");
    job_expect_lines(&job, "Held up|Deadlock", 1);
}
TEST_ON(status_names_a_rank_that_sleeps, shm)
TEST_ON_TWO_HOSTS(status_names_a_rank_that_sleeps)

Test(status, names_a_stopped_rank) {
    job_result job = watch(on_shm_by_hand, "one-is-stopped:1", STATUS);
    job_expect_output(&job,
                      "^  Held up by rank 1, process [0-9]+ on this node: stopped by a signal");
    job_expect_lines(&job, "Held up|Deadlock", 1);
}

Test(status, names_a_stopped_rank_of_another_host) {
    job_result job = watch(on_shm_and_gloo, "one-is-stopped:3", STATUS);
    job_expect_output(&job, "^  Held up by rank 3: did not answer");
    job_expect_lines(&job, "Held up|Deadlock", 1);
}

Test(status, names_the_ranks_of_a_deadlock) {
    job_result job =
        watch(on_shm_by_hand, "groups-wait-for-each-other", STATUS "; " STATUS " --json | jq -c .");
    job_expect_output(&job, "^  rank 0: .*of the group of ranks 0-1, waiting for rank 1$");
    job_expect_output(&job, "^  ranks 2-3: .*of the world, waiting for ranks 0-1$");
    job_expect_output(&job, "^  Deadlock: ranks 0-1 wait for each other\\.$");
    job_expect_lines(&job, "Held up", 0);
    job_expect_output(&job, "\"culprits\":\\[\\],\"deadlocked\":\\[0,1\\].*\"rank\":1,\"state\":"
                            "\"waiting\".*\"waiting_for\":\\[0\\]");
}

Test(status, sees_no_deadlock_in_a_receive_from_any_rank) {
    job_result job = watch(on_shm_by_hand, "manager-waits", STATUS);
    job_expect_output(&job, "^  rank 1: .*from any rank.*waiting for ranks 0, 2-3$");
    job_expect_output(&job, "^  Held up by rank 3, ");
    job_expect_lines(&job, "Held up|Deadlock", 1);
}

Test(status, does_not_disturb_a_healthy_job) {
    job_result job =
        watch(on_shm_by_hand, "keeps-working", "for i in 1 2 3 4 5 6; do " STATUS " & done; wait");
    job_expect_lines(&job, "^job .* of 4 ranks here", 6);
    job_expect_lines(&job, "Deadlock|failed", 0);
}

/* The second command leaves out the first's own check of the owner. */
Test(status, tells_other_users_nothing) {
    job_require_root();
    job_result job =
        watch(on_shm_by_hand, "one-sleeps",
              "ask=\"import socket, sys; s = socket.socket(socket.AF_UNIX); "
              "s.connect(chr(0) + sys.argv[1]); print(len(s.recv(15)), sys.argv[2])\"; "
              "python3 -c \"$ask\" collshim-status-$job-0 bytes-for-the-owner; "
              "export SHOWN=$PWD PATH=$PATH:/usr/bin; as-user " STATUS "; "
              "as-user /usr/bin/python3 -c \"$ask\" collshim-status-$job-0 bytes-for-another");
    job_expect_output(&job, "^15 bytes-for-the-owner");
    job_expect_output(&job, "you have no job");
    job_expect_output(&job, "^0 bytes-for-another");
}

Test(status, refuses_what_it_does_not_know) {
    job_result job = job_run("tools/collshim status --jsno; echo status $?; "
                             "tools/collshim status nonsense; echo status $?");
    job_expect_output(&job, "--jsno");
    job_expect_output(&job, "^status 2");
    job_expect_output(&job, "no job \"nonsense\"");
    job_expect_output(&job, "^status 1");
}
