/* One rank's flight record of one group, as read from its file. */
#ifndef TOOLS_TRACE_RECORD_H
#define TOOLS_TRACE_RECORD_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Strings point into the record's text, and hold no control characters. */
typedef struct trace_event {
    uint64_t number;
    uint64_t start_ns;
    uint64_t end_ns; /* 0 if unfinished, and otherwise not before the start */
    uint64_t signature;
    const char *status;
    const char *description;
} trace_event;

typedef struct trace_events {
    trace_event *items;
    size_t count;
} trace_events;

typedef struct trace_record {
    char *text;
    uint64_t group;
    int rank;
    int size;
    int world_rank;
    const char *backend;
    const char *host;
    const char *error;  /* NULL unless the group failed */
    trace_events calls; /* numbered consecutively, from 1 or above */
    trace_events messages;
} trace_record;

typedef struct trace_problem {
    char text[160]; /* goes after the file's name */
} trace_problem;

/* On failure there is nothing to free. */
bool trace_record_read(FILE *file, trace_record *record, trace_problem *problem);
void trace_record_free(trace_record *record);

/* Both take records sorted by group, and then by rank with none twice. */
void print_group_report(FILE *out, const trace_record *records, size_t count); /* of one group */
void print_timeline(FILE *out, const trace_record *records, size_t count);

#endif
