/* Keeps the program's own MPI traffic moving while it waits in the library. A peer may need that
 * before it can come, and MPI moves nothing between its calls. */
#include "base/backoff.h"
#include "lib/mpi/funnel.h"
#include "lib/mpi/internal.h"

/* Shorter waits are for a peer that is on its way, and are not slowed down. */
static const double PROBE_AFTER = 50e-6;

/* A probe that takes this long may have moved something, so there may be more. Or MPI has yielded
 * the core, so the probes must end before they make the waiter late. */
static const double BUSY_PROBE = 10e-6;
enum { MOST_PROBES = 64 };

/* A probe that finds nothing makes MPI look at all its transfers. */
static void probe(double seconds) {
    static int tag = INT16_MAX;
    /* With fault tolerance on, a probe reports a death, which is fatal on MPI_COMM_WORLD. */
    cs_mpi_handle spare = cs_mpi_spare_world();
    cs_mpi_handle world = spare.pointer ? spare : cs_mpi_routines->comm_world;
    double before = cs_now();
    double until = before + seconds;
    for (int probes = 0; probes < MOST_PROBES; probes++) {
        int found = 0;
        cs_mpi_routines->Iprobe(tag, world, &found);
        tag = (tag - found) & INT16_MAX;
        double after = cs_now();
        if (after - before < BUSY_PROBE || after > until) {
            return;
        }
        before = after;
    }
}

static bool drive(double waited) {
    cs_funnel_progress();
    if (waited > PROBE_AFTER && cs_mpi_try_enter()) {
        probe(waited * CS_NAP_SHARE);
        cs_mpi_leave();
    }
    return cs_mpi_thread_level() != CS_MULTIPLE && cs_mpi_may_call();
}

void cs_mpi_drive_in_waits(void) {
    if (cs_mpi_routines) {
        cs_set_progress_hook(drive);
    }
}
