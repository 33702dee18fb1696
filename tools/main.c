#include "tools/commands.h"
#include "tools/output.h"
#include "tools/run.h"

#include <collshim.h>
#include <stdlib.h>
#include <string.h>

static const struct command {
    const char *name;
    const char *arguments;
    const char *purpose;
    int (*run)(int argc, char **argv);
    const char *options; /* for its own help */
} commands[] = {
    {"info", "[--json]", "Show the library, its settings and what each backend can do",
     info_command, ""},
    {"plan", "[OPTION...] OPERATION BYTES", "Show how a collective would run, and its cost",
     plan_command, plan_options},
    {"tune", "-o FILE [OPTION...]", "Time the plans under the job's launcher, and save the fastest",
     tune_command, tune_options},
    {"doctor", "", "Check a job's start-up; run it alone or under the job's launcher",
     doctor_command, ""},
    {"status", "[--json] [JOB]", "Show where each rank of a running job is, and who holds it up",
     status_command, status_options},
    {"trace", "[--timeline FILE] FOLDER", "Compare the ranks' flight records", trace_command, ""},
    {"run", "[OPTION...] COMMAND...", "Run an unmodified PyTorch or MPI program on collshim",
     run_command,
     "\nWith no option it serves PyTorch's requests for mpi and gloo.\n\n"
     "  --nccl    those for nccl too\n"
     "  --mpi     an MPI program's collectives instead: mpirun -n 4 collshim run --mpi PROGRAM\n"
     "  --report  with --mpi, say at the end what was served, and who was waited for\n"},
};

enum { COMMANDS = sizeof commands / sizeof *commands };

static bool asks_for_help(const char *argument) {
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static void print_usage(FILE *out) {
    fputs("usage: collshim COMMAND | --help | --version\n\n", out);
    for (const struct command *command = commands; command < commands + COMMANDS; command++) {
        int width = fprintf(out, "  %s %s", command->name, command->arguments);
        fprintf(out, "%*s%s\n", 36 - width, "", command->purpose);
    }
    fputs("\n`collshim COMMAND --help` says more, and `collshim info` lists the settings.\n", out);
}

static int dispatch(int argc, char **argv) {
    if (asks_for_help(argv[0])) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[0], "--version") == 0) {
        printf("collshim %d.%d.%d\n", COLLSHIM_VERSION_MAJOR, COLLSHIM_VERSION_MINOR,
               COLLSHIM_VERSION_PATCH);
        return EXIT_SUCCESS;
    }
    for (const struct command *command = commands; command < commands + COMMANDS; command++) {
        if (strcmp(argv[0], command->name) != 0) {
            continue;
        }
        if (argc > 1 && asks_for_help(argv[1])) {
            printf("usage: collshim %s%s%s\n\n%s.\n%s", command->name,
                   *command->arguments ? " " : "", command->arguments, command->purpose,
                   command->options);
            return EXIT_SUCCESS;
        }
        return command->run(argc, argv);
    }
    complain("\"%s\" is not a command", argv[0]);
    print_usage(stderr);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write the output: %m");
        return EXIT_FAILURE;
    }
    return status;
}
