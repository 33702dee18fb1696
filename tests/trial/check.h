/* Checks for code that runs as a rank. One that fails says where and why, and ends the process. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <collshim.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define CHECK_THAT(condition, ...)                                                                 \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, __VA_ARGS__))

/* The call must return `status`, and its message must match an extended regular expression. */
#define CHECK_ERROR(call, status, pattern) check_status(__FILE__, __LINE__, call, status, pattern)
#define CHECK_OK(call) CHECK_ERROR(call, COLLSHIM_OK, NULL)

/* What a failure on this thread names first. */
extern _Thread_local int check_rank;
extern _Thread_local const char *check_scenario;

_Noreturn void check_failed(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_status(const char *file, int line, collshim_status status, collshim_status expected,
                  const char *pattern);

/* Zeroed memory, never NULL. */
void *allocate(size_t count, size_t size);

#endif
