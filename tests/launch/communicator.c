/* A program of collshim/mpi.h. Its test compiles it with each MPI's own compiler. */
#include <collshim/mpi.h>
#include <stdio.h>
#include <unistd.h>

/* In one write, since a launcher may mix the ranks' pieces of lines. */
static void report(collshim_status status) {
    dprintf(STDOUT_FILENO, "%s: %s\n", collshim_status_name(status), collshim_last_error());
}

int main(void) {
    int level;
    collshim_group *unused;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    /* NOLINTBEGIN(performance-no-int-to-ptr): MPI_COMM_WORLD as the other ABIs have it */
#ifdef OPEN_MPI
    report(collshim_init_from_mpi_comm(NULL, (MPI_Comm)0x44000000, &unused));
#else
    static long object[64];
    collshim_status (*as_pointer)(const collshim_config *, void *, collshim_group **) =
        (void *)collshim_init_from_mpi_comm;
    report(as_pointer(NULL, object, &unused));
#endif
    report(collshim_init_from_mpi_comm(NULL, (MPI_Comm)0x101, &unused));
    /* NOLINTEND(performance-no-int-to-ptr) */

    collshim_group *group;
    struct {
        MPI_Comm comm;
        int ones;
    } made = {MPI_COMM_NULL, 1};
    if (collshim_init_from_mpi_comm(NULL, MPI_COMM_WORLD, &group) ||
        collshim_group_to_mpi_comm(group, &made.comm) ||
        collshim_all_reduce(group, &made.ones, &made.ones, 1, COLLSHIM_INT32, COLLSHIM_SUM, NULL)) {
        puts(collshim_last_error());
        return 1;
    }
    MPI_Allreduce(MPI_IN_PLACE, &made.ones, 1, MPI_INT, MPI_SUM, made.comm);
    dprintf(STDOUT_FILENO, "the sum of sums is %d\n", made.ones);
    MPI_Comm_free(&made.comm);
    collshim_group_destroy(group);
    return MPI_Finalize();
}
