/* Builds a message in a fixed buffer. Text that does not fit ends in "...", after a whole
 * character. */
#ifndef CS_BASE_TEXT_H
#define CS_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct cs_text {
    char *chars;
    size_t capacity; /* 4 or more */
    size_t length;
    bool full;
} cs_text;

cs_text cs_text_in(char *buffer, size_t capacity);

void cs_text_add(cs_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cs_text_add_list(cs_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

void cs_text_copy(char *buffer, size_t capacity, const char *source);

/* Adds "rank 3" or "ranks 0, 2-511" for the ranks below `size` that are `chosen`. */
void cs_text_add_ranks(cs_text *text, const bool *chosen, int size);

#endif
