/* `collshim trace`: reads a folder of flight records. A file that cannot be used is named and left
 * out, and makes the exit status 1. */
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/trace/record.h"

#include <dirent.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX ".trace"

typedef struct collection {
    trace_record *records;
    size_t count;
} collection;

static int is_record_name(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && suffix && strcmp(suffix, SUFFIX) == 0;
}

static const char *conflict(const collection *found, const trace_record *record) {
    for (size_t i = 0; i < found->count; i++) {
        const trace_record *other = &found->records[i];
        if (other->group == record->group && other->size != record->size) {
            return "gives its group another size than the files before it";
        }
        if (other->group == record->group && other->rank == record->rank) {
            return "is a second record of the same rank and group";
        }
    }
    return NULL;
}

static bool load_file(collection *found, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        complain("%s is not a regular file", path);
        return false;
    }
    FILE *file = fopen(path, "re");
    if (!file) {
        complain("cannot open %s: %m", path);
        return false;
    }
    trace_record *record = &found->records[found->count];
    trace_problem problem;
    bool valid = trace_record_read(file, record, &problem);
    fclose(file);
    const char *objection = valid ? conflict(found, record) : problem.text;
    if (!objection) {
        found->count++;
        return true;
    }
    complain("%s %s", path, objection);
    if (valid) {
        trace_record_free(record);
    }
    return false;
}

static bool load_folder(collection *found, const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_record_name, alphasort);
    if (count < 0) {
        complain("cannot read the folder %s: %m", folder);
        return false;
    }
    if (count == 0) {
        complain("%s holds no " SUFFIX " files. A job writes them there when it fails, if "
                 "COLLSHIM_TRACE_DIR names the folder.",
                 folder);
    }
    bool complete = count > 0;
    found->records = resized(NULL, (size_t)count, sizeof *found->records);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        complete &= load_file(found, path);
        free(entries[i]);
    }
    free(entries);
    return complete;
}

static int by_group_and_rank(const void *left, const void *right) {
    const trace_record *a = left;
    const trace_record *b = right;
    if (a->group != b->group) {
        return a->group < b->group ? -1 : 1;
    }
    return a->rank - b->rank;
}

static void print_reports(const collection *found) {
    for (size_t first = 0, end = 0; first < found->count; first = end) {
        while (end < found->count && found->records[end].group == found->records[first].group) {
            end++;
        }
        fputs(first ? "\n" : "", stdout);
        print_group_report(stdout, &found->records[first], end - first);
    }
}

static bool write_timeline(const collection *found, const char *path) {
    FILE *file = fopen(path, "we");
    if (file) {
        print_timeline(file, found->records, found->count);
    }
    bool written = file && !ferror(file);
    if (!file || fclose(file) != 0 || !written) {
        complain("cannot write %s: %m", path);
        return false;
    }
    printf("\nWrote %s, which Perfetto opens.\n", path);
    return true;
}

static bool trace(const char *folder, const char *timeline) {
    collection found = {0};
    bool success = load_folder(&found, folder);
    if (found.count > 0) {
        qsort(found.records, found.count, sizeof *found.records, by_group_and_rank);
        print_reports(&found);
        success &= !timeline || write_timeline(&found, timeline);
    }
    for (size_t i = 0; i < found.count; i++) {
        trace_record_free(&found.records[i]);
    }
    free(found.records);
    return success;
}

int trace_command(int argc, char **argv) {
    static const struct option options[] = {{"timeline", required_argument, NULL, 't'}, {0}};
    const char *timeline = NULL;
    for (int option; (option = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (option == ':') {
            complain("--timeline needs the name of a file to write");
            return EXIT_USAGE;
        }
        if (option != 't') {
            return refuse_argument(argv[0],
                                   optopt ? (char[]){'-', (char)optopt, 0} : argv[optind - 1]);
        }
        timeline = optarg;
    }
    if (optind == argc) {
        complain("trace needs the folder that holds the flight records");
        return EXIT_USAGE;
    }
    if (optind + 1 < argc) {
        return refuse_argument(argv[0], argv[optind + 1]);
    }
    return trace(argv[optind], timeline) ? EXIT_SUCCESS : EXIT_FAILURE;
}
