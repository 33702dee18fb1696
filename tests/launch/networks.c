/* Choosing an address, and connecting Gloo or failing to. */
#include "tests/launch/needs.h"

#include <signal.h>
#include <stdio.h>

#define SUM "tests/launch/rank sum"
#define ON_GLOO "COLLSHIM_BACKEND=gloo "
/* The job's ranks are tests/launch/stumble, and rank 1 gets these arguments. */
#define STUMBLE(arguments)                                                                         \
    "sh -c 'exec tests/launch/stumble $([ $RANK = 1 ] && echo " arguments ")'"

TestSuite(networks, .init = require_libgloo);

/* `setup` is a shell command that each host runs first. Returns the job, with its debugging log. */
static job_result run_on_odd_networks(const char *settings, const char *setup) {
    job_require_root();
    return job_run("COLLSHIM_LOG=debug COLLSHIM_TIMEOUT=6 %s odd-networks sh -ec '%s; exec " SUM
                   "'",
                   settings, setup);
}

static void expect_address(const char *settings, const char *setup, const char *of_rank_1) {
    job_result job = run_on_odd_networks(settings, setup);
    job_expect_success(&job);
    job_expect_lines(&job, "is right on gloo", 2);
    char pattern[100];
    snprintf(pattern, sizeof pattern, "rank 1 takes the address %s(,|$)", of_rank_1);
    job_expect_output(&job, pattern);
}

Test(networks, ranks_agree_on_a_network) {
    const char *cases[][2] = {{"MASTER0=0.0.0.0 DOCKER=1", "10.77.0.2"},
                              {"MASTER0=:: NET=v6 MEET=v6", "fd77::2"},
                              {"NET=dual NAMES=mixed MEET=v6", "fd77::2"},
                              {"NET=dual NAMES=mixed MEET=folder", "10.77.0.2"},
                              {"DOCKER=1 NAMES=loopback MEET=folder", "10.77.0.2"},
                              {"DOCKER=1 NAMES=loopback MEET=folder NET=v6", "fd77::2"},
                              {"SECOND=1 IFNAME=eth1 NET=v6 MEET=name", "10.78.0.2"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_address(cases[i][0], ":", cases[i][1]);
    }
}

Test(networks, an_interface_that_one_rank_names_leads_the_rest) {
    expect_address("SECOND=1", "[ $RANK = 1 ] || export GLOO_SOCKET_IFNAME=eth1", "10.78.0.2");
}

Test(networks, a_network_that_does_not_work_is_passed_over) {
    const char *settings = "SECOND=1 NAMES=loopback MEET=folder";
    expect_address(settings, "ip addr flush eth0; ip addr add 10.9.0.1/24 dev eth0", "10.78.0.2");
    job_require_program("nft");
    expect_address(settings,
                   "nft \"add table ip t; add chain ip t c { type filter hook input priority 0; }; "
                   "add rule ip t c iifname eth0 drop\"",
                   "10.78.0.2");
}

Test(networks, a_failure_says_what_was_tried) {
    job_result job = run_on_odd_networks("DOCKER=1 NAMES=loopback MEET=folder",
                                         "[ $RANK = 0 ] || ip addr flush eth0");
    job_expect_failure(&job);
    job_expect_lines(&job,
                     "^failed: rank 1 has no route to 10.77.0.1; ranks 0 and 1 are on two hosts "
                     "that both have 172.17.0.1\\..*GLOO_SOCKET_IFNAME",
                     2);
}

Test(networks, a_rank_that_dies_while_gloo_connects_is_named) {
    job_result job =
        job_run(ON_GLOO "COLLSHIM_TIMEOUT=3 by-hand -n 4 " STUMBLE("signal %d"), SIGKILL);
    job_expect_lines(&job, "^rank [023] got peer_lost: .*rank 1 was lost", 3);
    job_expect_lines(&job, "IFNAME", 0);
    cr_expect_lt(job.seconds, 3 + 10);
}

Test(networks, a_rank_that_is_stopped_while_gloo_connects_is_named) {
    job_result job = job_run(ON_GLOO "COLLSHIM_TIMEOUT=3 by-hand -n 4 sh -c '[ $RANK != 1 ] || "
                                     "exec timeout --foreground -s KILL 4.5 tests/launch/stumble "
                                     "signal %d; exec tests/launch/stumble'",
                             SIGSTOP);
    job_expect_lines(&job, "^rank [023] got (timeout|peer_lost): .*rank 1 ", 3);
    job_expect_lines(&job, "IFNAME", 0);
}

/* The message is larger than the hosts' socket buffers, and takes 1.6 s. */
Test(networks, a_rank_that_dies_within_a_message_is_named) {
    job_require_root();
    job_result job = job_run("COLLSHIM_TIMEOUT=25 RATE=2mbit SLOTS=1 two-hosts by-hand -n 2 sh -c '"
                             "echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_wmem; "
                             "exec tests/launch/stumble die-after $((RANK * 300))'");
    job_expect_output(&job, "^rank 0 got peer_lost: .*rank 1");
    cr_expect_lt(job.seconds, 20);
}

/* Gloo has one thread, and the library six that wait and one that serves. */
Test(networks, the_limit_on_threads_is_named) {
    job_require_root();
    for (int most = 1; most <= 10; most += 3) {
        job_result job = job_run(
            ON_GLOO
            "COLLSHIM_JOB_ID=two-users COLLSHIM_TIMEOUT=30 by-hand -n 3 " STUMBLE("threads %d"),
            most);
        job_expect_lines(&job,
                         most < 9 ? "^rank . got system: on rank 1, .*thread.*`ulimit -u`"
                                  : "^rank . got ok",
                         3);
    }
}

Test(networks, the_limit_on_files_is_named) {
    int named = 0;
    job_result job = {.status = 1};
    for (int most = 6; most < 64 && job.status != 0; most++) {
        job = job_run(ON_GLOO "COLLSHIM_TIMEOUT=30 by-hand -n 4 " STUMBLE("files %d"), most);
        job_expect_lines(&job, "^rank 1 got (ok|system: .*`ulimit -n`)", 1);
        named += job_count_lines(&job, "on rank 1, connecting takes .*`ulimit -n`") == 4;
    }
    job_expect_success(&job);
    cr_expect_gt(named, 0);
}
