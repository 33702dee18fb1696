/* Reads a flight record: lines of tab-separated fields. Times are nanoseconds since 1970.
 *
 *     collshim-trace  VERSION
 *     group    ID  RANK  SIZE  WORLD_RANK  BACKEND  HOST
 *     call     NUMBER  START  END  STATUS  SIGNATURE  DESCRIPTION      (any number of these)
 *     message  NUMBER  START  END  STATUS  SIGNATURE  DESCRIPTION      (likewise)
 *     error    TEXT                                                    (if the group failed)
 *     end
 */
#include "tools/trace/record.h"

#include "tools/output.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "collshim-trace\t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { FORMAT_VERSION = 1, LARGEST_FILE = 16 << 20, BLOCK_BYTES = 1 << 16 };

#define refuse(problem, ...) (snprintf((problem)->text, sizeof(problem)->text, __VA_ARGS__), false)

/* Stops a little past LARGEST_FILE. Makes control characters harmless to a terminal. */
static char *read_text(FILE *file, size_t *length) {
    char *text = NULL;
    *length = 0;
    for (size_t got = BLOCK_BYTES; got == BLOCK_BYTES && *length <= LARGEST_FILE; *length += got) {
        text = resized(text, *length + BLOCK_BYTES + 1, 1);
        got = fread(text + *length, 1, BLOCK_BYTES, file);
    }
    for (char *c = text; c < text + *length; c++) {
        if (*c == '\r') {
            *c = ' ';
        } else if (iscntrl((unsigned char)*c) && *c != '\t' && *c != '\n') {
            *c = '?';
        }
    }
    text[*length] = '\0';
    return resized(text, *length + 1, 1);
}

/* The next line that is not blank, without white space at its end, or NULL. */
static char *next_line(char **rest, int *number) {
    for (char *line; (line = strsep(rest, "\n"));) {
        size_t length = strlen(line);
        while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t')) {
            line[--length] = '\0';
        }
        ++*number;
        if (length > 0) {
            return line;
        }
    }
    return NULL;
}

static bool read_number(char **fields, int base, uint64_t most, uint64_t *number) {
    const char *field = strsep(fields, "\t");
    if (!field || !isxdigit((unsigned char)*field)) {
        return false;
    }
    char *end;
    errno = 0;
    *number = strtoull(field, &end, base);
    return errno == 0 && *end == '\0' && *number <= most;
}

static bool read_int(char **fields, int *integer) {
    uint64_t number = 0;
    bool valid = read_number(fields, 10, INT_MAX, &number);
    *integer = (int)(number & INT_MAX);
    return valid;
}

static bool read_group(char *fields, trace_record *record) {
    if (!read_number(&fields, 16, UINT64_MAX, &record->group) ||
        !read_int(&fields, &record->rank) || !read_int(&fields, &record->size) ||
        !read_int(&fields, &record->world_rank)) {
        return false;
    }
    record->backend = strsep(&fields, "\t");
    record->host = fields ? fields : "";
    return record->backend && record->rank < record->size;
}

static bool read_event(char *fields, trace_events *events) {
    trace_event event;
    if (!read_number(&fields, 10, INT64_MAX, &event.number) ||
        !read_number(&fields, 10, INT64_MAX, &event.start_ns) ||
        !read_number(&fields, 10, INT64_MAX, &event.end_ns)) {
        return false;
    }
    event.status = strsep(&fields, "\t");
    if (!read_number(&fields, 16, UINT64_MAX, &event.signature) || !fields) {
        return false;
    }
    event.description = fields;
    if (event.end_ns != 0 && event.end_ns < event.start_ns) {
        event.end_ns = event.start_ns; /* the clock was set back */
    }
    if ((events->count & (events->count - 1)) == 0) {
        events->items = resized(events->items, 2 * events->count, sizeof event);
    }
    events->items[events->count++] = event;
    return true;
}

static bool last_call_follows(const trace_events *calls) {
    const trace_event *last = &calls->items[calls->count - 1];
    return last->number > 0 && last->number == calls->items[0].number + calls->count - 1;
}

static bool read_line(char *fields, trace_record *record) {
    const char *kind = strsep(&fields, "\t");
    if (!record->backend) {
        return strcmp(kind, "group") == 0 && read_group(fields, record);
    }
    if (strcmp(kind, "call") == 0) {
        return read_event(fields, &record->calls) && last_call_follows(&record->calls);
    }
    if (strcmp(kind, "message") == 0) {
        return read_event(fields, &record->messages);
    }
    record->error = fields;
    return strcmp(kind, "error") == 0 && fields;
}

static bool read_version(char *line, trace_problem *problem) {
    uint64_t version;
    if (!line) {
        return refuse(problem, "is empty");
    }
    line += strncmp(line, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    if (strncmp(line, SIGNATURE, strlen(line)) == 0) {
        return refuse(problem, "is cut off in its first line");
    }
    char *fields = strncmp(line, SIGNATURE, strlen(SIGNATURE)) ? NULL : line + strlen(SIGNATURE);
    if (!read_number(&fields, 10, UINT64_MAX, &version) || version == 0) {
        return refuse(problem, "is not a collshim flight record");
    }
    return version <= FORMAT_VERSION ||
           refuse(problem,
                  "has format version %" PRIu64 ", and this collshim reads up to %d. "
                  "Use a newer one",
                  version, FORMAT_VERSION);
}

static bool read_lines(size_t length, trace_record *record, trace_problem *problem) {
    char *rest = record->text;
    int number = 0;
    if (!read_version(next_line(&rest, &number), problem)) {
        return false;
    }
    if (length > LARGEST_FILE) {
        return refuse(problem, "is over %d MiB, which no flight record is", LARGEST_FILE >> 20);
    }
    for (char *line; (line = next_line(&rest, &number));) {
        if (record->backend && strcmp(line, "end") == 0) {
            return !next_line(&rest, &number) ||
                   refuse(problem, "goes on after its end, at line %d", number);
        }
        if (rest && !read_line(line, record)) {
            return refuse(problem, "is damaged at line %d", number);
        }
    }
    return refuse(problem, "is cut off at line %d", number);
}

bool trace_record_read(FILE *file, trace_record *record, trace_problem *problem) {
    size_t length;
    *record = (trace_record){.text = read_text(file, &length)};
    bool valid =
        ferror(file) ? refuse(problem, "cannot be read: %m") : read_lines(length, record, problem);
    if (!valid) {
        trace_record_free(record);
    }
    return valid;
}

void trace_record_free(trace_record *record) {
    free(record->text);
    free(record->calls.items);
    free(record->messages.items);
}
