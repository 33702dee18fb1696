/* The subcommands of `collshim`. Each gets the arguments from its own name on, and returns the
 * exit status. */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

enum { EXIT_USAGE = 2, EXIT_WARNING = 3 };

int info_command(int argc, char **argv);
int plan_command(int argc, char **argv);
int tune_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int status_command(int argc, char **argv);
int trace_command(int argc, char **argv);

extern const char plan_options[];
extern const char status_options[];
extern const char tune_options[];

#endif
