/* Printing that the subcommands share. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

/* One line on standard error. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Complains, and returns EXIT_USAGE. */
int refuse_argument(const char *command, const char *argument);

/* As reallocarray(), but ends the command if memory runs out. */
void *resized(void *array, size_t count, size_t size);

static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* With quotes. A byte that is not part of valid UTF-8 becomes U+FFFD. */
void print_json_string(FILE *out, const char *text);

/* Prints `before`, and then "name": "value", with null for a value that is NULL or empty. */
void print_json_member(const char *before, const char *name, const char *value);

/* Collects rising numbers into text such as "0, 2-511". Starts as all zeros. */
typedef struct ranges {
    char text[200];
    size_t count;
    size_t last_at; /* where the text of the last range starts */
    int first;      /* of the last range */
    int last;
} ranges;

void ranges_add_span(ranges *list, int first, int last);

static inline void ranges_add(ranges *list, int number) {
    ranges_add_span(list, number, number);
}

/* Prints "rank 3" or "ranks 0, 2-511". */
#define RANKS_FORMAT "rank%s %s"
#define RANKS_OF(list) plural((list).count), (list).text

#endif
