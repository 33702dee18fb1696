#include "lib/mpi/start_up.h"

#include "base/backoff.h"
#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/try.h"

#include <math.h>
#include <stdlib.h>

enum { ROLL_TAG = INT16_MAX }; /* above those that groups are made with */
static const double ROLL_PATIENCE = 1;

static atomic_bool troubled;

void cs_mpi_note_trouble(void) {
    atomic_store(&troubled, true);
}

bool cs_mpi_had_trouble(void) {
    return atomic_load(&troubled);
}

static const char *who_is_missing(void) {
    return cs_thread_routine ? "not every rank of the MPI job runs under `collshim run --mpi`, or "
                               "has its LD_PRELOAD"
                             : "not every rank of the MPI job has called it";
}

void cs_mpi_warn_once(cs_mpi_limits *limits, double waited) {
    if (waited > limits->warn_after) {
        cs_log(CS_LOG_WARN, "init is still waiting after %g s: %s", limits->warn_after,
               limits->all_came ? "MPI's first messages have not arrived" : who_is_missing());
        limits->warn_after = INFINITY;
    }
}

/* Each rank that is waiting tells all others so, as soon as one does. Marks the rest. */
static int call_roll(cs_mpi_handle comm, int size, cs_mpi_handle *answers, bool *absent) {
    int count = 0;
    for (int peer = 0; peer < size; peer++) {
        cs_mpi_handle sent;
        count += absent[peer] =
            cs_mpi_routines->Irecv(NULL, 0, peer, ROLL_TAG, comm, &answers[peer]) == 0;
        if (cs_mpi_routines->Isend(NULL, 0, peer, ROLL_TAG, comm, &sent) == 0) {
            cs_mpi_routines->Request_free(&sent);
        }
    }
    for (cs_wait wait = {0}; count && cs_idle(&wait) < ROLL_PATIENCE;) {
        for (int peer = 0, came = 0; peer < size; peer++) {
            if (absent[peer] && cs_mpi_routines->Test(&answers[peer], &came) == 0 && came) {
                absent[peer] = false;
                count--;
            }
        }
    }
    for (int peer = 0; peer < size; peer++) {
        if (absent[peer]) {
            cs_mpi_routines->Cancel(&answers[peer]);
            cs_mpi_routines->Request_free(&answers[peer]);
        }
    }
    return count;
}

/* Returns false if it cannot tell. */
static bool add_absent(cs_text *text, cs_mpi_handle comm) {
    int size = 0;
    cs_mpi_routines->Comm_size(comm, &size);
    cs_mpi_handle *answers = calloc((size_t)size, sizeof *answers + sizeof(bool));
    if (!answers) {
        return false;
    }
    bool *absent = (bool *)(answers + size);
    if (call_roll(comm, size, answers, absent)) {
        cs_text_add_ranks(text, absent, size);
        cs_text_add(text, " did not answer (not in init, stopped, killed or cut off).");
    } else {
        cs_text_add(text, "some rank came only after another had given up.");
    }
    free(answers);
    return true;
}

static void add_network_advice(cs_text *text) {
    cs_text_add(
        text, " MPI may have chosen an interface that does not join the hosts, such as docker0. %s",
        cs_mpi_loaded_family() == CS_OPEN_MPI
            ? "Leave it out with OMPI_MCA_btl_tcp_if_exclude=lo,docker0, or name the right one in "
              "OMPI_MCA_btl_tcp_if_include."
            : "Name the right one in FI_TCP_IFACE, or for UCX in UCX_NET_DEVICES.");
}

static collshim_status time_out(cs_mpi_limits limits, double waited) {
    cs_mpi_note_trouble();
    char message[CS_MESSAGE_BYTES];
    cs_text text = cs_text_in(message, sizeof message);
    if (!limits.roll.pointer || !add_absent(&text, limits.roll)) {
        if (limits.all_came) {
            cs_text_add(&text, "all ranks have started MPI, but its messages do not arrive. "
                               "Unless a rank is stopped,");
        } else {
            cs_text_add(&text, "%s. If all have,", who_is_missing());
        }
        add_network_advice(&text);
    }
    return cs_error(COLLSHIM_ERROR_TIMEOUT, "init timed out after %.1f s: %s", waited, message);
}

collshim_status cs_mpi_await(cs_mpi_handle *request, cs_mpi_limits limits) {
    for (cs_wait wait = {0};;) {
        int done;
        CS_TRY(CS_MPI(Test, request, &done));
        if (done) {
            return COLLSHIM_OK;
        }
        double waited = cs_idle(&wait);
        if (wait.interrupted) {
            cs_mpi_note_trouble();
            return cs_error(COLLSHIM_ERROR_ABORTED, "init was interrupted");
        }
        int another_gave_up = 0;
        if (limits.roll.pointer) {
            cs_mpi_routines->Iprobe(ROLL_TAG, limits.roll, &another_gave_up);
        }
        if (waited > limits.timeout || another_gave_up) {
            return time_out(limits, waited);
        }
        cs_mpi_warn_once(&limits, waited);
    }
}

collshim_status cs_mpi_duplicate(cs_mpi_handle comm, cs_mpi_limits limits, cs_mpi_handle *copy) {
    /* A copy that is left half made can crash MPI_Finalize, so all ranks must be here first. */
    cs_mpi_handle request;
    CS_TRY(CS_MPI(Ibarrier, comm, &request));
    CS_TRY(cs_mpi_await(&request, limits));
    cs_mpi_handle *made = malloc(sizeof *made);
    if (!made) {
        return cs_no_memory();
    }
    collshim_status status = CS_MPI(Comm_idup, comm, made, &request);
    if (status != COLLSHIM_OK || (status = cs_mpi_await(&request, limits)) != COLLSHIM_OK) {
        cs_process_park(made);
        return status;
    }
    *copy = *made;
    free(made);
    return CS_MPI(Comm_set_errhandler, *copy, false);
}
