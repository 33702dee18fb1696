#include "tests/support/job.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <regex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 120, GRACE_SECONDS = 2, POLL_MICROSECONDS = 5000, SHOWN_BYTES = 6000 };

#define EXPECT(job, condition, format, ...)                                                        \
    cr_expect(condition, format "\n$ %s\n%.*s", __VA_ARGS__, (job)->command, SHOWN_BYTES,          \
              (job)->output)

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* ---- Running --------------------------------------------------------------------------------- */

static bool is_inherited(const char *variable) {
    static const char *const dropped[] = {"BXFI_MAP=",   "COLLSHIM_",      "RANK=",
                                          "WORLD_SIZE=", "LOCAL_RANK=",    "LOCAL_WORLD_SIZE=",
                                          "MASTER_",     "SLURM_",         "PMI_",
                                          "PMIX_",       "OMPI_COMM_",     "TORCHELASTIC_",
                                          "GLOO_",       "PRTE_LAUNCHED=", "MV2_COMM_",
                                          "PALS_",       "ALPS_",          "FLUX_",
                                          "JSM_",        "LSF_PM_"};
    for (size_t i = 0; i < sizeof dropped / sizeof *dropped; i++) {
        if (strncmp(variable, dropped[i], strlen(dropped[i])) == 0) {
            return false;
        }
    }
    return true;
}

static _Noreturn void become_command(const char *command, int output) {
    char **kept = environ;
    for (char **variable = environ; *variable; variable++) {
        if (is_inherited(*variable)) {
            *kept++ = *variable;
        }
    }
    *kept = NULL;
    setsid();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setenv("srcdir", TEST_SOURCE_DIR, 1);
    if (chdir(TEST_BUILD_DIR) == 0) {
        execlp("bash", "bash", "-c", ". \"$srcdir/tests/support/environment.sh\"; eval \"$1\"",
               "job", command, (char *)NULL);
    }
    perror("cannot start the command");
    _exit(127);
}

/* Waits for `child`, or with -1 for all children. Returns false if time ran out. */
static bool reap(pid_t child, double seconds, int *status) {
    for (double deadline = now() + seconds; now() < deadline;) {
        int ended_with = 0;
        pid_t ended = waitpid(-1, &ended_with, WNOHANG);
        if (ended == child) {
            *status = ended_with;
            return true;
        }
        if (ended <= 0) {
            usleep(POLL_MICROSECONDS);
        }
    }
    return false;
}

static int kill_children(void) {
    int killed = 0;
    glob_t processes = {0};
    glob("/proc/[0-9]*/status", GLOB_NOSORT, NULL, &processes);
    char mine[32];
    snprintf(mine, sizeof mine, "\nPPid:\t%d\n", (int)getpid());
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        char text[512] = "";
        int file = open(processes.gl_pathv[i], O_RDONLY);
        if (read(file, text, sizeof text - 1) > 0 && strstr(text, mine)) {
            kill((pid_t)strtol(processes.gl_pathv[i] + strlen("/proc/"), NULL, 10), SIGKILL);
            killed++;
        }
        close(file);
    }
    globfree(&processes);
    return killed;
}

/* As a subreaper, this process inherits each of the command's descendants that is orphaned. */
static int end_leftovers(void) {
    int killed = 0;
    int status;
    for (int round = 0; !reap(-1, round ? 0.2 : GRACE_SECONDS, &status); round++) {
        killed += kill_children();
    }
    return killed;
}

/* Mapped, so that the tests have nothing to free. */
static const char *map_text(int file) {
    struct stat info;
    cr_assert(write(file, "", 1) == 1 && fstat(file, &info) == 0);
    const char *text = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    cr_assert(text != MAP_FAILED);
    close(file);
    return text;
}

static int open_text(void) {
    int file = memfd_create("job", MFD_CLOEXEC);
    cr_assert(file >= 0 && fcntl(file, F_SETFL, O_APPEND) == 0);
    return file;
}

static __attribute__((format(printf, 2, 0))) job_result run(double seconds, const char *format,
                                                            va_list arguments) {
    int command = open_text();
    vdprintf(command, format, arguments);
    job_result job = {.command = map_text(command)};

    job_scratch();
    int output = open_text();
    double start = now();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = fork();
    cr_assert(child >= 0);
    if (child == 0) {
        become_command(job.command, output);
    }
    int status = 0;
    bool in_time = reap(child, seconds, &status);
    if (!in_time) {
        kill(-child, SIGTERM);
    }
    job.seconds = now() - start;
    job.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    job.leftovers = end_leftovers();
    job.output = map_text(output);
    cr_assert(in_time, "still running after %g s\n$ %s\n%.*s", seconds, job.command, SHOWN_BYTES,
              job.output);
    return job;
}

job_result job_run(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    job_result job = run(DEFAULT_SECONDS, format, arguments);
    va_end(arguments);
    return job;
}

job_result job_run_within(double seconds, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    job_result job = run(seconds, format, arguments);
    va_end(arguments);
    return job;
}

/* ---- Expectations ---------------------------------------------------------------------------- */

static void expect_outcome(const job_result *job, bool success) {
    EXPECT(job, (job->status == 0) == success && job->leftovers == 0,
           "exit status %d, with %d processes left", job->status, job->leftovers);
}

void job_expect_success(const job_result *job) {
    expect_outcome(job, true);
}

void job_expect_failure(const job_result *job) {
    expect_outcome(job, false);
}

int job_count_lines(const job_result *job, const char *pattern) {
    regex_t expression;
    cr_assert(regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE) == 0, "bad pattern: %s",
              pattern);
    int count = 0;
    regmatch_t match;
    for (const char *rest = job->output; *rest && regexec(&expression, rest, 1, &match, 0) == 0;) {
        count++;
        rest = strchrnul(rest + match.rm_eo, '\n');
        rest += *rest == '\n';
    }
    regfree(&expression);
    return count;
}

void job_expect_output(const job_result *job, const char *pattern) {
    EXPECT(job, job_count_lines(job, pattern) > 0, "no line matches /%s/", pattern);
}

void job_expect_lines(const job_result *job, const char *pattern, int count) {
    int found = job_count_lines(job, pattern);
    EXPECT(job, found == count, "%d lines match /%s/, not %d", found, pattern, count);
}

/* ---- What a test needs ----------------------------------------------------------------------- */

void job_require(bool present, const char *what) {
    if (!present) {
        const char *ci = getenv("CI");
        cr_assert(!ci || strcmp(ci, "true") != 0, "needs %s, and CI skips nothing", what);
        /* Not cr_log_warn(): a warning makes Criterion exit with failure. */
        dprintf(STDERR_FILENO, "%s is skipped: it needs %s\n", criterion_current_test->name, what);
        cr_skip_test("needs %s", what);
    }
}

void job_require_root(void) {
    job_require(job_run("unshare --net --mount true").status == 0, "root, to make namespaces");
}

void job_require_program(const char *name) {
    job_require(job_run("PATH=$PATH:/usr/sbin:/sbin command -v '%s'", name).status == 0, name);
}

static char scratch[PATH_MAX];

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *job_scratch(void) {
    if (!*scratch) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/collshim-test-XXXXXX", parent ? parent : "/tmp");
        cr_assert(mkdtemp(scratch), "cannot make %s", scratch);
        setenv("scratch", scratch, 1);
        atexit(remove_scratch);
    }
    return scratch;
}
