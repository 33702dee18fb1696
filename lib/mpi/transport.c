/* The backend contract on MPI's point-to-point calls. */
#include "base/backoff.h"
#include "base/error.h"
#include "base/process.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <stdlib.h>
#include <string.h>

/* How long a cancelled transfer gets to end. */
static const double CANCEL_PATIENCE = 0.02;

typedef struct transfer {
    MPI_Request request;
    bool receives;
} transfer;

collshim_status cs_mpi_open(MPI_Comm comm, const cs_settings *settings, cs_mpi **mpi) {
    cs_mpi *made = malloc(sizeof *made);
    if (!made) {
        return cs_no_memory();
    }
    MPI_Comm_rank(comm, &made->rank);
    MPI_Comm_size(comm, &made->size);
    made->warn_after = settings->warn_after;
    cs_mpi_limits limits = {settings->warn_after, settings->timeout};
    collshim_status status = cs_mpi_duplicate(comm, limits, &made->messages);
    if (status == COLLSHIM_OK) {
        status = cs_mpi_duplicate(made->messages, limits, &made->parent);
    }
    if (status == COLLSHIM_OK) {
        *mpi = made;
    } else {
        cs_process_park(made);
    }
    return status;
}

collshim_status cs_mpi_open_world(const cs_settings *settings, cs_mpi **mpi) {
    CS_TRY(cs_mpi_prepare(true, settings));
    return cs_mpi_open(MPI_COMM_WORLD, settings, mpi);
}

void cs_mpi_close(cs_mpi *mpi, bool clean) {
    if (clean) {
        MPI_Comm_free(&mpi->parent);
        MPI_Comm_free(&mpi->messages);
    }
    free(mpi);
}

cs_launch cs_mpi_launch(const cs_mpi *mpi) {
    return (cs_launch){"MPI", mpi->rank, mpi->size, true};
}

static collshim_status exchange(void *context, const void *mine, void *all, size_t bytes,
                                double timeout) {
    const cs_mpi *mpi = context;
    char *room = malloc(bytes * (size_t)mpi->size + 1);
    if (!room) {
        return cs_no_memory();
    }
    memcpy(room + bytes * (size_t)mpi->rank, mine, bytes);
    MPI_Request request;
    collshim_status status = CS_MPI(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, room, (int)bytes,
                                    MPI_BYTE, mpi->messages, &request);
    cs_mpi_limits limits = {mpi->warn_after, timeout};
    if (status != COLLSHIM_OK || (status = cs_mpi_await(&request, limits)) != COLLSHIM_OK) {
        cs_process_park(room);
        return status;
    }
    memcpy(all, room, bytes * (size_t)mpi->size);
    free(room);
    return COLLSHIM_OK;
}

collshim_rendezvous cs_mpi_rendezvous(cs_mpi *mpi) {
    return (collshim_rendezvous){sizeof(collshim_rendezvous), mpi, exchange};
}

/* The session's communicators are already there, and it frees them itself. */
static collshim_status connect_ranks(void *context, int rank, int size,
                                     const collshim_rendezvous *rendezvous, double timeout) {
    (void)context, (void)rank, (void)size, (void)rendezvous, (void)timeout;
    int level;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_LAUNCH,
                          "MPI was started below MPI_THREAD_MULTIPLE, which collshim needs to move "
                          "data over it. Ask MPI_Init_thread for that level, or let collshim_init "
                          "start MPI.");
}

static void disconnect(void *context) {
    (void)context;
}

static collshim_status hand_out(transfer *started, collshim_status status, void **handle) {
    if (status == COLLSHIM_OK) {
        *handle = started;
    } else {
        free(started);
    }
    return status;
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **handle) {
    const cs_mpi *mpi = context;
    transfer *send = malloc(sizeof *send);
    if (!send) {
        return cs_no_memory();
    }
    send->receives = false;
    return hand_out(
        send,
        CS_MPI(MPI_Isend, buffer, (int)bytes, MPI_BYTE, peer, tag, mpi->messages, &send->request),
        handle);
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **handle) {
    const cs_mpi *mpi = context;
    transfer *recv = malloc(sizeof *recv);
    if (!recv) {
        return cs_no_memory();
    }
    recv->receives = true;
    int source = peer == COLLSHIM_ANY_SOURCE ? MPI_ANY_SOURCE : peer;
    return hand_out(
        recv,
        CS_MPI(MPI_Irecv, buffer, (int)bytes, MPI_BYTE, source, tag, mpi->messages, &recv->request),
        handle);
}

static collshim_status test(void *context, void *handle, bool *done) {
    (void)context;
    int flag = 0;
    collshim_status status =
        CS_MPI(MPI_Test, &((transfer *)handle)->request, &flag, MPI_STATUS_IGNORE);
    *done = flag;
    return status;
}

/* Only a receive that nothing has matched can be cancelled. */
static bool release(void *context, void *handle) {
    transfer *ending = handle;
    bool done = ending->request == MPI_REQUEST_NULL;
    if (!done && ending->receives) {
        MPI_Cancel(&ending->request);
    }
    cs_wait wait = {0};
    while (!done && test(context, handle, &done) == COLLSHIM_OK && !done && ending->receives &&
           cs_idle(&wait) < CANCEL_PATIENCE) {
    }
    if (ending->request != MPI_REQUEST_NULL) {
        MPI_Request_free(&ending->request);
    }
    free(ending);
    return done;
}

/* On any other communicator, MPICH waits for the members, and one of them may be stopped. */
static void abort_job(void *context) {
    (void)context;
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

collshim_status cs_mpi_transport(cs_mpi *mpi, collshim_transport *transport) {
    const int *max_tag;
    int known;
    CS_TRY(CS_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, &max_tag, &known));
    *transport = (collshim_transport){.struct_size = sizeof *transport,
                                      .context = mpi,
                                      .max_tag = known ? *max_tag : INT16_MAX,
                                      .connect = connect_ranks,
                                      .disconnect = disconnect,
                                      .send = start_send,
                                      .recv = start_recv,
                                      .test = test,
                                      .release = release,
                                      .abort_job = abort_job};
    cs_mpi_add_collectives(transport);
    return COLLSHIM_OK;
}
