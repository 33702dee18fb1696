/* Asks a question in a child process, which may hang, crash or load libraries without harm. */
#ifndef CS_LAUNCH_CHILD_H
#define CS_LAUNCH_CHILD_H

#include <collshim.h>

/* Returns what `ask` writes to standard output, as a string to free. NULL if the child cannot be
 * started, or takes longer than `seconds`. */
char *cs_child_output(void (*ask)(const void *argument), const void *argument, double seconds);

/* The same for a question whose asker must stay on. `ask` ends its answer with cs_child_stay(),
 * which returns once this process has dismissed `*child`, or has ended. */
collshim_status cs_child_start(void (*ask)(void), double seconds, char **output, int *child);
void cs_child_stay(void);
void cs_child_dismiss(int child); /* ignores -1 */

#endif
