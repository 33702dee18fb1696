/* What the preloaded library asks of the dynamic linker. `caller` is a return address. */
#ifndef PRELOAD_LINKER_H
#define PRELOAD_LINKER_H

#include "preload/routines.h"

/* A handle in which dlsym finds the MPI routines that `caller` would reach without this library. */
void *library_behind(const void *caller);

/* Whether the caller is MPI's own binding for Fortran. */
bool is_fortran_binding(const void *caller);

/* Whether the caller is a part of libcollshim. */
bool is_collshim(const void *caller);

/* Loads libcollshim, and the plug-in for the process's MPI. NULL, after saying why, if it cannot.
 */
const preload_plugin *load_plugin(void);

#endif
