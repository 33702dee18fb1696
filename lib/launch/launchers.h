/* The launchers that sites run, and the variables by which each tells a task its place. */
#ifndef CS_LAUNCH_LAUNCHERS_H
#define CS_LAUNCH_LAUNCHERS_H

#include <collshim.h>
#include <limits.h>

enum { CS_MOST_RANKS = INT_MAX - 1 };

/* The ways in which an MPI talks to a process manager. A set of them is an unsigned. */
enum { CS_PMI = 1 /* versions 1 and 2 */, CS_PMIX = 2, CS_CRAY_PMI = 4 };

/* All strings but the first name variables, and are NULL where the launcher sets none. */
typedef struct cs_launcher {
    const char *name;
    const char *rank;
    const char *size;
    const char *sign;       /* must be set too, since others also set `rank` */
    const char *local_size; /* the job's tasks on this node */
    const char *job;        /* the same on all of a job's tasks, and on no other job's */
    const char *folder;     /* on each node, and removed with the job */
    unsigned protocols;     /* that it may serve */
    bool imitated;          /* other launchers set its variables too */
} cs_launcher;

typedef struct cs_task {
    const cs_launcher *launcher; /* NULL for a process that none has started */
    int rank;
    int size;           /* 0 if no variable tells */
    unsigned protocols; /* that a process manager serves to this process */
} cs_task;

/* Reads what the innermost launcher has set. A process that has none is rank 0 of 1. */
collshim_status cs_task_find(cs_task *task);

/* The error for a task whose size nobody tells. `why` is a sentence, or "". */
collshim_status cs_task_refuse_unsized(const cs_task *task, const char *why);

bool cs_launcher_is(const cs_launcher *launcher, const char *name);

#endif
