/* traces-v1 is a job in format version 1, which must stay readable. Rank 1's clock is 5 s ahead. */
#include "tests/support/job.h"

#include <criterion/criterion.h>

#define TRACE "tools/collshim trace \"$scratch\""
#define RECORD(rank) "\"$scratch\"/collshim-00c0ffee12345678-rank" #rank ".trace"

static void copy_the_records(void) {
    job_result job = job_run("install -m 644 \"$srcdir\"/tests/launch/traces-v1/* \"$scratch\"");
    job_expect_success(&job);
}

TestSuite(trace, .init = copy_the_records);

Test(trace, shows_where_the_ranks_part_and_who_was_slowest) {
    job_result job = job_run(TRACE);
    job_expect_success(&job);
    cr_expect_str_eq(
        job.output,
        "Group 00c0ffee12345678: 3 ranks on shm+mpi\n"
        "  The ranks part at collective #3:\n"
        "    rank 0 called all_gather_into_tensor(int64, 2)\n"
        "    ranks 1-2 called all_reduce(float32, 6145, sum)\n"
        "  Slowest: rank 2 on h1 came last to 1 of 2 collectives, by 0.25 s in all and by 0.25 s "
        "to #2.\n"
        "  Unfinished on rank 2: recv(int64, 1, source 0, tag 7): pending\n"
        "  Error on ranks 0-2: collective #3 differs between ranks: rank 0 called "
        "all_gather_into_tensor(int64, 2), ranks 1-2 called all_reduce(float32, 6145, sum). Every "
        "rank must make the same calls in the same order.\n");
}

Test(trace, names_ranks_that_fell_behind_or_left_no_record) {
    job_result job = job_run("sed -i '/^call\t3/d' " RECORD(0) "; rm " RECORD(1) "; " TRACE);
    job_expect_success(&job);
    job_expect_output(&job, "No record from rank 1\\.");
    job_expect_output(&job, "part at collective #3");
    job_expect_output(&job, "^    rank 0 had not called it$");
}

Test(trace, calls_that_have_left_a_ring_are_no_difference) {
    job_result job = job_run("sed -i '/^call\t3/d; /^error/d' \"$scratch\"/*; "
                             "sed -i '/^call\t1/d' " RECORD(1) "; " TRACE);
    job_expect_output(&job, "agree up to the last collective, #2, ");
}

Test(trace, ranks_are_listed_compactly_and_groups_apart) {
    job_result job = job_run(
        "awk 'BEGIN { for (r = 0; r < 512; r++) { f = ENVIRON[\"scratch\"] \"/\" r \".trace\"; "
        "printf \"collshim-trace\\t1\\ngroup\\tff\\t%%d\\t512\\t%%d\\tmpi\\th\\n\", r, r > f; "
        "printf \"call\\t9\\t1\\t0\\tpending\\t%%d\\tbarrier()\\n\", (r == 0) > f; "
        "if (r %% 2) print \"error\\ttimed out\" > f; print \"end\" > f; close(f) } }'; " TRACE);
    job_expect_success(&job);
    job_expect_lines(&job, "^Group ", 2);
    job_expect_output(&job, "^    ranks 1-511 called barrier");
    job_expect_output(&job, "^  Error on ranks 1, 3, [0-9, ]+, \\.\\.\\.: timed out$");
}

Test(trace, files_that_went_through_an_editor_read_the_same) {
    job_result before = job_run(TRACE);
    job_result after =
        job_run("sed -i 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/; 3s/^/\\n/' \"$scratch\"/*; "
                "truncate -s -2 " RECORD(2) "; touch \"$scratch/notes.txt\"; " TRACE);
    job_expect_success(&after);
    cr_expect_str_eq(after.output, before.output);
}

Test(trace, a_bad_file_is_named_and_the_rest_are_read) {
    const char *cases[][2] = {{"truncate -s 0", "is empty"},
                              {"truncate -s 9", "is cut off"},
                              {"truncate -s 100", "is cut off at line 3"},
                              {"truncate -s -4", "is cut off"},
                              {"truncate -s 17M", "is over 16 MiB"},
                              {"cp /bin/true", "is not a collshim flight record"},
                              {"sed -i '1s/1/2/'", "has format version 2.*newer"},
                              {"sed -i '4s/\t2\t/\t7\t/'", "is damaged at line 4"},
                              {"sed -i '2s/\t3\t/\t1\t/'", "is damaged at line 2"},
                              {"sed -i '2s/\t3\t/\t4\t/'", "another size"},
                              {"sed -i '2s/\t1\t3/\t0\t3/'", "second record of the same rank"},
                              {"sed -i '$p'", "goes on after its end"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        copy_the_records();
        job_result job = job_run("%s " RECORD(1) "; " TRACE, cases[i][0]);
        cr_expect_eq(job.status, 1, "%s", job.command);
        job_expect_lines(&job, "^collshim: .*-rank1.trace ", 1);
        job_expect_output(&job, cases[i][1]);
        job_expect_output(&job, "^    rank 2 called all_reduce");
    }
}

Test(trace, a_folder_without_records_is_an_error) {
    job_result job = job_run("rm \"$scratch\"/*; " TRACE);
    job_expect_failure(&job);
    job_expect_output(&job, "holds no .trace files.*COLLSHIM_TRACE_DIR");
    job = job_run(TRACE "/missing");
    job_expect_failure(&job);
    job_expect_output(&job, "cannot read the folder .*/missing");
}

Test(trace, the_timeline_is_json_whatever_the_text) {
    job_require_program("jq");
    job_result job = job_run("sed -i '3s/broadcast.*/a\"b\\\\c\\x1b\\xff\\xc3\\xa9/' " RECORD(
        0) "; " TRACE
           " --timeline \"$scratch/t.json\" && iconv -f utf-8 -t utf-8 \"$scratch/t.json\" | "
           "jq -r '.traceEvents[] | \"\\(.ph) \\(.pid) \\(.ts) \\(.dur) \\(.name) "
           "\\(.args.name)\"'");
    job_expect_success(&job);
    job_expect_lines(&job, "^X ", 9);
    job_expect_output(&job, "^X 1 0(.000)? 11000(.000)? a\"b\\\\c\\?\xef\xbf\xbd\xc3\xa9 ");
    job_expect_output(&job, "^X 3 270000(.000)? 1000(.000)? all_to_all_single");
    job_expect_output(&job, "^M 2 .* process_name rank 1 on h2$");
    job_expect_output(&job, "^b 3 15000(.000)? null recv");
    job_expect_output(&job, "^e 3 5302000(.000)? null recv");
}

Test(trace, reads_what_a_failing_job_writes) {
    job_result job =
        job_run("rm \"$scratch\"/*; COLLSHIM_TRACE_DIR=$scratch by-hand -n 3 sh -c "
                "'tests/launch/rank $([ $RANK = 0 ] && echo large || echo sum)'; " TRACE);
    job_expect_success(&job);
    job_expect_output(&job, "^Group [0-9a-f]{16}: 3 ranks on shm$");
    job_expect_output(&job, "^  The ranks part at collective #1:$");
    job_expect_output(&job, "^    rank 0 called all_reduce\\(uint32, 33554432, sum\\)$");
    job_expect_output(&job, "^    ranks 1-2 called all_reduce\\(uint32, 100000, sum\\)$");
}

/* The bound is on processor time in the program, of which comparing all pairs takes 15 s and more.
 */
Test(trace, many_files_take_no_comparing_of_all_pairs) {
    job_result job = job_run(
        "rm \"$scratch\"/*; awk 'BEGIN { for (r = 0; r < 40000; r++) { "
        "f = ENVIRON[\"scratch\"] \"/\" r \".trace\"; "
        "printf \"collshim-trace\\t1\\ngroup\\tff\\t%%d\\t40000\\t%%d\\tmpi\\th\\n\", r, r > f; "
        "printf \"call\\t9\\t1\\t0\\tpending\\t%%d\\tbarrier()\\n\", r %% 20000 > f; "
        "printf \"error\\tcause %%d\\nend\\n\", r > f; close(f) } }'; "
        "(ulimit -t 5; " TRACE
        " >\"$scratch/out\") && grep -c 'called barrier' \"$scratch/out\" && "
        "grep -c 'Error on' \"$scratch/out\" && grep 19999 \"$scratch/out\"");
    job_expect_success(&job);
    cr_expect_str_eq(job.output, "20000\n40000\n"
                                 "    ranks 19999, 39999 called barrier()\n"
                                 "  Error on rank 19999: cause 19999\n");
}

Test(trace, no_text_is_cut_inside_a_character) {
    job_result job =
        job_run("long=$(printf '\xe2\x82\xac%%.0s' $(seq 3000)); "
                "sed -i \"2s/h1$/x$long/; s/^error.*/error\t$long/\" " RECORD(
                    0) "; " TRACE " --timeline \"$scratch/t.json\" | grep -c \"rank 0: $long$\"; "
                       "grep -c \"on x$long.}\" \"$scratch/t.json\"");
    cr_expect_str_eq(job.output, "1\n1\n");
    job = job_run(TRACE " -\xc3\xa9");
    job_expect_output(&job, "does not take \"-\xc3\xa9\"");
}
