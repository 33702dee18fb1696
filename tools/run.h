/* `collshim run COMMAND...` */
#ifndef TOOLS_RUN_H
#define TOOLS_RUN_H

/* argv[0] is "run". Returns an exit status, and only if it could not hand the process over. */
int run_command(int argc, char **argv);

#endif
