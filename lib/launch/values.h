/* Reads values as people type them: in any case, with spaces around them, and with units. */
#ifndef CS_LAUNCH_VALUES_H
#define CS_LAUNCH_VALUES_H

#include <collshim.h>

/* About 31 years: as good as no deadline, and safe to add to any clock. */
#define CS_MOST_SECONDS 1e9

/* Text that need not end in a NUL. Print it with "%.*s". */
typedef struct cs_value {
    const char *chars;
    int length;
} cs_value;

/* `text` without the white space around it. NULL is empty. */
cs_value cs_value_of(const char *text);

/* Takes the text up to the first `separator`, or all of it, off the front of `rest`. Neither keeps
 * the separator, or white space around it. */
cs_value cs_value_take(cs_value *rest, char separator);

/* An environment variable. One that is unset is empty, and so is that of a NULL name. */
cs_value cs_variable(const char *name);

static inline bool cs_variable_is_set(const char *name) {
    return cs_variable(name).length > 0;
}

/* Each returns false, and writes nothing, if the value is not of its kind. None is negative. */
bool cs_value_text(cs_value value, char *text, size_t capacity);
bool cs_value_integer(cs_value value, int least, int most, int *integer);
bool cs_value_seconds(cs_value value, double *seconds); /* "90", "90s", "1.5m"; above zero */
bool cs_value_bytes(cs_value value, size_t *bytes);     /* "4096", "64K", "1 MiB" */

bool cs_value_equals(cs_value a, cs_value b);
uint64_t cs_value_hash(uint64_t hash, cs_value value);

/* The position of the value among `choices`, which look like "a|b|c", or -1. */
int cs_value_choice(cs_value value, const char *choices);

/* Fails with COLLSHIM_ERROR_LAUNCH unless the variable is a whole number in this range. */
collshim_status cs_variable_integer(const char *name, int least, int most, int *integer);

#endif
