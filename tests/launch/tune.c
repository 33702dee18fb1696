/* `collshim tune`. What wins depends on the machine, so these look at what ran and what was kept.
 */
#include "tests/launch/needs.h"

#define TUNE "tools/collshim tune "

Test(tune, shows_progress_and_writes_a_file_that_a_job_takes) {
    job_result job =
        job_run("export COLLSHIM_THREADS=1 COLLSHIM_TUNING=$scratch/t; mpirun -n 2 " TUNE
                "-o $scratch/t --up-to 128 && cat $scratch/t && ls $scratch && "
                "mpirun -n 2 tests/launch/sums");
    job_expect_success(&job);
    job_expect_lines(&job, "^\\[ *[0-9]+/11\\] [a-z_]+ +[a-z0-9]* +[.+]{2} ", 11);
    job_expect_lines(&job, "^(collshim-tuning = 1|ranks = 2|nodes = 1|order = rank|end)$", 5);
    job_expect_lines(&job, "^t(\\..*)?$", 1);
    job_expect_lines(&job, "^sums ", 2);
    job_expect_lines(&job, "^collshim: ", 0);
}

#define RIGGED "by-hand -n 2 tests/launch/rigged_tune -o $scratch/t --only gather --up-to 1K"

Test(tune, writes_the_winners_with_their_sizes_and_gains) {
    job_result job = job_run(RIGGED " && cat $scratch/t && for size in 64 128 256 512 1K 2K; do "
                                    "COLLSHIM_TUNING=$scratch/t tools/collshim plan gather $size; "
                                    "done | grep -o '[a-z]*_slots\\|pair_copy' | xargs");
    job_expect_success(&job);
    job_expect_output(&job, "^\\[ 1/1\\] gather +\\.\\+\\+\\.\\+ up to 2.00 times as fast$");
    job_expect_lines(&job, "^gather ", 2);
    job_expect_lines(&job, "^gather +(96-384|768-1536) += rank_slots +# 2.00 times as fast$", 2);
    job_expect_output(&job, "^pair_copy rank_slots rank_slots pair_copy rank_slots pair_copy$");
}

Test(tune, writes_nothing_if_a_result_is_wrong) {
    const char *cases[][2] = {{"all", "auto"}, {"one", "rank_slots"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job =
            job_run("echo old >$scratch/t; RIG=%s " RIGGED " || cat $scratch/*", cases[i][0]);
        char message[128];
        snprintf(message, sizeof message,
                 "gather of 64 bytes of float32, with the plan \"%s\", gave a wrong result",
                 cases[i][1]);
        job_expect_lines(&job, message, 1);
        job_expect_lines(&job, "^old$", 1);
    }
}

/* The debug log has a line for each call, so only the distinct ones are kept. */
static job_result plans_tried(const char *launch, const char *options) {
    job_result job = job_run("COLLSHIM_LOG=debug %s " TUNE "-o $scratch/t %s >$scratch/log 2>&1 && "
                             "grep -o 'the [a-z]* ran .*' $scratch/log | "
                             "sed 's/ in pieces of [0-9]* bytes//' | sort -u",
                             launch, options);
    job_expect_success(&job);
    return job;
}

static void expect_tried(const job_result *job, const char *level, const char *but) {
    collshim_algorithm_info algorithm = {.struct_size = sizeof algorithm};
    int expected = 0;
    for (int i = 0; !collshim_query_algorithm(COLLSHIM_OP_REDUCE, i, &algorithm) && algorithm.name;
         i++) {
        if (!strcmp(algorithm.level, level) && !strstr(but, algorithm.name)) {
            char line[128];
            snprintf(line, sizeof line, "^the %s ran reduce by %s$", level, algorithm.name);
            job_expect_output(job, line);
            expected++;
        }
    }
    cr_expect_geq(expected, 3);
}

Test(tune, tries_every_algorithm_of_a_node_and_lanes) {
    job_result job =
        plans_tried("COLLSHIM_THREADS=2 COLLSHIM_ALGORITHM=reduce=one_shot by-hand -n 2",
                    "--only reduce --up-to 16K");
    expect_tried(&job, "node", "");
    job_expect_output(&job, ", in 2 lanes$");
}

Test(tune, tries_every_algorithm_between_nodes_of_different_sizes) {
    job_result job =
        plans_tried("mpirun -n 3 sh -c 'COLLSHIM_NODE=$((${OMPI_COMM_WORLD_RANK:-$PMI_RANK} / 2)) "
                    "exec \"$@\"' -",
                    "--only reduce --up-to 64");
    expect_tried(&job, "network", "native");
    expect_tried(&job, "node", "");
}

Test(tune, refuses_a_path_before_it_times_anything) {
    const char *cases[][2] = {{"$scratch/none/t", "cannot write \".*\": No such file"},
                              {"$scratch", "which is a folder"},
                              {"$scratch/pipe", "which is no regular file"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job =
            job_run("[ -p $scratch/pipe ] || mkfifo $scratch/pipe; by-hand -n 2 " TUNE "-o %s",
                    cases[i][0]);
        job_expect_failure(&job);
        job_expect_lines(&job, cases[i][1], 1);
        job_expect_lines(&job, "Timing", 0);
    }
}

Test(tune, keeps_the_old_file_if_it_fails) {
    job_result job = job_run("echo old >$scratch/t; by-hand -n 2 sh -c '[ $RANK = 0 ] || "
                             "stop=\"timeout -s KILL 1\"; $stop " TUNE "-o $scratch/t'; "
                             "echo status $?; tail -v $scratch/*");
    job_expect_lines(&job, "^status [1-9]", 1);
    job_expect_lines(&job, "^==> ", 1);
    job_expect_lines(&job, "^old$", 1);
}

Test(tune, keeps_the_old_file_on_a_full_disk) {
    job_require_root();
    job_result job = job_run("small-shm size=4k sh -c 'echo old >/dev/shm/t; by-hand -n 2 " TUNE
                             "-o /dev/shm/t || tail -v /dev/shm/*'");
    job_expect_lines(&job, "cannot write \"/dev/shm/t\": No space left", 1);
    job_expect_lines(&job, "^(Timing .*|==> .*|old)$", 2);
}

Test(tune, replaces_the_file_behind_a_link_and_keeps_its_mode) {
    job_result job =
        job_run("(cd $scratch; echo old >t; chmod 640 t; ln -s t link); by-hand -n 2 " TUNE
                "-o $scratch/link --only gather --up-to 64 --order Topology && "
                "stat -c '%%F %%a' $scratch/* && cat $scratch/t");
    job_expect_success(&job);
    job_expect_lines(&job, "^(symbolic link .*|regular file 640|order = topology)$", 3);
}

Test(tune, names_what_is_wrong) {
    const struct {
        const char *arguments;
        int status;
        const char *message;
    } cases[] = {
        {"", 2, "needs a file to write"},
        {"-o", 2, "-o needs a value"},
        {"-o t more", 2, "does not take \"more\""},
        {"-o t --up-to 2G", 2, "must be from 64 to 1G"},
        {"-o t --only allreduce", 2, "is no collective"},
        {"-o t --order any", 2, "The choices are rank, topology"},
        {"-o t", 1, "has no peer, .* `mpirun -n 8 collshim tune"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run(TUNE "%s", cases[i].arguments);
        cr_expect_eq(job.status, cases[i].status, "%s gave %d", job.command, job.status);
        job_expect_output(&job, cases[i].message);
    }
}
