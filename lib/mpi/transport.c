/* The backend contract on MPI's point-to-point calls. */
#include "base/clock.h"
#include "base/error.h"
#include "base/spares.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* How long a cancelled transfer gets to end. */
static const double CANCEL_PATIENCE = 0.02;

typedef struct transfer {
    cs_mpi_handle request;
    bool receives;
    bool from_any;
} transfer;

/* Transfers are used again, so that the pieces of a large message need no allocation. */
static cs_spares spares;
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;

static transfer *new_transfer(void) {
    pthread_mutex_lock(&spares_lock);
    transfer *made = cs_spares_take(&spares, sizeof *made);
    pthread_mutex_unlock(&spares_lock);
    return made;
}

static void retire(transfer *ended) {
    pthread_mutex_lock(&spares_lock);
    cs_spares_put(&spares, ended);
    pthread_mutex_unlock(&spares_lock);
}

/* The session's communicators are already there, and it frees them itself. */
static collshim_status connect_ranks(void *context, int rank, int size,
                                     const collshim_rendezvous *rendezvous, double timeout) {
    (void)context, (void)rank, (void)size, (void)rendezvous, (void)timeout;
    return COLLSHIM_OK;
}

static void disconnect(void *context) {
    (void)context;
    pthread_mutex_lock(&spares_lock);
    cs_spares_trim(&spares, 0);
    pthread_mutex_unlock(&spares_lock);
}

/* The arguments are right, so MPI fails only if it cannot reach the other rank. */
static collshim_status blame_peer(collshim_status status) {
    return status == COLLSHIM_OK ? status : COLLSHIM_ERROR_PEER_LOST;
}

static collshim_status hand_out(transfer *started, collshim_status status, void **handle) {
    if (status == COLLSHIM_OK) {
        *handle = started;
    } else {
        retire(started);
    }
    return blame_peer(status);
}

static collshim_status start_send(void *context, int peer, int tag, const void *buffer,
                                  size_t bytes, void **handle) {
    const cs_mpi *mpi = context;
    transfer *send = new_transfer();
    if (!send) {
        return cs_no_memory();
    }
    send->receives = send->from_any = false;
    return hand_out(
        send, CS_MPI(Isend, buffer, (int)bytes, peer, tag, mpi->messages, &send->request), handle);
}

static collshim_status start_recv(void *context, int peer, int tag, void *buffer, size_t bytes,
                                  void **handle) {
    const cs_mpi *mpi = context;
    transfer *recv = new_transfer();
    if (!recv) {
        return cs_no_memory();
    }
    recv->receives = true;
    recv->from_any = peer == COLLSHIM_ANY_SOURCE;
    return hand_out(
        recv, CS_MPI(Irecv, buffer, (int)bytes, peer, tag, mpi->messages, &recv->request), handle);
}

static collshim_status test(void *context, void *handle, bool *done) {
    (void)context;
    transfer *tested = handle;
    int flag = 0;
    collshim_status status = CS_MPI(Test, &tested->request, &flag);
    *done = flag;
    /* With fault tolerance on, such a receive reports any death, and stays posted for the living.
     */
    bool goes_on =
        tested->from_any && tested->request.pointer != cs_mpi_routines->request_null.pointer;
    return goes_on ? COLLSHIM_OK : blame_peer(status);
}

/* Only a receive that nothing has matched can be cancelled. */
static bool release(void *context, void *handle) {
    transfer *ending = handle;
    bool done = ending->request.pointer == cs_mpi_routines->request_null.pointer;
    if (!done && ending->receives) {
        cs_mpi_routines->Cancel(&ending->request);
    }
    /* Not a wait of the usual kind, which would come back here through the funnel. */
    cs_stopwatch watch = {0};
    while (!done && test(context, handle, &done) == COLLSHIM_OK && !done && ending->receives &&
           cs_stopwatch_read(&watch) < CANCEL_PATIENCE) {
        sched_yield();
    }
    if (ending->request.pointer != cs_mpi_routines->request_null.pointer) {
        cs_mpi_routines->Request_free(&ending->request);
    }
    retire(ending);
    return done;
}

/* On any other communicator, MPICH waits for the members, and one of them may be stopped. */
static void abort_job(void *context) {
    (void)context;
    cs_mpi_routines->Abort(EXIT_FAILURE);
}

collshim_status cs_mpi_transport(cs_mpi *mpi, collshim_transport *transport) {
    int max_tag = INT16_MAX;
    CS_TRY(cs_mpi_check(cs_mpi_routines->largest_tag(&max_tag), "MPI_Comm_get_attr"));
    *transport = (collshim_transport){.struct_size = sizeof *transport,
                                      .context = mpi,
                                      .max_tag = max_tag,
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
