#include "bench/report.h"

#include <inttypes.h>

enum { FORMAT_VERSION = 1 };

static void put_string(FILE *file, const char *text) {
    if (!text) {
        fputs("null", file);
        return;
    }
    fputc('"', file);
    for (; *text; text++) {
        const unsigned char c = (unsigned char)*text;
        fprintf(file, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    }
    fputc('"', file);
}

static void put_key(FILE *file, const char *key, bool first) {
    fputs(first ? "" : ", ", file);
    put_string(file, key);
    fputs(": ", file);
}

void json_begin(FILE *file, const setup *s) {
    const options *o = s->options;
    fprintf(file,
            "{\"format\": \"collshim-bench\", \"version\": %d,\n"
            " \"ranks\": %d, \"nodes\": %d, \"backend\": \"%s\", \"kernels\": \"%s\",\n"
            " \"shared_bytes_per_rank\": %zu, \"shared_buffers\": %s, \"out_of_place\": %s,\n"
            " \"turns\": %zu, \"checked_calls\": %zu, \"threads\": %d, \"eager\": %s,\n"
            " \"average\": %d, \"timed_barrier\": %s, \"offset_elements\": %zu,\n"
            " \"contenders\": {",
            FORMAT_VERSION, s->job->size, s->group.nodes, s->group.name, s->library.kernels,
            s->group.shared_bytes, o->shared ? "true" : "false", o->out_of_place ? "true" : "false",
            o->turns, o->checked_calls, s->group.threads, s->group.eager ? "true" : "false",
            (int)o->average, o->timed_barrier ? "true" : "false", o->offset_elements);
    for (size_t i = 0; i < o->contender_count; i++) {
        put_key(file, o->contenders[i]->name, i == 0);
        put_string(file, s->versions[i]);
    }
    fputs("},\n \"rows\": [", file);
}

void json_row(FILE *file, const setup *s, const bench_call *call, const result *results,
              bool first) {
    const options *o = s->options;
    fprintf(file, "%s\n  {\"operation\": \"%s\", \"dtype\": \"%s\", \"redop\": ", first ? "" : ",",
            call->operation->name, collshim_dtype_name(call->dtype));
    put_string(file, bench_reduces(call) ? collshim_redop_name(call->redop) : NULL);
    const bool fixed_root = call->operation->rooted && o->root != ROTATING_ROOT;
    fprintf(file, fixed_root ? ", \"fixed_root\": %d" : ", \"fixed_root\": null", call->root);
    fprintf(file, ", \"bytes\": %zu, \"count\": %zu, \"results\": {", call->bytes, call->count);
    for (size_t i = 0; i < o->contender_count; i++) {
        const result *r = &results[i];
        if (r->ran) {
            put_key(file, o->contenders[i]->name, i == 0);
            fprintf(file,
                    "{\"median_us\": %.4f, \"min_us\": %.4f, \"max_us\": %.4f, \"wrong\": %" PRIu64
                    "}",
                    r->median * 1e6, r->fastest * 1e6, r->slowest * 1e6, r->wrong);
        }
    }
    fputs("}}", file);
}

void json_end(FILE *file, int64_t peak_bytes_beyond_buffers) {
    fprintf(file, "\n ],\n \"peak_bytes_beyond_buffers\": %" PRId64 "}\n",
            peak_bytes_beyond_buffers);
}
