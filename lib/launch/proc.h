/* What /proc tells of this process and those above it. One that is hidden has nothing. */
#ifndef CS_LAUNCH_PROC_H
#define CS_LAUNCH_PROC_H

#include <limits.h>
#include <stdbool.h>

/* 0 if it cannot be told. */
int cs_proc_parent(int process);

/* Writes the path of the program that it runs. */
bool cs_proc_program(int process, char path[PATH_MAX]);

/* Whether /proc/PID/FILE, up to its first NUL, contains `part`. */
bool cs_proc_file_has(int process, const char *file, const char *part);

/* Whether that process was started with the value that the variable has here. */
bool cs_proc_started_with(int process, const char *name);

/* Through how many of its ancestors this process has inherited the variable. */
int cs_proc_generations(const char *name);

#endif
