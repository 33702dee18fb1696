#include "tests/trial/check.h"

#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Thread_local int check_rank = -1;
_Thread_local const char *check_scenario = "start-up";

void check_failed(const char *file, int line, const char *format, ...) {
    char reason[2000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "rank %d FAILED %s at %s:%d: %s\n", check_rank, check_scenario, file,
            line, reason);
    _exit(EXIT_FAILURE); /* other ranks may be threads that are still running */
}

static bool matches(const char *text, const char *pattern) {
    regex_t expression;
    CHECK(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    bool found = regexec(&expression, text, 0, NULL, 0) == 0;
    regfree(&expression);
    return found;
}

void check_status(const char *file, int line, collshim_status status, collshim_status expected,
                  const char *pattern) {
    const char *message = status == COLLSHIM_OK ? "" : collshim_last_error();
    if (status != expected) {
        check_failed(file, line, "got %s, not %s: %s", collshim_status_name(status),
                     collshim_status_name(expected), message);
    }
    if (pattern && !matches(message, pattern)) {
        check_failed(file, line, "/%s/ is missing from: %s", pattern, message);
    }
}

/* Not calloc(), which the simulator makes fail. */
void *allocate(size_t count, size_t size) {
    void *memory = reallocarray(NULL, count ? count : 1, size);
    CHECK(memory);
    return memset(memory, 0, count * size);
}
