/* The input is flight records, with a NUL between one and the next. */
#include "tests/fuzz/target.h"
#include "tools/trace/record.h"

#include <string.h>

enum { MOST_RECORDS = 4 };

static bool follows(const trace_record *record, const trace_record *previous) {
    return record->group == previous->group && record->size == previous->size &&
           record->rank > previous->rank;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trace_record records[MOST_RECORDS];
    size_t count = 0;
    for (size_t at = 0; at < size && count < MOST_RECORDS;) {
        size_t length = strnlen((const char *)data + at, size - at);
        FILE *file = fmemopen((void *)(data + at), length, "r");
        trace_problem problem;
        if (!trace_record_read(file, &records[count], &problem)) {
            assert(problem.text[0]);
        } else if (count == 0 || follows(&records[count], &records[count - 1])) {
            count++;
        } else {
            trace_record_free(&records[count]);
        }
        fclose(file);
        at += length + 1;
    }
    if (count > 0) {
        FILE *out = fopen("/dev/null", "w");
        print_group_report(out, records, count);
        print_timeline(out, records, count);
        fclose(out);
    }
    while (count > 0) {
        trace_record_free(&records[--count]);
    }
    return 0;
}
