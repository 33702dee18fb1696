/* Ends the jobs that a program leaves open, at exit and at MPI_Finalize. */
#ifndef CS_API_EXIT_H
#define CS_API_EXIT_H

/* Call it after MPI has started, so that its handler runs before any that MPI has registered.
 * `rank` is for a warning at exit. */
void cs_exit_watch(int rank);

/* For cs_mpi_on_finalize(). */
void cs_exit_leave_mpi(void);

#endif
