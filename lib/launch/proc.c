#include "lib/launch/proc.h"

#include "lib/launch/values.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns, to free, the first of the records in /proc/PID/FILE that starts with `start`. */
static char *record_of(int process, const char *file, char separator, const char *start) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", process, file);
    FILE *stream = fopen(path, "re");
    char *record = NULL;
    size_t capacity = 0;
    bool found = false;
    while (stream && !found && getdelim(&record, &capacity, separator, stream) > 0) {
        found = strncmp(record, start, strlen(start)) == 0;
    }
    if (stream) {
        fclose(stream);
    }
    if (!found) {
        free(record);
    }
    return found ? record : NULL;
}

bool cs_proc_file_has(int process, const char *file, const char *part) {
    char *record = record_of(process, file, '\0', "");
    bool has = record && strstr(record, part);
    free(record);
    return has;
}

int cs_proc_parent(int process) {
    char *line = record_of(process, "status", '\n', "PPid:");
    int parent = 0;
    cs_value_integer(cs_value_of(line ? line + strlen("PPid:") : NULL), 1, INT_MAX, &parent);
    free(line);
    return parent;
}

bool cs_proc_program(int process, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", process);
    return realpath(link, path);
}

bool cs_proc_started_with(int process, const char *name) {
    char start[64];
    snprintf(start, sizeof start, "%s=", name);
    char *entry = record_of(process, "environ", '\0', start);
    const char *present = getenv(name);
    bool same = entry && present && strcmp(entry + strlen(start), present) == 0;
    free(entry);
    return same;
}

int cs_proc_generations(const char *name) {
    int count = 0;
    for (int above = getppid(); cs_proc_started_with(above, name); above = cs_proc_parent(above)) {
        count++;
    }
    return count;
}
