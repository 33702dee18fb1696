/* Runs a call on the communicator's group. */
#ifndef PRELOAD_SERVE_H
#define PRELOAD_SERVE_H

#include "preload/plugin/call.h"
#include "preload/plugin/communicators.h"

/* Returns NULL, or what went wrong. */
const char *serve(const mpi_call *call, const communicator *comm);

#endif
