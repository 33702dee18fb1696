#ifndef PRELOAD_SETTINGS_H
#define PRELOAD_SETTINGS_H

#include <stdbool.h>

typedef enum serving { SERVE_NODE, SERVE_ALL, SERVE_NONE } serving;

/* The same on all ranks. */
typedef struct preload_settings {
    serving serve;
    bool checks_all; /* communicators, from their first call */
    bool reports;
    bool takes_gpu_memory; /* some rank's MPI does, so a buffer may be no host's */
} preload_settings;

extern preload_settings settings;

/* Collective over MPI_COMM_WORLD. Returns NULL, or what is wrong. */
const char *agree_on_settings(void);

/* Whether the variable is set to more than white space. */
bool is_set(const char *name);

#endif
