/* Numbers and sizes on the command line, and the refusal of a wrong one. */
#ifndef BENCH_VALUES_H
#define BENCH_VALUES_H

#include <stdbool.h>
#include <stddef.h>

/* Every rank reads the same command line, so only rank 0 speaks of it. */
extern bool speaks;

__attribute__((noreturn, format(printf, 1, 2))) void refuse(const char *format, ...);

/* `flag` is as the user typed it, for the message. */
size_t parse_number(const char *flag, const char *text, size_t least, size_t most);
size_t parse_size(const char *flag, const char *text);

#endif
