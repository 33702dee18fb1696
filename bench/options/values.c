#include "bench/options/values.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

bool speaks;

/* The other ranks linger, since the first one to fail makes the launcher end rank 0 too. */
void refuse(const char *format, ...) {
    if (speaks) {
        va_list arguments;
        va_start(arguments, format);
        fputs("collshim-bench: ", stderr);
        vfprintf(stderr, format, arguments);
        fputs("\nSee collshim-bench --help.\n", stderr);
        va_end(arguments);
    } else {
        sleep(1);
    }
    exit(EXIT_USAGE);
}

/* The power of two that K, M or G stands for, or 0. */
static int shift_of(char unit) {
    static const char units[] = "KMG";
    const char *found = unit ? strchr(units, toupper((unsigned char)unit)) : NULL;
    return found ? 10 * (int)(found - units + 1) : 0;
}

size_t parse_number(const char *flag, const char *text, size_t least, size_t most) {
    char *end;
    const unsigned long long number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    const int shift = shift_of(*end);
    if (!isdigit((unsigned char)*text) || end[shift != 0] || number > most >> shift ||
        number << shift < least) {
        refuse("%s takes a whole number from %zu to %zu, not '%s'", flag, least, most, text);
    }
    return number << shift;
}

/* nccl-tests ignores whatever follows the unit. Here that must spell bytes, or it is a slip. */
size_t parse_size(const char *flag, const char *text) {
    char *end;
    const double number = strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    const int shift = shift_of(*unit);
    const char *rest = unit + (shift != 0);
    const bool in_bytes =
        !*rest || strcasecmp(rest, "B") == 0 || (shift && strcasecmp(rest, "iB") == 0);
    const double bytes = ldexp(number, shift);
    if (end == text || !in_bytes || !(bytes >= 0 && bytes <= 0x1p40)) {
        refuse("%s takes a size from 0 to 1024G, such as 4096, 4K, 8MB or 1.5G, not '%s'", flag,
               text);
    }
    return (size_t)bytes;
}
