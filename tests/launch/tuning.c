/* COLLSHIM_TUNING: its file as people save it, and what a job makes of it. */
#include "lib/coll/tuning_file.h"
#include "tests/launch/needs.h"

#include <stdlib.h>

#define SAMPLE "$srcdir/tests/launch/v1.tuning"
#define FIRST "collshim-tuning = 1\n"
#define TUNED "COLLSHIM_TUNING=$scratch/t "
#define SUMS "tests/launch/sums"

static void write_tuning(const char *lines) {
    char path[4096];
    snprintf(path, sizeof path, "%s/t", job_scratch());
    FILE *file = fopen(path, "w");
    cr_assert(file && fprintf(file, FIRST "%s\nend\n", lines) > 0 && fclose(file) == 0);
}

/* 0 if it is refused. */
static uint64_t meaning_of(const char *text, size_t bytes) {
    cs_tuning *tuning;
    collshim_status status = cs_tuning_parse("it", text, bytes, &tuning);
    cr_assert_eq(status, tuning ? COLLSHIM_OK : COLLSHIM_ERROR_LAUNCH);
    uint64_t meaning = cs_tuning_fingerprint(tuning);
    free(tuning);
    return meaning;
}

Test(tuning, of_version_1_is_read_whole) {
    const char *cases[][2] = {
        {"all_reduce 6K", " two_shot .* copied in$"},
        {"all_reduce 6148", " chain .*; 2 lanes$"},
        {"all_reduce 96K", " chain .*; 2 lanes$"},
        {"all_reduce 100K", " pair_"},
        {"all_reduce 8G", " one_shot .*; 2 lanes$"},
        {"--dtype int32 all_reduce 6K", " pair_"},
        {"--dtype bfloat16 all_reduce 1M", " pair_.* copied in$"},
        {"--dtype int8 broadcast 1M", " relays "},
        {"all_gather_into_tensor 6M", " rank_slots "},
        {"all_gather 4K", " pair_"},
        {"--threads 1 all_reduce 96K", " chain .* copied in$"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("COLLSHIM_TUNING=" SAMPLE " tools/collshim plan %s", cases[i][0]);
        job_expect_success(&job);
        job_expect_output(&job, cases[i][1]);
    }
}

Test(tuning, is_read_as_typed_and_saved) {
    const char *clean = FIRST "ranks = 2\nall_reduce float32 4K-1536K = chain, 2 lanes\nend\n";
    const char *typed[] = {
        "\xef\xbb\xbf" FIRST "ranks = 2\r\nall_reduce float32 4K-1536K = chain, 2 lanes\r\nend\r\n",
        "collshim-tuning=1\rranks=2\rall_reduce float32 4096-1.5M=chain,2lanes\rend",
        "\n# mine\n COLLSHIM-TUNING\t=\t1\n\nAll_Reduce\tFloat32  4 KiB - 1536 kb = 2 Lanes , "
        "CHAIN,\n"
        "Ranks\xc2\xa0=\xc2\xa0"
        "2 # two\nOrder = Rank\n  End  \n\n# after\n"};
    uint64_t meaning = meaning_of(clean, strlen(clean));
    cr_assert(meaning);
    for (size_t i = 0; i < sizeof typed / sizeof *typed; i++) {
        cr_expect_eq(meaning_of(typed[i], strlen(typed[i])), meaning, "%s: %s", typed[i],
                     collshim_last_error());
    }
    const char *other = FIRST "ranks = 2\nall_reduce float32 4K-1536K = chain, 3 lanes\nend\n";
    cr_expect_neq(meaning_of(other, strlen(other)), meaning);
}

Test(tuning, that_is_cut_anywhere_is_refused) {
    const char *text = job_run("cat " SAMPLE).output;
    size_t whole = (size_t)(strstr(text, "\nend") - text) + strlen("\nend");
    cr_assert(meaning_of(text, whole));
    for (size_t bytes = 0; bytes < whole; bytes++) {
        cr_assert_not(meaning_of(text, bytes), "it took %zu bytes", bytes);
        const char *cause = bytes && bytes < strlen(FIRST) - 1 ? "is no tuning file" : "cut short";
        cr_assert(strstr(collshim_last_error(), cause), "%zu: %s", bytes, collshim_last_error());
    }
}

Test(tuning, names_the_line_that_is_wrong) {
    const char *cases[][2] = {
        {"\nrank = 2", "line 3, names \"rank\", which is no collective.*may also set ranks, "},
        {"ranks = two", "line 2, sets ranks to \"two\""},
        {"ranks = 2\nranks = 2", "line 3, sets ranks again"},
        {"order = any", "must be rank or topology"},
        {"all_reduce two_shot", "line 2, is \"all_reduce two_shot\", but must be like"},
        {"all_reduce =", "has nothing after"},
        {"all_reduce float = chain", "\"float\", which is no type"},
        {"all_reduce 4K = chain", "\"4K\", but sizes must be a rising range"},
        {"all_reduce = chain 2 lanes", "\"chain 2 lanes\", but choices need commas"},
        {"all_reduce 4M-4K = chain", "sizes must be a rising range"},
        {"all_reduce = ring", "line 2, names \"ring\", which is no algorithm of all_reduce. On a "},
        {"all_reduce = chain, two_shot", "both chain and two_shot"},
        {"all_reduce = 0 lanes", "\"0 lanes\", but lanes are given once"},
        {"all_reduce = 2 threads", "\"2 threads\", but lanes"},
        {"end\nall_reduce = chain", "line 3, comes after \"end\""},
        {"all_reduce = pair_reduce", "line 2, names pair_reduce, but it needs nodes of two ranks"},
        {"all_reduce = pairwise", "line 2, names pairwise, but it runs between nodes"},
        {"ranks = 8", "another shape of job: it has ranks = 8, and this job has 3\\."},
        {"nodes = 3", "another shape of job: it has nodes = 3, and this job has 1 "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_tuning(cases[i][0]);
        job_result job = job_run(TUNED "tools/collshim plan --ranks 3 barrier");
        job_expect_failure(&job);
        job_expect_output(&job, cases[i][1]);
    }
}

Test(tuning, names_what_is_wrong_with_the_file) {
    const char *cases[][2] = {
        {"true", "cannot be opened: No such file"},
        {"mkdir t", "is a folder"},
        {"mkfifo t", "is no regular file"},
        {"echo 'import torch' >t", "is no tuning file, which starts with"},
        {"echo 'collshim-tuning = v1' >t", "line 1, gives the version as v1, but"},
        {"echo 'collshim-tuning = 2' >t", "is of version 2, and this collshim reads version 1"},
        {"printf '\\377\\376c\\0o\\0' >t", "UTF-16. Save it as UTF-8"},
        {"truncate -s 1G t", "1048576 bytes at most"},
        {"(echo collshim-tuning=1; yes gather=auto | head -n 65; echo end) >t",
         "line 66, is one too many for gather"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("(cd $scratch; rm -rf t; %s); " TUNED SUMS, cases[i][0]);
        job_expect_failure(&job);
        job_expect_output(&job, "^launch: the COLLSHIM_TUNING file \".*/t\"");
        job_expect_output(&job, cases[i][1]);
    }
}

Test(tuning, is_what_a_job_runs_unless_an_algorithm_is_forced) {
    job_result job = job_run("COLLSHIM_TUNING=" SAMPLE " COLLSHIM_THREADS=2 COLLSHIM_LOG=debug "
                             "mpirun -n 2 " SUMS);
    job_expect_success(&job);
    job_expect_lines(&job, "ran all_reduce by chain .*, in 2 lanes$", 2);
    job_expect_lines(&job, "was timed with threads", 0);

    job = job_run("COLLSHIM_TUNING=" SAMPLE " COLLSHIM_THREADS=1 COLLSHIM_LOG=debug "
                  "COLLSHIM_ALGORITHM=all_reduce=one_shot by-hand -n 2 " SUMS);
    job_expect_success(&job);
    job_expect_lines(&job, "ran all_reduce by one_shot .* bytes$", 2);
    job_expect_lines(&job, "was timed with threads = 2, and this job has 1", 1);
}

Test(tuning, that_names_only_the_node_gets_a_network_algorithm_to_suit) {
    const char *cases[][4] = {
        {"all_to_all = pair_slots", "all_to_all 1K", "pair_slots", "pairwise"},
        {"scatter = pair_slots", "scatter 1K", "pair_slots", "pairwise"},
        {"broadcast = relays", "broadcast 8M", "relays", "binary_tree"},
        {"all_reduce = two_shot", "all_reduce 8M", "two_shot", "bruck_all_gather"},
        {"all_reduce = chain", "all_reduce 8M", "chain", "rails"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[100];
        snprintf(text, sizeof text, "ranks = 8\nnodes = 2\n%s", cases[i][0]);
        write_tuning(text);
        job_result job = job_run(TUNED "tools/collshim plan --ranks 8 --nodes 2 %s", cases[i][1]);
        job_expect_success(&job);
        snprintf(text, sizeof text, "^node .* %s ", cases[i][2]);
        job_expect_output(&job, text);
        snprintf(text, sizeof text, "^network .* %s ", cases[i][3]);
        job_expect_output(&job, text);
    }
}

Test(tuning, leaves_a_group_of_another_size_its_default_plans) {
    write_tuning("ranks = 3\nall_reduce = chain");
    job_result job = job_run(TUNED "COLLSHIM_LOG=debug by-hand -n 3 " SUMS);
    job_expect_success(&job);
    job_expect_lines(&job, "ran all_reduce by chain ", 3);
    job_expect_lines(&job, "ran all_reduce by pair_", 2);
}

Test(tuning, changes_the_order_of_a_sum_only_if_it_says_so) {
    const char *alternating = on_two_packages("rank % 2");
    write_tuning("all_reduce = chain");
    job_result job = job_run(TUNED "by-hand -n 3 %s " SUMS, alternating);
    job_expect_lines(&job, "^sums 0 to 0$", 3);
    job = job_run(TUNED "COLLSHIM_THREADS=2 by-hand -n 3 %s " SUMS " '" FIRST
                        "order = topology\nall_reduce = chain, 2 lanes\nend'",
                  alternating);
    job_expect_lines(&job, "^sums 1 to 1$", 3);
    write_tuning("order = topology\nall_reduce = chain");
    job = job_run(TUNED "by-hand -n 3 %s " SUMS, alternating);
    job_expect_lines(&job, "^sums 1 to 1$", 3);
}

Test(tuning, that_some_ranks_lack_or_differ_in_is_an_error_on_all) {
    const char *cases[][2] = {
        {"true", "^launch: on rank 2, the COLLSHIM_TUNING file .*t2\" cannot be opened"},
        {"head -n 2 t >t2", "^launch: on rank 2, the COLLSHIM_TUNING file .* was cut short"},
        {"sed s/chain/two_shot/ t >t2", "^launch: what COLLSHIM_TUNING's file says must be the "
                                        "same on all ranks, .* rank 2 something else"},
        {"sed -i s/3/4/ t t0 t1; cp t t2", "^launch: .* it has ranks = 4, and this job has 3"},
    };
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        write_tuning("ranks = 3\nall_reduce = chain");
        job_result job = job_run_within(
            30,
            "(cd $scratch; rm -f t2; cp t t0; tr a-z A-Z <t >t1; %s); %s -n 3 sh -c '"
            "COLLSHIM_TUNING=$scratch/t${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$RANK}} " SUMS "; true'",
            cases[i / 2][0], i % 2 ? "mpirun" : "by-hand");
        job_expect_lines(&job, cases[i / 2][1], 3);
    }
}

Test(tuning, shows_in_the_capability_table_as_in_the_plan) {
    write_tuning("ranks = 3\nnodes = 3\nbroadcast 1M- = binary_tree");
    job_result job = job_run(TUNED "tools/collshim plan --backend mpi --ranks 3 broadcast 1G");
    job_expect_output(&job, "^network .* binary_tree .* B sent$");

    collshim_capability entry = {.struct_size = sizeof entry};
    char path[4096];
    snprintf(path, sizeof path, "%s/t", job_scratch());
    for (int tuned = 0; tuned < 2; tuned++) {
        setenv("COLLSHIM_TUNING", tuned ? path : "", 1);
        cr_assert_eq(collshim_query_capability(COLLSHIM_BACKEND_MPI, COLLSHIM_OP_BROADCAST,
                                               COLLSHIM_INT8, 0, &entry),
                     COLLSHIM_OK);
        cr_expect_str_eq(entry.detail, tuned ? "MPI_Isend and MPI_Irecv" : "MPI_Bcast");
    }
}

Test(tuning, that_a_group_refuses_leaves_it_usable) {
    const char *cases[][2] = {
        {"all_reduce = ring", "^argument: group_set_tuning: the text, line 2, names \"ring\""},
        {"all_reduce = pair_reduce", "^unsupported: .* it needs nodes of two ranks"},
        {"all_reduce = $((RANK + 1)) lanes", "^argument: .* the ranks passed different tunings"},
        {"all_reduce = $RANK lanes", "^argument: .* (line 2|the ranks passed different tunings)"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        job_result job = job_run("by-hand -n 3 sh -c '" SUMS " \"" FIRST "%s\nend\"'", cases[i][0]);
        job_expect_success(&job);
        job_expect_lines(&job, cases[i][1], 3);
        job_expect_lines(&job, "^sums 0 to 0$", 3);
    }
}
