/* Decides who moves a call's bytes. Every rank decides alike, from what they all know. */
#ifndef PRELOAD_ROUTE_H
#define PRELOAD_ROUTE_H

#include "preload/plugin/call.h"
#include "preload/plugin/communicators.h"

/* Whether each rank may be made to wait for all the others. The standard allows that in any call,
 * but programs rely on what their MPI does. */
bool all_may_wait(const mpi_call *call, const communicator *comm);

/* These two are for a communicator with a group. The first says that MPI keeps no sender waiting.
 */
bool is_eager_on_a_node(const mpi_call *call, const communicator *comm);
outcome route(const mpi_call *call, const communicator *comm);

#endif
