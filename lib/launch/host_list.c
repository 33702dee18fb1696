#include "lib/launch/host_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 256, MOST_DIGITS = 9, MOST_HOSTS = 1 << 17 };

typedef struct expansion {
    FILE *out;
    int hosts;
    char name[NAME_BYTES]; /* the one being put together */
} expansion;

static bool expand_name(expansion *state, int length, const char *pattern);

/* Returns the end of the number at `text`, or NULL if there is none. */
static const char *read_number(const char *text, long *number) {
    size_t digits = strspn(text, "0123456789");
    *number = strtol(text, NULL, 10);
    return digits && digits <= MOST_DIGITS ? text + digits : NULL;
}

/* `range` follows an opening bracket, and `rest` the closing one. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each bracket of a name */
static bool expand_ranges(expansion *state, int length, const char *range, const char *rest) {
    for (const char *end; range != rest; range = end + 1) {
        long first;
        end = read_number(range, &first);
        long last = first;
        int width = end ? (int)(end - range) : 0;
        end = end && *end == '-' ? read_number(end + 1, &last) : end;
        if (!end || last < first || (*end != ',' && *end != ']')) {
            return false;
        }
        for (long number = first; number <= last; number++) {
            int added = snprintf(state->name + length, (size_t)(NAME_BYTES - length), "%0*ld",
                                 width, number);
            if (!expand_name(state, length + added, rest)) {
                return false;
            }
        }
    }
    return true;
}

/* Writes each name that starts with `length` bytes of state->name, and goes on as `pattern`. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool expand_name(expansion *state, int length, const char *pattern) {
    size_t plain = strcspn(pattern, "[],");
    if ((size_t)length + plain >= NAME_BYTES || pattern[plain] == ']') {
        return false;
    }
    memcpy(state->name + length, pattern, plain);
    length += (int)plain;
    if (pattern[plain] == '[') {
        const char *closing = strchr(pattern, ']');
        return closing && expand_ranges(state, length, pattern + plain + 1, closing + 1);
    }
    fprintf(state->out, "%s%.*s", state->hosts ? "," : "", length, state->name);
    return length > 0 && ++state->hosts <= MOST_HOSTS;
}

/* The pattern after a well-formed one, or NULL. */
static const char *next_pattern(const char *pattern) {
    for (; *pattern && *pattern != ','; pattern++) {
        pattern += *pattern == '[' ? strcspn(pattern, "]") : 0;
    }
    return *pattern ? pattern + 1 : NULL;
}

char *cs_host_list_expand(cs_value list) {
    char *patterns = strndup(list.chars, (size_t)list.length);
    char *hosts = NULL;
    size_t length;
    expansion state = {.out = open_memstream(&hosts, &length)};
    bool valid = patterns && state.out;
    for (const char *pattern = patterns; valid && pattern;) {
        valid = expand_name(&state, 0, pattern);
        pattern = valid ? next_pattern(pattern) : NULL;
    }
    free(patterns);
    if (state.out && fclose(state.out) == 0 && valid) {
        return hosts;
    }
    free(hosts);
    return NULL;
}
