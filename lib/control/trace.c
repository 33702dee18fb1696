#include "lib/control/trace.h"

#include "base/descriptors.h"
#include "base/limits.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };

/* The last field of a line. Tabs and line ends in it become spaces. */
static void end_line(FILE *file, const char *text) {
    for (; *text; text++) {
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, file);
    }
    fputc('\n', file);
}

static void write_records(FILE *file, const char *kind, const cs_history *history) {
    uint64_t latest = cs_sequence_latest(&history->sequence);
    uint64_t unshown = atomic_load(&history->unshown);
    for (uint64_t number = latest > CS_RECORDS ? latest - CS_RECORDS + 1 : 1; number <= latest;
         number++) {
        cs_record record;
        if (number <= unshown || !cs_recorder_read(&history->recorder, number, &record)) {
            continue;
        }
        char call[512];
        cs_text text = cs_text_in(call, sizeof call);
        cs_text_add_call(&text, &record.summary);
        fprintf(file, "%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\t%016" PRIx64 "\t", kind,
                number - unshown, record.start, record.end,
                record.end ? collshim_status_name(record.status) : "pending",
                record.summary.signature);
        end_line(file, call);
    }
}

static void write_group(FILE *file, const cs_members *group) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    fprintf(file, "collshim-trace\t%d\ngroup\t%016" PRIx64 "\t%d\t%d\t%d\t%s\t", FORMAT_VERSION,
            group->id, group->rank, group->size, group->control->rank, group->backend);
    end_line(file, host);
    write_records(file, "call", &group->collectives);
    write_records(file, "message", &group->transfers);
    if (cs_members_failure(group) != COLLSHIM_OK) {
        fputs("error\t", file);
        end_line(file, group->health.message);
    }
    fputs("end\n", file);
}

/* A failure here shows when the file is opened. */
static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, ACCESSPERMS);
        *slash = '/';
    }
}

collshim_status cs_trace_write(const cs_members *group, const char *folder) {
    CS_RESERVE_STANDARD_DESCRIPTORS();
    CS_SURVIVE_FILE_SIZE_LIMIT();
    char path[PATH_MAX];
    char draft[PATH_MAX + 32];
    int length = snprintf(path, sizeof path, "%s/collshim-%016" PRIx64 "-rank%d.trace", folder,
                          group->id, group->rank);
    if (length < 0 || (size_t)length >= sizeof path) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the name of the trace folder is too long");
    }
    /* Written under another name first, so that a failure never spoils an earlier record. */
    snprintf(draft, sizeof draft, "%s.%d", path, (int)syscall(SYS_gettid));
    make_folders(path);
    FILE *file = fopen(draft, "we");
    bool written = file;
    if (file) {
        write_group(file, group);
        written = !ferror(file);
        written = !fclose(file) && written && !rename(draft, path);
    }
    if (!written) {
        cs_error_format("cannot write the flight record %s: %m.%s", path, cs_limit_advice(errno));
        unlink(draft);
    }
    return written ? COLLSHIM_OK : COLLSHIM_ERROR_SYSTEM;
}
