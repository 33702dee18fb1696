/* Asks a question in a child process, which may hang, crash or load libraries without harm. */
#ifndef CS_LAUNCH_CHILD_H
#define CS_LAUNCH_CHILD_H

/* Returns what `ask` writes to standard output, as a string to free. NULL if the child cannot be
 * started, or takes longer than `seconds`. */
char *cs_child_output(void (*ask)(const void *argument), const void *argument, double seconds);

#endif
