/* `collshim info`, the command line around it, and the pages that repeat them. */
#include "tests/launch/needs.h"

#include <stdio.h>

Test(info, the_json_has_every_entry_as_the_library_answers_it) {
    job_require_program("jq");
    job_result job =
        job_run("tools/collshim info --json | jq -r '.capabilities[] | "
                "\"\\(.backend) \\(.operation) \\(.dtype) \\(.redop) \\(.support) \\(.detail)\"'");
    const char *supports[] = {"unsupported", "fallback", "native"};
    const char *next = job.output;
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        for (int op = 0; collshim_operation_name(op); op++) {
            bool reduces = collshim_operation_reduces(op);
            for (int dtype = 0; collshim_dtype_name(dtype); dtype++) {
                for (int redop = 0; redop == 0 || (reduces && collshim_redop_name(redop));
                     redop++) {
                    collshim_capability answer = {.struct_size = sizeof answer};
                    cr_assert_eq(collshim_query_capability(backend, op, dtype, redop, &answer),
                                 COLLSHIM_OK);
                    char line[256];
                    int length = snprintf(line, sizeof line, "%s %s %s %s %s %s\n",
                                          collshim_backend_name(backend),
                                          collshim_operation_name(op), collshim_dtype_name(dtype),
                                          reduces ? collshim_redop_name(redop) : "null",
                                          supports[answer.support], answer.detail);
                    cr_assert(strncmp(next, line, (size_t)length) == 0, "no line %s", line);
                    next += length;
                }
            }
        }
    }
    cr_expect_str_empty(next);
}

Test(info, a_settings_value_stays_text) {
    job_require_program("jq");
    job_result job =
        job_run("COLLSHIM_TRACE_DIR=$'a\"b\\\\\\tc' tools/collshim info --json | jq -r "
                "'.settings[] | select(.name == \"COLLSHIM_TRACE_DIR\").value'");
    cr_expect_str_eq(job.output, "a\"b\\\tc\n");
}

Test(info, the_table_shows_what_a_fallback_is_built_from) {
    job_result job = job_run("tools/collshim info | sed -n '/^Backend mpi/,/^$/p'");
    job_expect_output(&job, "^  all_gather_into_tensor +fallback +.*MPI_Allgather");
}

Test(info, needs_no_job) {
    job_result job = job_run("RANK=5 COLLSHIM_BACKEND=mpi tools/collshim info");
    job_expect_success(&job);
    job_expect_output(&job, "default auto; set to \"mpi\"$");
}

Test(info, the_capabilities_page_is_current) {
    job_result job = job_run("\"$srcdir/tools/capabilities-page\" tools/collshim | "
                             "diff \"$srcdir/docs/capabilities.md\" -");
    job_expect_success(&job);
}

Test(info, the_manual_has_every_setting) {
    collshim_setting_info setting = {.struct_size = sizeof setting};
    for (int i = 0; collshim_query_setting(i, &setting) == COLLSHIM_OK; i++) {
        job_result job = job_run("cd \"$srcdir\" && grep -qw %s docs/launching.md && "
                                 "grep -qw %s tools/collshim.1",
                                 setting.name, setting.name);
        job_expect_success(&job);
    }
}

Test(command_line, help_and_version) {
    job_result job = job_run("tools/collshim --help && tools/collshim trace --help");
    job_expect_success(&job);
    job_expect_lines(&job, "^  (info|doctor|trace|run) ", 4);
    job_expect_output(&job, "^usage: collshim trace \\[--timeline FILE\\] FOLDER$");

    char version[64];
    snprintf(version, sizeof version, "collshim %s\n", library().version);
    cr_expect_str_eq(job_run("tools/collshim --version").output, version);
}

Test(command_line, misuse_is_named) {
    const char *cases[][2] = {{"", "^usage: "},
                              {"inf", "\"inf\" is not a command"},
                              {"info --xml", "info does not take \"--xml\""},
                              {"doctor now", "doctor does not take \"now\""},
                              {"trace", "needs the folder"},
                              {"trace a b", "does not take \"b\""},
                              {"trace -xy a", "does not take \"-xy\""},
                              {"trace --json a", "does not take \"--json\""},
                              {"trace a --timeline", "needs the name of a file"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("tools/collshim %s", cases[i][0]);
        cr_expect_eq(job.status, 2, "%s", job.command);
        job_expect_output(&job, cases[i][1]);
    }
}

Test(command_line, output_that_is_lost_is_an_error) {
    job_result job = job_run("tools/collshim info >/dev/full");
    job_expect_failure(&job);
    job_expect_output(&job, "cannot write the output");
}
