/* Lets a program number the ranks of an MPI job in its own way. */
#include "base/error.h"
#include "base/try.h"
#include "lib/mpi/internal.h"

#include <stdlib.h>

/* `holders` starts as zeros. Every rank comes to the same verdict. */
static collshim_status judge(const int *claims, int *holders, int size, bool *reordered) {
    for (int process = 0; process < size; process++) {
        int *holder = &holders[claims[process]];
        if (*holder) {
            return cs_error(COLLSHIM_ERROR_LAUNCH,
                            "the launcher's processes %d and %d were both told that they are rank "
                            "%d. Give each its own rank, or unset RANK and WORLD_SIZE.",
                            *holder - 1, process, claims[process]);
        }
        *holder = process + 1;
        *reordered |= claims[process] != process;
    }
    return COLLSHIM_OK;
}

static collshim_status compare_claims(cs_mpi *mpi, int rank, double timeout, bool *reordered) {
    int *claims = calloc(2 * (size_t)mpi->size, sizeof *claims);
    if (!claims) {
        return cs_no_memory();
    }
    collshim_status status =
        cs_mpi_rendezvous(mpi).exchange(mpi, &rank, claims, sizeof rank, timeout);
    if (status == COLLSHIM_OK) {
        status = judge(claims, claims + mpi->size, mpi->size, reordered);
    }
    free(claims);
    return status;
}

collshim_status cs_mpi_renumber(cs_mpi **mpi, int rank, const cs_settings *settings) {
    bool reordered = false;
    CS_TRY(compare_claims(*mpi, rank, settings->timeout, &reordered));
    if (!reordered) {
        return COLLSHIM_OK;
    }
    cs_mpi_handle
        ordered; /* this call blocks, but all ranks have just been seen on their way to it */
    CS_TRY(CS_MPI(Comm_split, (*mpi)->parent, rank, &ordered));
    cs_mpi *renumbered;
    CS_TRY(cs_mpi_open(ordered, settings, &renumbered));
    cs_mpi_routines->Comm_free(&ordered);
    cs_mpi_close(*mpi, true);
    *mpi = renumbered;
    return COLLSHIM_OK;
}
