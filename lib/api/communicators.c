/* The calls of collshim/mpi.h. */
#include "base/descriptors.h"
#include "lib/api/environment.h"
#include "lib/api/init.h"
#include "lib/api/submit.h"
#include "lib/control/watchdog.h"

/* Each MPI has its own type, but each passes it in one register, where the plug-in finds it. This
 * one is the type that the ABI baseline records. */
typedef struct ompi_communicator_t *MPI_Comm;

collshim_status collshim_init_from_mpi_comm(const collshim_config *config, MPI_Comm comm,
                                            collshim_group **group) {
    CS_ENTER_LIBRARY();
    if (!group) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "init_from_mpi_comm: `group` is NULL");
    }
    *group = NULL;
    return cs_job_start(config, &(cs_passed_comm){comm}, group);
}

/* MPI can start only once in a task, so a job of one rank leaves it alone until now. */
static collshim_status start_mpi_on_demand(cs_job *job) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    CS_RESERVE_STANDARD_DESCRIPTORS();
    pthread_mutex_lock(&lock);
    collshim_status status = job->mpi ? COLLSHIM_OK : cs_job_open_mpi(job, 1);
    pthread_mutex_unlock(&lock);
    return status;
}

/* A program with no launcher may start MPI after collshim_init(), as by importing mpi4py. */
static bool is_alone_with_mpi(const cs_job *job) {
    return job->control.size == 1 && job->settings.backend != COLLSHIM_BACKEND_MOCK &&
           cs_mpi_adopt() == COLLSHIM_OK && cs_environment_mpi().size == 1;
}

static collshim_status make_comm(collshim_group *group, MPI_Comm *comm) {
    cs_members *members = &group->members;
    CS_TRY(cs_submit(group, &(cs_arguments){.operation = CS_OP_TO_MPI_COMM}, NULL));
    cs_watchdog_arm(members, cs_members_timeout(members));
    collshim_status status = cs_mpi_hand_out(group->job->mpi, members->world_ranks, members->size,
                                             (int)(members->id % INT16_MAX), comm);
    cs_watchdog_disarm(members);
    return status;
}

collshim_status collshim_group_to_mpi_comm(collshim_group *group, MPI_Comm *comm) {
    CS_ENTER_LIBRARY();
    CS_TRY(cs_group_check(group, "group_to_mpi_comm"));
    if (!comm) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "group_to_mpi_comm: `comm` is NULL");
    }
    if (group->job->mpi_on_demand || is_alone_with_mpi(group->job)) {
        CS_TRY(start_mpi_on_demand(group->job));
    }
    if (!group->job->mpi || group->job->settings.backend == COLLSHIM_BACKEND_MOCK) {
        return cs_error(COLLSHIM_ERROR_UNSUPPORTED,
                        "group_to_mpi_comm: the group's ranks did not meet over MPI");
    }
    CS_TRY(cs_mpi_adopt()); /* the caller may since have loaded another MPI */
    cs_group_visit(group);
    return cs_group_end_visit(group, make_comm(group, comm));
}
