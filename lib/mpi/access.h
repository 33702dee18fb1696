/* Whether MPI runs in this process, and which thread may call it. These work with no MPI loaded. */
#ifndef CS_MPI_ACCESS_H
#define CS_MPI_ACCESS_H

#include "lib/mpi/loader.h"

bool cs_mpi_running(void);

/* Refuses a process in which MPI can never be used again. */
collshim_status cs_mpi_check_process(void);

/* `hook` will run when the program calls MPI_Finalize. Set it before MPI is attached. */
void cs_mpi_on_finalize(void (*hook)(void));

/* Before any other use of an MPI that is running. */
collshim_status cs_mpi_attach(void);

/* Of the MPI that is attached, or 0. */
cs_mpi_threads cs_mpi_thread_level(void);

/* Whether that level lets this thread call MPI. Below MPI_THREAD_MULTIPLE none of the library's own
 * may, and a call to the library counts as one to MPI. */
bool cs_mpi_may_call(void);

/* For calls that no job brackets. True if this thread may make them now: MPI_Finalize, and other
 * threads that ask this, then keep out until cs_mpi_leave(). Attaches an MPI that is running. */
bool cs_mpi_try_enter(void);
void cs_mpi_leave(void);

/* Turns what an MPI routine returned into a status. */
collshim_status cs_mpi_check(int code, const char *routine);

#define CS_MPI(routine, ...) cs_mpi_check(cs_mpi_routines->routine(__VA_ARGS__), "MPI_" #routine)

#endif
