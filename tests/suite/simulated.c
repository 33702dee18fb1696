/* Ranks as threads of one process, on the test backend. */
#include "tests/suite/platform.h"

#include <stdio.h>

/* Failures are tested in subgroups, so that one process can go through all of these. */
#define EVERYTHING                                                                                 \
    "pairwise known-results bad-arguments nested-groups overlapping-groups two-worlds messages "   \
    "send-then-leave requests threads random different-calls different-lists different-messages "  \
    "monitored-barrier ranks-have-left aborts abort-while-regrouping:10 abort-in-a-ring:20 "       \
    "abort-at-once cause-passes-on"

static const char flat[] = "COLLSHIM_BACKEND=gloo";

Test(backend_contract, with_test) {
    simulate(flat, 3, "", "gloo", "table " EVERYTHING);
}

Test(backend_contract, with_wait_and_interrupt) {
    simulate(flat, 3, "-b", "gloo", EVERYTHING);
}

Test(backend_contract, with_the_fewest_tags) {
    simulate(flat, 2, "", "gloo", "tags-come-round");
}

Test(simulated, uneven_nodes_round_robin) {
    simulate("", 8, "-p 3 -r", "shm\\+gloo", "group-info:3 " EVERYTHING);
}

Test(simulated, nodes_of_one_rank_and_of_more_than_eight) {
    simulate("", 5, "-p 2", "shm\\+gloo", "group-info:3 known-results different-calls");
    simulate("", 12, "-p 10", "shm\\+gloo", "group-info:2 known-results");
}

Test(simulated, 64_ranks) {
    const char *scenarios = "costs random:30 different-calls:1";
    simulate(flat, 64, "", "gloo", scenarios);
    simulate("", 64, "-p 8", "shm\\+gloo", scenarios);
}

Test(simulated, more_answers_than_a_message_holds) {
    simulate("", 12, "", "shm", "absent-in-many-ways");
}

Test(simulated, two_sockets) {
    const char *topology = "HWLOC_SYNTHETIC='package:2 numa:1 l3:1(size=8MiB) l2:4(size=512KiB) "
                           "core:1 pu:1'";
    simulate(topology, 8, "", "shm", "group-info:1 pairwise shared-buffers known-results");
}

Test(large_messages, between_nodes) {
    simulate(flat, 2, "", "gloo",
             "pieces-need-no-allocation pieces-move-without-a-lock failure-passes-pieces "
             "abort-among-pieces");
    simulate(flat, 2, "-b", "gloo",
             "pieces-move-without-a-lock failure-passes-pieces abort-among-pieces");
}

Test(large_messages, on_a_node) {
    simulate("", 2, "", "shm",
             "pieces-need-no-allocation pieces-move-without-a-lock abort-among-pieces");
    simulate("", 128, "", "shm", "pieces-stay-large");
    simulate("", 12, "", "shm", "messages crossing-messages stopped-peers-keep-the-cells");
}

Test(simulated, records_of_an_unused_group_take_no_pages) {
    simulate("", 2, "", "shm", "records-wait-for-use");
}

Test(backend_contract, with_sends_that_fail) {
    simulate(flat, 2, "", "gloo", "refused-sends");
    simulate(flat, 2, "", "gloo", "dropped-send");
}

Test(simulated, small_blocking_calls_take_no_allocation_or_lock) {
    simulate("", 2, "", "shm", "small-calls-need-nothing");
    simulate("", 5, "", "shm", "small-calls-need-nothing");
    simulate("", 12, "", "shm", "small-calls-need-nothing");
}

Test(overlapping_outputs, are_told_exactly_from_those_that_interleave) {
    simulate("", 1, "", "local", "repeats-are-found");
    job_result job = simulate("", 2, "", "shm", "slices-are-judged-by-strides");
    job_expect_lines(&job, "collshim: ", 0);
}

Test(simulated, calls_cost_what_their_plans_say) {
    const char *settings = "COLLSHIM_MPI=none";
    simulate(settings, 2, "-b", "shm", "plan-costs");
    simulate(settings, 5, "-b", "shm", "plan-costs");
    simulate(settings, 12, "-b", "shm", "plan-costs");
    simulate(settings, 6, "-b -p 2", "shm\\+gloo", "plan-costs");
    simulate(flat, 2, "-b", "gloo", "plan-costs");
    simulate(flat, 7, "-b", "gloo", "plan-costs");
}

Test(eager_groups, let_senders_go_ahead_and_find_every_mismatch) {
    const char *scenarios =
        "senders-go-ahead eager-calls eager-mismatches eager-mismatch-at-the-end "
        "eager-mismatch-found-by-a-peer";
    simulate("", 2, "", "shm", scenarios);
    simulate("COLLSHIM_CHUNK=256", 10, "", "shm", scenarios);
    simulate("", 4, "-p 2", "shm\\+gloo", "eager-calls eager-mismatches");
    expect_worker_passes(on_shm, "", scenarios);
    simulate("", 2, "", "shm", "eager-call-too-many");
}

Test(outside_calls, are_compared_without_a_wait) {
    const char *scenarios = "outside-calls outside-mismatches signatures";
    simulate("", 2, "", "shm", scenarios);
    simulate("", 10, "", "shm", scenarios);
    simulate("", 5, "-p 2", "shm\\+gloo", scenarios);
    simulate("", 3, "", "shm", "outside-mismatch-at-the-end");
    simulate("", 3, "-p 2", "shm\\+gloo", "outside-mismatch-at-the-end");
}

Test(simulated, failed_allocations) {
    simulate("", 2, "", "shm", "scarce-memory:13");
    simulate("COLLSHIM_THREADS=2 COLLSHIM_CHUNK=1024", 2, "", "shm", "scarce-memory:17");
    simulate("", 3, "-p 2", "shm\\+gloo", "scarce-memory:13");
    simulate(flat, 2, "-b", "gloo", "scarce-memory:13");
}
