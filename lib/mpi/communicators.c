/* A job's own communicators, and those that it takes from the program or hands to it. */
#include "base/error.h"
#include "base/process.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

collshim_status cs_mpi_open(cs_mpi_handle comm, const cs_settings *settings, cs_mpi **mpi) {
    cs_mpi *made = malloc(sizeof *made);
    if (!made) {
        return cs_no_memory();
    }
    cs_mpi_routines->Comm_rank(comm, &made->rank);
    cs_mpi_routines->Comm_size(comm, &made->size);
    made->warn_after = settings->warn_after;
    cs_mpi_limits limits = {settings->warn_after, .timeout = settings->timeout};
    if (comm.pointer == cs_mpi_routines->comm_world.pointer) {
        limits.roll = cs_mpi_spare_world();
    }
    collshim_status status = cs_mpi_duplicate(comm, limits, &made->parent);
    if (status == COLLSHIM_OK) {
        made->roll = limits.roll = limits.roll.pointer ? limits.roll : made->parent;
        status = cs_mpi_duplicate(made->parent, limits, &made->messages);
    } else if (status == COLLSHIM_ERROR_TIMEOUT) {
        cs_error_format("%s MPI cannot take the call back, so make no more collective calls on "
                        "that communicator.",
                        collshim_last_error());
    }
    if (status == COLLSHIM_OK) {
        *mpi = made;
    } else {
        free(made);
    }
    return status;
}

collshim_status cs_mpi_open_world(const cs_settings *settings, cs_mpi **mpi) {
    CS_TRY(cs_mpi_prepare(true, settings));
    return cs_mpi_open(cs_mpi_routines->comm_world, settings, mpi);
}

void cs_mpi_close(cs_mpi *mpi, bool clean) {
    if (clean && cs_mpi_may_call()) {
        cs_mpi_routines->Comm_free(&mpi->parent);
        cs_mpi_routines->Comm_free(&mpi->messages);
    }
    free(mpi);
}

cs_launch cs_mpi_launch(const cs_mpi *mpi) {
    return (cs_launch){.launcher = "MPI", .rank = mpi->rank, .size = mpi->size, .mpi_job = true};
}

static collshim_status exchange(void *context, const void *mine, void *all, size_t bytes,
                                double timeout) {
    const cs_mpi *mpi = context;
    char *room = malloc(bytes * (size_t)mpi->size + 1);
    if (!room) {
        return cs_no_memory();
    }
    memcpy(room + bytes * (size_t)mpi->rank, mine, bytes);
    cs_mpi_handle request;
    collshim_status status = CS_MPI(Iallgather, room, (int)bytes, mpi->messages, &request);
    cs_mpi_limits limits = {mpi->warn_after, timeout, .roll = mpi->roll};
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

collshim_status cs_mpi_needs_funnel(cs_mpi *mpi, double timeout, bool *needs) {
    char *all = malloc((size_t)mpi->size);
    if (!all) {
        return cs_no_memory();
    }
    enum { IS_FREE, NEEDS_FUNNEL, MAY_NOT_CALL };
    uint8_t mine = !cs_mpi_may_call()                     ? MAY_NOT_CALL
                   : cs_mpi_thread_level() == CS_MULTIPLE ? IS_FREE
                                                          : NEEDS_FUNNEL;
    collshim_status status = exchange(mpi, &mine, all, 1, timeout);
    const char *barred =
        status == COLLSHIM_OK ? memchr(all, MAY_NOT_CALL, (size_t)mpi->size) : NULL;
    if (barred) {
        status = cs_error(COLLSHIM_ERROR_LAUNCH,
                          "rank %d has started MPI at a level that lets only its main thread call "
                          "it. Call init there, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE.",
                          (int)(barred - all));
    }
    *needs = status == COLLSHIM_OK && memchr(all, NEEDS_FUNNEL, (size_t)mpi->size);
    free(all);
    return status;
}

static bool is_mapped(void *address) {
    unsigned char resident;
    size_t page = (size_t)getpagesize();
    return (uintptr_t)address % sizeof(void *) == 0 &&
           !mincore((char *)address - (uintptr_t)address % page, page, &resident);
}

collshim_status cs_mpi_open_passed(void *passed, const cs_settings *settings, cs_mpi **mpi) {
    CS_TRY(cs_mpi_adopt());
    CS_TRY(cs_mpi_prepare(false, settings));
    cs_mpi_handle comm;
    if (!cs_mpi_routines->adopt(passed, is_mapped(passed), &comm)) {
        return cs_error(
            COLLSHIM_ERROR_ARGUMENT,
            "init_from_mpi_comm: `comm` is no communicator of this process's MPI, which is %s. "
            "Compile the program with that MPI's mpi.h.",
            cs_mpi_version());
    }
    int inter = 0;
    if (comm.pointer == cs_mpi_routines->comm_null.pointer ||
        cs_mpi_routines->Comm_test_inter(comm, &inter) || inter) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init_from_mpi_comm: `comm` is %s",
                        inter ? "an intercommunicator" : "MPI_COMM_NULL");
    }
    return cs_mpi_open(comm, settings, mpi);
}

collshim_status cs_mpi_hand_out(const cs_mpi *mpi, const int *ranks, int count, int tag,
                                void *comm) {
    cs_mpi_handle made;
    CS_TRY(CS_MPI(Comm_create_group, mpi->parent, ranks, count, tag, &made));
    memcpy(comm, &made, cs_mpi_routines->comm_bytes);
    /* It would inherit the library's handler, and callers expect MPI's default. */
    return CS_MPI(Comm_set_errhandler, made, true);
}
