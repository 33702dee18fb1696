#include "lib/launch/host_list.h"
#include "tests/launch/variables.h"
#include "tests/support/job.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cs_settings settings_of(const char *assignments) {
    cs_settings settings;
    cr_assert_eq(read_settings(assignments, (collshim_config){0}, &settings), COLLSHIM_OK, "%s",
                 collshim_last_error());
    return settings;
}

Test(settings, unset_and_empty_give_the_defaults) {
    const char *environments[] = {"",
                                  "COLLSHIM_BACKEND=;COLLSHIM_TIMEOUT= \r;COLLSHIM_TRACE_DIR= "};
    for (int i = 0; i < 2; i++) {
        cs_settings settings = settings_of(environments[i]);
        cr_expect_eq(settings.backend, COLLSHIM_BACKEND_AUTO);
        cr_expect_eq(settings.timeout, 1800);
        cr_expect_eq(settings.warn_after, 60);
        cr_expect_eq(settings.log, CS_LOG_WARN);
        cr_expect_eq(settings.chunk, 0);
        cr_expect_str_eq(settings.kernels, "auto");
        cr_expect_str_empty(settings.trace_dir);
    }
}

Test(settings, case_spaces_and_a_carriage_return_do_not_matter) {
    cs_settings settings = settings_of("COLLSHIM_BACKEND= GLoo\r;COLLSHIM_LOG=\tDebug ;"
                                       "COLLSHIM_KERNELS=AVX2;COLLSHIM_TRACE_DIR= My Traces\r;"
                                       "COLLSHIM_NODE=Left\n");
    cr_expect_eq(settings.backend, COLLSHIM_BACKEND_GLOO);
    cr_expect_eq(settings.log, CS_LOG_DEBUG);
    cr_expect_str_eq(settings.kernels, "avx2");
    cr_expect_str_eq(settings.trace_dir, "My Traces");
    cr_expect_str_eq(settings.node, "Left");
}

Test(settings, every_backend_is_read_by_its_name) {
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        char assignment[64];
        snprintf(assignment, sizeof assignment, "COLLSHIM_BACKEND=%s",
                 collshim_backend_name(backend));
        cs_settings settings = settings_of(assignment);
        cr_expect_eq((int)(settings.avoid_mpi ? COLLSHIM_BACKEND_SHM_GLOO : settings.backend),
                     backend);
    }
}

Test(settings, times_and_sizes_take_units) {
    const struct {
        const char *text;
        double seconds;
    } times[] = {{"90", 90},          {"90s", 90},  {"5m", 300},
                 {"1.5 MIN", 90},     {".5", 0.5},  {"250ms", 0.25},
                 {"2 hours\r", 7200}, {"0090", 90}, {"99999999999h", 1e9}};
    for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
        char assignment[64];
        snprintf(assignment, sizeof assignment, "COLLSHIM_TIMEOUT=%s", times[i].text);
        cr_expect_eq(settings_of(assignment).timeout, times[i].seconds, "%s", assignment);
    }
    cr_expect_eq(settings_of("COLLSHIM_CHUNK=64").chunk, 64);
    cr_expect_eq(settings_of("COLLSHIM_CHUNK=128k").chunk, 131072);
    cr_expect_eq(settings_of("COLLSHIM_CHUNK=1.5 MiB").chunk, 1572864);
}

Test(settings, a_bad_value_is_named_with_the_choices) {
    const char *cases[][2] = {
        {"COLLSHIM_BACKEND=nccl", "BACKEND is \"nccl\", but must be auto|mpi|shm|gloo|local|mock"},
        {"COLLSHIM_BACKEND=mp", "auto|mpi"},
        {"COLLSHIM_BACKEND=mpi|shm", "auto|mpi"},
        {"COLLSHIM_LOG=2", "error|warn|info|debug"},
        {"COLLSHIM_KERNELS=sse", "auto|avx512|avx2|portable"},
        {"COLLSHIM_TIMEOUT=0", "above zero"},
        {"COLLSHIM_TIMEOUT=-5", "90s, 5m"},
        {"COLLSHIM_TIMEOUT=1,5", "90s, 5m"},
        {"COLLSHIM_TIMEOUT=1:30", "90s, 5m"},
        {"COLLSHIM_TIMEOUT=1h30m", "90s, 5m"},
        {"COLLSHIM_WARN_AFTER=nan", "COLLSHIM_WARN_AFTER"},
        {"COLLSHIM_WARN_AFTER=.s", "COLLSHIM_WARN_AFTER"},
        {"COLLSHIM_CHUNK=63", "64 bytes"},
        {"COLLSHIM_CHUNK=64.5", "64 bytes"},
        {"COLLSHIM_CHUNK=2G", "under 2G"},
        {"COLLSHIM_NODE=0123456789012345678901234567890123456789012345678901234567890123", "63"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cs_settings settings;
        cr_expect_eq(read_settings(cases[i][0], (collshim_config){0}, &settings),
                     COLLSHIM_ERROR_LAUNCH, "%s", cases[i][0]);
        expect_error(cases[i][1]);
    }
}

Test(settings, the_config_wins_and_is_checked) {
    cs_settings settings;
    collshim_config config = {
        .backend = COLLSHIM_BACKEND_MOCK, .timeout = INFINITY, .trace_dir = "mine"};
    cr_assert_eq(read_settings("COLLSHIM_BACKEND=mpi;COLLSHIM_TIMEOUT=1;COLLSHIM_WARN_AFTER=2;"
                               "COLLSHIM_TRACE_DIR=theirs",
                               config, &settings),
                 COLLSHIM_OK);
    cr_expect_eq(settings.backend, COLLSHIM_BACKEND_MOCK);
    cr_expect_eq(settings.timeout, 1e9);
    cr_expect_eq(settings.warn_after, 2);
    cr_expect_str_eq(settings.trace_dir, "mine");

    const collshim_config bad[] = {{.backend = 7}, {.timeout = -1}, {.warn_after = NAN}};
    for (int i = 0; i < 3; i++) {
        cr_expect_eq(read_settings("", bad[i], &settings), COLLSHIM_ERROR_ARGUMENT);
    }
}

Test(settings, an_unknown_name_draws_one_warning) {
    job_result job = job_run("COLLSHIM_TIMOUT=5 COLLSHIM_RUN=1 tests/launch/rank twice");
    job_expect_success(&job);
    job_expect_lines(&job, "^collshim: ", 1);
    job_expect_output(&job, "COLLSHIM_TIMOUT is not a setting.*COLLSHIM_TIMEOUT");
}

Test(settings, ranks_that_disagree_are_refused) {
    const char *differences[] = {"COLLSHIM_BACKEND=shm", "COLLSHIM_BACKEND=shm+gloo",
                                 "COLLSHIM_CHUNK=256"};
    for (int i = 0; i < 3; i++) {
        job_result job = job_run(
            "by-hand -n 2 sh -c '[ $RANK = 0 ] || export %s; examples/all_reduce'", differences[i]);
        char name[32] = "";
        sscanf(differences[i], "%31[^=]", name);
        job_expect_failure(&job);
        job_expect_lines(&job, name, 2);
    }
}

Test(settings, the_hosts_of_a_slurm_list) {
    const char *cases[][2] = {{"login", "login"},
                              {"a-1,b-2", "a-1,b-2"},
                              {"n[08-10,12],gpu1", "n08,n09,n10,n12,gpu1"},
                              {"n[3,1-2]", "n3,n1,n2"},
                              {"rack[1-2]-n[004].ib", "rack1-n004.ib,rack2-n004.ib"},
                              {"", NULL},
                              {",a", NULL},
                              {"n[", NULL},
                              {"n[]", NULL},
                              {"n[1-2", NULL},
                              {"n[2-1]", NULL},
                              {"n[a]", NULL},
                              {"n]", NULL},
                              {"n[0-999999999]", NULL}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *hosts = cs_host_list_expand(cs_value_of(cases[i][0]));
        cr_expect(cases[i][1] ? hosts && strcmp(hosts, cases[i][1]) == 0 : !hosts, "%s",
                  cases[i][0]);
        free(hosts);
    }
}
