/* The calls of collshim/mpi.h. */
#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/calls/run.h"
#include "lib/diagnostics/watchdog.h"
#include "lib/mpi/internal.h"

#include <collshim/mpi.h>

collshim_status collshim_init_from_mpi_comm(const collshim_config *config, MPI_Comm comm,
                                            collshim_group **group) {
    if (!group) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init_from_mpi_comm: `group` is NULL");
    }
    *group = NULL;
    collshim_config complete = {.struct_size = sizeof complete};
    if (config) {
        CS_TRY(cs_sized_read("collshim_config", config, &complete, sizeof complete));
    }
    cs_settings settings;
    CS_TRY(cs_settings_read(&complete, &settings));
    CS_TRY(cs_mpi_prepare(false, &settings));
    int inter = 0;
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS || inter) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init_from_mpi_comm: `comm` is %s",
                        inter ? "an intercommunicator" : "MPI_COMM_NULL");
    }
    cs_mpi *mpi;
    CS_TRY(cs_mpi_open(comm, &settings, &mpi));
    return cs_job_start(config, mpi, group);
}

static collshim_status make_comm(collshim_group *group, MPI_Comm *comm) {
    CS_TRY(cs_submit(group, &(cs_arguments){.operation = CS_OP_TO_MPI_COMM}, NULL));
    cs_watchdog_arm(group, cs_group_timeout(group));
    collshim_status status = cs_mpi_create_comm(group->job->mpi, group->world_ranks, group->size,
                                                (int)(group->id % INT16_MAX), comm);
    cs_watchdog_disarm(group);
    /* It would inherit the library's handler, and callers expect MPI's default. */
    return status == COLLSHIM_OK ? CS_MPI(MPI_Comm_set_errhandler, *comm, MPI_ERRORS_ARE_FATAL)
                                 : status;
}

collshim_status collshim_group_to_mpi_comm(collshim_group *group, MPI_Comm *comm) {
    CS_TRY(cs_group_check(group, "group_to_mpi_comm"));
    if (!comm) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "group_to_mpi_comm: `comm` is NULL");
    }
    if (!group->job->mpi || group->job->settings.backend == COLLSHIM_BACKEND_MOCK) {
        return cs_error(COLLSHIM_ERROR_UNSUPPORTED,
                        "group_to_mpi_comm: the group's ranks did not meet over MPI");
    }
    cs_group_visit(group);
    return cs_group_end_visit(group, make_comm(group, comm));
}
