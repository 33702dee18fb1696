#include "tools/output.h"

#include "tools/commands.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void complain(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "collshim: %s\n", line);
}

int refuse_argument(const char *command, const char *argument) {
    complain("%s does not take \"%s\". See `collshim %s --help`.", command, argument, command);
    return EXIT_USAGE;
}

void *resized(void *array, size_t count, size_t size) {
    array = reallocarray(array, count ? count : 1, size);
    if (!array) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return array;
}

/* The bytes in the UTF-8 character that starts here, or 0 if none does. */
static int character_length(const unsigned char *bytes) {
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) {
        return bytes[0] < 0x80;
    }
    int length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    unsigned code = bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

void print_json_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = character_length(at);
        if (length == 0) {
            fputs("\\ufffd", out);
        } else if (*at < ' ') {
            fprintf(out, "\\u%04x", *at);
        } else {
            fprintf(out, "%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length, at);
        }
        at += length ? length : 1;
    }
    fputc('"', out);
}

void ranges_add_span(ranges *list, int first, int last) {
    enum { ROOM = sizeof ", 2147483647-2147483647, ..." };
    if (first > last) {
        return;
    }
    if (list->count == 0 || first - 1 != list->last) {
        list->first = first;
        list->last_at =
            list->last_at + ROOM <= sizeof list->text ? strlen(list->text) : list->last_at;
    }
    list->last = last;
    list->count += (size_t)(last - first) + 1;

    char *at = list->text + list->last_at;
    size_t room = sizeof list->text - list->last_at;
    const char *separator = list->last_at ? ", " : "";
    if (room < ROOM) {
        snprintf(at, room, ", ...");
    } else if (list->first == last) {
        snprintf(at, room, "%s%d", separator, last);
    } else {
        snprintf(at, room, "%s%d-%d", separator, list->first, last);
    }
}

void print_json_member(const char *before, const char *name, const char *value) {
    printf("%s\"%s\": ", before, name);
    if (value && *value) {
        print_json_string(stdout, value);
    } else {
        printf("null");
    }
}
