/* Containers, odd networks, and processes that have a life of their own. */
#include "tests/launch/needs.h"

#define RANK "tests/launch/rank"

static const char *const launchers[] = {"mpirun", "by-hand"};

static void expect_lines(job_result job, const char *pattern, int count) {
    job_expect_success(&job);
    job_expect_lines(&job, pattern, count);
    job_expect_lines(&job, "^collshim: ", 0);
}

Test(surroundings, a_small_or_read_only_dev_shm_is_not_needed) {
    job_require_root();
    const char *options[] = {"size=64m", "size=1m", "ro"};
    for (int i = 0; i < 3; i++) {
        /* MPICH's own MPI_Init dies with the last two, in any program. */
        for (int j = i == 0 || built_on_open_mpi() ? 0 : 1; j < 2; j++) {
            job_result job = job_run("small-shm %s sh -c '%s -n 2 " RANK " large && "
                                     "test -z \"$(ls -A /dev/shm)\"'",
                                     options[i], launchers[j]);
            expect_lines(job, "is right on shm, with 2 ", 2);
        }
    }
}

Test(surroundings, hosts_with_one_name_share_no_memory) {
    job_require_root();
    /* Only the ranks are renamed: Open MPI 5 cannot start if its daemons have one name. */
    for (int i = 0; i < (library().has_libgloo ? 2 : 1); i++) {
        job_result job = job_run("SLOTS=3,1 two-hosts %s -n 4 unshare --uts sh -c "
                                 "'hostname twin; exec " RANK " sum'",
                                 launchers[i]);
        expect_lines(job, "^rank [0-2] of 4 is right on shm\\+(mpi|gloo), with 3 ", 3);
        expect_lines(job, "^rank 3 of 4 is right on shm\\+(mpi|gloo), with 1 ", 1);
    }
}

Test(surroundings, host_names_that_resolve_to_loopback_do_no_harm) {
    job_require_root();
    require_libgloo();
    const char *ways[] = {"", "COLLSHIM_RENDEZVOUS_DIR=$scratch env -u MASTER_ADDR"};
    for (int i = 0; i < 2; i++) {
        job_result job =
            job_run("LOOPBACK_NAMES=1 two-hosts by-hand -n 4 env %s " RANK " sum", ways[i]);
        expect_lines(job, "is right on shm\\+gloo, with 2 ", 4);
    }
}

Test(surroundings, gloo_socket_ifname_is_honoured) {
    job_require_root();
    require_libgloo();
    expect_lines(job_run("GLOO_SOCKET_IFNAME=' eth0,ib0\r' two-hosts by-hand -n 4 " RANK " sum"),
                 "is right on shm\\+gloo", 4);
    job_result job = job_run("GLOO_SOCKET_IFNAME=lo two-hosts by-hand -n 4 " RANK " sum");
    job_expect_lines(&job, "^failed: .*offers only 127.0.0.1.*GLOO_SOCKET_IFNAME", 4);
    job = job_run(
        "two-hosts by-hand -n 4 sh -c '[ $RANK != 2 ] || export GLOO_SOCKET_IFNAME=ib0; " RANK
        " sum'");
    job_expect_lines(&job, "^failed: .*rank 2, GLOO_SOCKET_IFNAME is \"ib0\".*eth0 10.77.0.2", 4);
}

Test(surroundings, an_interface_that_leads_nowhere_is_reported_with_its_addresses) {
    job_require_root();
    require_libgloo();
    job_result job = job_run(
        "SLOTS=1 COLLSHIM_TIMEOUT=3 GLOO_SOCKET_IFNAME=island two-hosts by-hand -n 2 sh -c '"
        "ip link add island type bridge; ip addr add 10.78.$RANK.1/24 dev island; "
        "ip link set island up; " RANK " sum'");
    job_expect_failure(&job);
    job_expect_output(&job, "rank 1 at 10.78.1.1 cannot connect with rank 0 at 10.78.0.1.*IFNAME");
    job_expect_lines(&job, "^failed: ", 2);
}

Test(surroundings, process_vm_readv_is_not_needed) {
    for (int i = 0; i < 2; i++) {
        expect_lines(job_run("%s -n 2 " RANK " no-ptrace", launchers[i]), "is right on shm", 2);
    }
}

Test(surroundings, a_second_world_may_follow_the_first) {
    expect_lines(job_run("mpirun -n 2 " RANK " twice"), "is right on shm", 4);
    expect_lines(job_run("COLLSHIM_BACKEND=mpi mpirun -n 2 " RANK " twice"), "is right on mpi", 4);
    expect_lines(job_run("by-hand -n 2 " RANK " twice"), "is right on shm", 4);
    if (library().has_libgloo) {
        expect_lines(job_run("COLLSHIM_BACKEND=gloo by-hand -n 2 " RANK " twice"), "right on gloo",
                     4);
    }
}

Test(surroundings, a_single_threaded_mpi_finds_peers_and_carries_data) {
    expect_lines(job_run("mpirun -n 2 " RANK " mpi-single"), "is right on shm", 2);
    expect_lines(job_run("COLLSHIM_BACKEND=mpi mpirun -n 2 " RANK " mpi-single"), "is right on mpi",
                 2);
}

Test(surroundings, a_forked_child_is_refused_and_its_parent_goes_on) {
    expect_lines(job_run(RANK " fork"), "is right on local", 1);
    expect_lines(job_run("mpirun -n 2 " RANK " fork"), "is right on shm", 2);
    expect_lines(job_run("COLLSHIM_BACKEND=mpi mpirun -n 2 " RANK " fork"), "is right on mpi", 2);
    if (library().has_libgloo) {
        expect_lines(job_run("COLLSHIM_BACKEND=gloo by-hand -n 2 " RANK " fork"), "right on gloo",
                     2);
    }
}
