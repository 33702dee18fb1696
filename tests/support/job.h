/* Runs shell commands, and whole jobs, from a Criterion test.
 *
 * A command starts in the top build folder, with no launcher's or COLLSHIM_ variable set, with
 * $srcdir naming the top source folder, and with environment.sh sourced:
 *
 *     job_result job = job_run("COLLSHIM_BACKEND=mpi mpirun -n 3 tests/worker table");
 *     job_expect_success(&job);
 *
 * A failed expectation prints the command and its output. */
#ifndef TESTS_JOB_H
#define TESTS_JOB_H

#include <stdbool.h>

typedef struct job_result {
    const char *command; /* both strings last as long as the test */
    const char *output;  /* stdout and stderr */
    int status;          /* 128 + the signal, if one ended it */
    double seconds;
    int leftovers; /* processes that outlived the command by two seconds; they have been killed */
} job_result;

/* The test fails if the command takes over 120 seconds, or over `seconds`. */
job_result job_run(const char *format, ...) __attribute__((format(printf, 1, 2)));
job_result job_run_within(double seconds, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Both also expect no leftovers. */
void job_expect_success(const job_result *job);
void job_expect_failure(const job_result *job);

/* Patterns are extended regular expressions, matched within a line. */
int job_count_lines(const job_result *job, const char *pattern);
void job_expect_output(const job_result *job, const char *pattern);
void job_expect_lines(const job_result *job, const char *pattern, int count);

/* Each skips the test, with the reason, if the machine lacks something. With CI=true it fails. */
void job_require(bool present, const char *what);
void job_require_root(void);
void job_require_program(const char *name);

/* An empty folder that is removed when the test ends. Commands know it as $scratch. */
const char *job_scratch(void);

#endif
