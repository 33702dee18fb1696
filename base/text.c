#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { MOST_RANGES = 12 };

cs_text cs_text_in(char *buffer, size_t capacity) {
    buffer[0] = '\0';
    return (cs_text){buffer, capacity, 0, false};
}

void cs_text_add_list(cs_text *text, const char *format, va_list arguments) {
    size_t room = text->capacity - text->length;
    if (text->full) {
        return;
    }
    int wanted = vsnprintf(text->chars + text->length, room, format, arguments);
    if (wanted >= 0 && (size_t)wanted < room) {
        text->length += (size_t)wanted;
        return;
    }
    size_t end = text->capacity - sizeof "...";
    while (end > 0 && (text->chars[end] & 0xc0) == 0x80) { /* inside a character of UTF-8 */
        end--;
    }
    memcpy(text->chars + end, "...", sizeof "...");
    text->length = end + strlen("...");
    text->full = true;
}

void cs_text_add(cs_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cs_text_add_list(text, format, arguments);
    va_end(arguments);
}

void cs_text_copy(char *buffer, size_t capacity, const char *source) {
    cs_text text = cs_text_in(buffer, capacity);
    cs_text_add(&text, "%s", source);
}

void cs_text_add_ranks(cs_text *text, const bool *chosen, int size) {
    int left = 0;
    for (int rank = 0; rank < size; rank++) {
        left += chosen[rank];
    }
    cs_text_add(text, left == 1 ? "rank" : "ranks");
    int ranges = 0;
    for (int first = 0; first < size && ranges < MOST_RANGES; first++) {
        if (!chosen[first]) {
            continue;
        }
        int last = first;
        while (last + 1 < size && chosen[last + 1]) {
            last++;
        }
        cs_text_add(text, ranges++ ? ", %d" : " %d", first);
        if (last > first) {
            cs_text_add(text, "-%d", last);
        }
        left -= last - first + 1;
        first = last;
    }
    if (left > 0) {
        cs_text_add(text, " and %d more", left);
    }
}
