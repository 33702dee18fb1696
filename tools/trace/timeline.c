/* Writes records in Chrome's trace event format, which Perfetto opens. A world rank is a process,
 * and each of its groups a thread. */
#include "tools/trace/record.h"

#include "tools/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct timeline {
    FILE *out;
    uint64_t start_ns;
    uint64_t end_ns; /* where unfinished events are drawn to */
    size_t events;
    int64_t process;
    size_t thread;
} timeline;

static void cover(timeline *line, const trace_events *events) {
    for (size_t i = 0; i < events->count; i++) {
        const trace_event *event = &events->items[i];
        uint64_t end = event->end_ns ? event->end_ns : event->start_ns;
        line->start_ns = event->start_ns < line->start_ns ? event->start_ns : line->start_ns;
        line->end_ns = end > line->end_ns ? end : line->end_ns;
    }
}

static void open_event(timeline *line, const char *phase, const char *name) {
    fprintf(line->out, "%s\n{\"ph\": \"%s\", \"pid\": %" PRId64 ", \"tid\": %zu, \"name\": ",
            line->events++ ? "," : "", phase, line->process, line->thread);
    print_json_string(line->out, name);
}

static void print_microseconds(const timeline *line, const char *name, uint64_t ns) {
    fprintf(line->out, ", \"%s\": %" PRIu64 ".%03" PRIu64, name, ns / 1000, ns % 1000);
}

static void close_event(const timeline *line, const trace_event *event) {
    fprintf(line->out, ", \"args\": {\"number\": %" PRIu64 ", \"status\": ", event->number);
    print_json_string(line->out, event->status);
    fputs("}}", line->out);
}

static void print_label(timeline *line, const char *kind, const char *label) {
    open_event(line, "M", kind);
    fputs(", \"args\": {\"name\": ", line->out);
    print_json_string(line->out, label);
    fputs("}}", line->out);
}

/* Slices of one thread may not overlap, so a call that was queued is drawn from when it could run.
 */
static void print_calls(timeline *line, const trace_events *calls) {
    uint64_t free_from = line->start_ns;
    for (size_t i = 0; i < calls->count; i++) {
        const trace_event *call = &calls->items[i];
        uint64_t start = call->start_ns > free_from ? call->start_ns : free_from;
        uint64_t end = call->end_ns ? call->end_ns : line->end_ns;
        free_from = end > start ? end : start;
        open_event(line, "X", call->description);
        print_microseconds(line, "ts", start - line->start_ns);
        print_microseconds(line, "dur", free_from - start);
        close_event(line, call);
    }
}

/* Messages do overlap, so each is a pair of asynchronous events. */
static void print_messages(timeline *line, const trace_events *messages) {
    for (size_t i = 0; i < messages->count; i++) {
        const trace_event *message = &messages->items[i];
        uint64_t times[] = {message->start_ns, message->end_ns ? message->end_ns : line->end_ns};
        size_t id = line->events;
        for (int side = 0; side < 2; side++) {
            open_event(line, side ? "e" : "b", message->description);
            fprintf(line->out, ", \"cat\": \"message\", \"id2\": {\"local\": \"0x%zx\"}", id);
            print_microseconds(line, "ts", times[side] - line->start_ns);
            close_event(line, message);
        }
    }
}

void print_timeline(FILE *out, const trace_record *records, size_t count) {
    timeline line = {.out = out, .start_ns = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        cover(&line, &records[i].calls);
        cover(&line, &records[i].messages);
    }
    fputs("{\"traceEvents\": [", out);
    for (size_t i = 0; i < count; i++) {
        const trace_record *record = &records[i];
        size_t room = strlen(record->host) + 64;
        char *label = resized(NULL, room, 1);
        line.process = (int64_t)record->world_rank + 1; /* 0 is the kernel's idle process */
        line.thread = i + 1;
        snprintf(label, room, "rank %d on %s", record->world_rank, record->host);
        print_label(&line, "process_name", label);
        snprintf(label, room, "group %016" PRIx64 ", rank %d of %d", record->group, record->rank,
                 record->size);
        print_label(&line, "thread_name", label);
        free(label);
        print_calls(&line, &record->calls);
        print_messages(&line, &record->messages);
    }
    fputs("\n]}\n", out);
}
