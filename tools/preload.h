#ifndef TOOLS_PRELOAD_H
#define TOOLS_PRELOAD_H

/* `collshim run --mpi`, given the words after `run`. Returns only if it fails. */
int run_preloaded(char **words);

#endif
