#include "lib/launch/values.h"

#include "base/error.h"
#include "base/hash.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct unit {
    const char *names; /* the first unit of a table needs no name */
    double scale;
} unit;

static const unit no_units[] = {{"", 1}, {NULL, 0}};
static const unit time_units[] = {{"|s|sec|secs|second|seconds", 1},
                                  {"ms", 1e-3},
                                  {"m|min|mins|minute|minutes", 60},
                                  {"h|hour|hours", 3600},
                                  {NULL, 0}};
static const unit size_units[] = {
    {"|b", 1}, {"k|kb|kib", 0x1p10}, {"m|mb|mib", 0x1p20}, {"g|gb|gib", 0x1p30}, {NULL, 0}};

/* <ctype.h> and strtod() follow the application's locale, which a setting must not depend on. */
static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static cs_value trimmed(const char *chars, int length) {
    while (length > 0 && is_space(chars[length - 1])) {
        length--;
    }
    while (length > 0 && is_space(chars[0])) {
        chars++;
        length--;
    }
    return (cs_value){chars, length};
}

cs_value cs_value_of(const char *text) {
    return text ? trimmed(text, (int)strnlen(text, INT_MAX)) : (cs_value){"", 0};
}

cs_value cs_value_take(cs_value *rest, char separator) {
    const char *end = memchr(rest->chars, separator, (size_t)rest->length);
    int length = end ? (int)(end - rest->chars) : rest->length;
    int skipped = length + (end != NULL);
    cs_value taken = trimmed(rest->chars, length);
    *rest = trimmed(rest->chars + skipped, rest->length - skipped);
    return taken;
}

cs_value cs_variable(const char *name) {
    return cs_value_of(name ? getenv(name) : NULL);
}

bool cs_value_equals(cs_value a, cs_value b) {
    return a.length == b.length && memcmp(a.chars, b.chars, (size_t)a.length) == 0;
}

uint64_t cs_value_hash(uint64_t hash, cs_value value) {
    for (int at = 0; at < value.length; at++) {
        hash = cs_hash(hash, (unsigned char)value.chars[at]);
    }
    return cs_hash(hash, 0);
}

int cs_value_choice(cs_value value, const char *choices) {
    for (int position = 0;; position++) {
        int length = (int)strcspn(choices, "|");
        int same = 0;
        while (same < length && same < value.length && lower(value.chars[same]) == choices[same]) {
            same++;
        }
        if (same == length && same == value.length) {
            return position;
        }
        if (!choices[length]) {
            return -1;
        }
        choices += length + 1;
    }
}

/* A decimal number without a sign, and then one of `units`. Returns -1 for anything else. */
static double quantity(cs_value value, const unit *units) {
    double digits = 0;
    double divisor = 1;
    bool has_digit = false;
    bool has_point = false;
    int at = 0;
    for (; at < value.length; at++) {
        char c = value.chars[at];
        if (c >= '0' && c <= '9') {
            digits = 10 * digits + (c - '0');
            divisor *= has_point ? 10 : 1;
            has_digit = true;
        } else if (c == '.' && !has_point) {
            has_point = true;
        } else {
            break;
        }
    }
    cs_value name = trimmed(value.chars + at, value.length - at);
    for (; has_digit && units->names; units++) {
        if (cs_value_choice(name, units->names) >= 0) {
            return digits / divisor * units->scale;
        }
    }
    return -1;
}

static bool is_whole(double number, double least, double most) {
    return number >= least && number <= most && number == (double)(int64_t)number;
}

bool cs_value_text(cs_value value, char *text, size_t capacity) {
    if ((size_t)value.length >= capacity) {
        return false;
    }
    memcpy(text, value.chars, (size_t)value.length);
    text[value.length] = '\0';
    return true;
}

bool cs_value_integer(cs_value value, int least, int most, int *integer) {
    double number = quantity(value, no_units);
    if (!is_whole(number, least, most)) {
        return false;
    }
    *integer = (int)number;
    return true;
}

bool cs_value_seconds(cs_value value, double *seconds) {
    double number = quantity(value, time_units);
    if (!(number > 0)) {
        return false;
    }
    *seconds = number < CS_MOST_SECONDS ? number : CS_MOST_SECONDS;
    return true;
}

bool cs_value_bytes(cs_value value, size_t *bytes) {
    double number = quantity(value, size_units);
    if (!is_whole(number, 0, INT_MAX)) {
        return false;
    }
    *bytes = (size_t)number;
    return true;
}

collshim_status cs_variable_integer(const char *name, int least, int most, int *integer) {
    cs_value value = cs_variable(name);
    if (!cs_value_integer(value, least, most, integer)) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "%s is \"%.*s\", but must be a whole number from %d to %d", name,
                        value.length, value.chars, least, most);
    }
    return COLLSHIM_OK;
}
