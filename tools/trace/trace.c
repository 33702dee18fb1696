/* `collshim trace`: reads a folder of flight records. A file that cannot be used is named and left
 * out, and makes the exit status 1. */
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/trace/record.h"

#include <dirent.h>
#include <getopt.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SUFFIX ".trace"

typedef struct collection {
    trace_record *records;
    size_t count;
    void *groups; /* search trees over the records, while they are read */
    void *ranks;
} collection;

static int is_record_name(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && suffix && strcmp(suffix, SUFFIX) == 0;
}

static int by_group(const void *left, const void *right) {
    const trace_record *a = left;
    const trace_record *b = right;
    return (a->group > b->group) - (a->group < b->group);
}

static int by_group_and_rank(const void *left, const void *right) {
    int order = by_group(left, right);
    return order ? order : ((const trace_record *)left)->rank - ((const trace_record *)right)->rank;
}

/* The record in the tree that is equal to this one, which is added if there is none. */
static const trace_record *first_like(const trace_record *record, void **tree,
                                      int (*compare)(const void *, const void *)) {
    const trace_record **node = tsearch(record, tree, compare);
    if (!node) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return *node;
}

static const char *conflict(collection *found, const trace_record *record) {
    if (first_like(record, &found->groups, by_group)->size != record->size) {
        return "gives its group another size than the files before it";
    }
    if (first_like(record, &found->ranks, by_group_and_rank) != record) {
        return "is a second record of the same rank and group";
    }
    return NULL;
}

static void keep(void *record) {
    (void)record;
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
    tdestroy(found->groups, keep);
    tdestroy(found->ranks, keep);
    return complete;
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

/* getopt() stops at one byte of a short option, which may be only part of a character. */
static int refuse_option(char **argv) {
    const char *next = argv[optind];
    bool within_next = optopt && next && next[0] == '-' && next[1] == (char)optopt;
    return refuse_argument(argv[0], within_next ? next : argv[optind - 1]);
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
            return refuse_option(argv);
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
