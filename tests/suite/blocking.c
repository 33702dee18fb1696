/* The threads that wait for Gloo, and for any other transport that cannot be polled. */
#include "tests/suite/platform.h"

Test(wait_threads, on_gloo_are_seven_whatever_is_in_flight) {
    expect_worker_passes(with_ranks(on_gloo, 10), "", "all-at-once:7");
    expect_worker_passes(on_gloo, "", "stuck-groups:7");
}

static void simulate(int ranks, const char *scenarios) {
    job_result job =
        job_run("COLLSHIM_TIMEOUT=60 COLLSHIM_BACKEND=gloo tests/simulator/simulator -b -n %d %s",
                ranks, scenarios);
    job_expect_success(&job);
    expect_passed(&job, (platform){.backend = "gloo", .ranks = ranks}, scenarios);
}

/* A rank has five threads, and may add some if a loaded machine stalls its peers. */
Test(wait_threads, that_cannot_resume_are_added_only_for_stuck_transfers) {
    simulate(12, "all-at-once:120");
    simulate(3, "stuck-groups");
}

Test(wait_threads, hear_all_peers_when_any_source_is_refused) {
    simulate(4, "refused-any-source");
}
