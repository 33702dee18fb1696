/* `collshim status`: where the ranks of this user's jobs are. */
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/status/job.h"

#include <stdlib.h>
#include <string.h>

const char status_options[] =
    "\nIt shows each of your jobs that has a rank on this node, or only JOB, which is the start "
    "of\n"
    "a job's id. Ranks on other nodes answer through the job's own connections.\n";

/* Returns how many are left. */
static size_t keep_only(job *jobs, size_t count, const char *wanted) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!strncasecmp(jobs[i].id, wanted, strlen(wanted))) {
            jobs[kept++] = jobs[i];
        } else {
            free_job(&jobs[i]);
        }
    }
    return kept;
}

static int report(job *jobs, size_t count, bool as_json) {
    int status = EXIT_SUCCESS;
    printf("%s", as_json ? "{\"jobs\": [" : count ? "" : "You have no job on this node.\n");
    for (size_t i = 0; i < count; i++) {
        if (!read_answer(&jobs[i])) {
            complain("job %s runs another version of collshim. Use its command.", jobs[i].id);
            status = EXIT_FAILURE;
        }
        find_culprits(&jobs[i]);
        printf("%s", !i ? "" : as_json ? "," : "\n");
        (as_json ? print_job_as_json : print_job)(&jobs[i]);
        free_job(&jobs[i]);
    }
    printf("%s", as_json ? "]}\n" : "");
    return status;
}

int status_command(int argc, char **argv) {
    bool as_json = false;
    const char *wanted = NULL;
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "--json")) {
            as_json = true;
        } else if (argv[i][0] != '-' && !wanted) {
            wanted = argv[i];
        } else {
            return refuse_argument(argv[0], argv[i]);
        }
    }
    size_t count;
    job *jobs = find_jobs(&count);
    count = keep_only(jobs, count, wanted ? wanted : "");
    int status = EXIT_FAILURE;
    if (wanted && !count) {
        complain("you have no job \"%s\" on this node. `collshim status` gives the ids.", wanted);
    } else {
        ask_jobs(jobs, count);
        status = report(jobs, count, as_json);
    }
    free(jobs);
    return status;
}
