/* For tests that call the library's readers of the environment directly. */
#ifndef TESTS_LAUNCH_VARIABLES_H
#define TESTS_LAUNCH_VARIABLES_H

#include "lib/launch/launch.h"

/* Replaces the environment with assignments such as "RANK=1;WORLD_SIZE=2", and reads it. */
collshim_status read_settings(const char *assignments, collshim_config config,
                              cs_settings *settings);

/* Expects this thread's last error to contain `text`. */
void expect_error(const char *text);

#endif
