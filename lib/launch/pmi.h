/* A process manager that speaks PMI, on the socket PMI_FD or at PMI_PORT. */
#ifndef CS_LAUNCH_PMI_H
#define CS_LAUNCH_PMI_H

#include <collshim.h>

/* PMI_FD, or -1 if that is unset, or a wrapper has closed it. */
int cs_pmi_socket(void);

/* Asks Hydra at PMI_PORT for the job's size, and whether cs_pmi_port_mark() has been called in this
 * task. Hydra keeps one connection for a task, so MPI must not be running in it. */
collshim_status cs_pmi_port_ask(bool for_mpi, double seconds, int *size, bool *marked);

/* Ends the process that asked. Call it once MPI has started. */
void cs_pmi_dismiss(void);

/* Later programs see the mark once MPI has started. */
collshim_status cs_pmi_port_mark(double seconds);

#endif
