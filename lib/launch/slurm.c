#include "lib/launch/slurm.h"

#include "base/error.h"
#include "base/log.h"
#include "lib/launch/child.h"
#include "lib/launch/host_list.h"
#include "lib/launch/socket.h"

#include <limits.h>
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

static bool record_has(int process, const char *file, const char *part) {
    char *record = record_of(process, file, '\0', "");
    bool has = record && strstr(record, part);
    free(record);
    return has;
}

static int task_process(void) {
    int process = 0;
    cs_value_integer(cs_variable("SLURM_TASK_PID"), 1, INT_MAX, &process);
    return process;
}

static int parent_of(int process) {
    char *line = record_of(process, "status", '\n', "PPid:");
    int parent = 0;
    cs_value_integer(cs_value_of(line ? line + strlen("PPid:") : NULL), 1, INT_MAX, &parent);
    free(line);
    return parent;
}

/* No variable tells. A task's parent is titled "slurmstepd: [JOB.STEP]", and where other users'
 * processes are hidden the control group is named after the step. */
bool cs_slurm_in_batch_script(void) {
    if (!task_process() || cs_value_choice(cs_variable("SLURM_PROCID"), "0") != 0) {
        return false;
    }
    return record_has(parent_of(task_process()), "cmdline", ".batch]") ||
           record_has(getpid(), "cgroup", "/step_batch");
}

bool cs_slurm_task_inherited(const char *name) {
    if (!task_process()) {
        return false;
    }
    char start[64];
    snprintf(start, sizeof start, "%s=", name);
    char *entry = record_of(task_process(), "environ", '\0', start);
    const char *present = getenv(name);
    bool same = entry && present && strcmp(entry + strlen(start), present) == 0;
    free(entry);
    return same;
}

/* The parts of a heterogeneous job have numbers of their own. */
static bool is_another_step(cs_value job_and_step) {
    if (cs_slurm_in_batch_script()) {
        return true;
    }
    cs_value job = cs_value_take(&job_and_step, '.');
    return cs_variable_is_set("SLURM_STEP_ID") && !cs_variable_is_set("SLURM_HET_SIZE") &&
           !(cs_value_equals(job, cs_variable("SLURM_JOB_ID")) &&
             cs_value_equals(job_and_step, cs_variable("SLURM_STEP_ID")));
}

bool cs_slurm_pmix_is_left_over(void) {
    cs_value rest = cs_variable("PMIX_NAMESPACE");
    bool slurms = cs_value_choice(cs_value_take(&rest, '.'), "slurm") == 0 &&
                  cs_value_choice(cs_value_take(&rest, '.'), "pmix") == 0;
    return slurms ? is_another_step(rest) : cs_slurm_task_inherited("PMIX_NAMESPACE");
}

bool cs_slurm_pmi_is_left_over(void) {
    return cs_variable_is_set("PMI_JOBID") && !cs_variable_is_set("MPI_LOCALNRANKS") &&
           is_another_step(cs_variable("PMI_JOBID"));
}

static void show_nodes(const void *nodes) {
    execlp("scontrol", "scontrol", "--oneliner", "show", "node", (const char *)nodes, (char *)NULL);
}

/* Replaces `*hosts` by each node's NodeAddr, if the controller tells. */
static void look_up_addresses(double seconds, char **hosts) {
    const char *label = " NodeAddr=";
    char *shown = cs_child_output(show_nodes, getenv("SLURM_STEP_NODELIST"), seconds);
    size_t kept = 0;
    for (const char *next = shown; next && (next = strstr(next, label));) {
        next += strlen(label);
        size_t length = strcspn(next, " \n");
        memmove(shown + kept, next, length);
        kept += length;
        shown[kept++] = ',';
        next += length;
    }
    if (kept) {
        shown[kept - 1] = '\0';
        free(*hosts);
        *hosts = shown;
    } else {
        cs_log(CS_LOG_INFO, "`scontrol show node` gave no address for SLURM_STEP_NODELIST");
        free(shown);
    }
}

/* Asking the controller from every rank is costly, so names that lead to another host are taken. */
collshim_status cs_slurm_step_hosts(double seconds, char **hosts) {
    cs_value list = cs_variable("SLURM_STEP_NODELIST");
    *hosts = cs_host_list_expand(list);
    if (!*hosts) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "SLURM_STEP_NODELIST is \"%.*s\", which is not a list of hosts. Set "
                        "MASTER_ADDR to rank 0's host.",
                        list.length, list.chars);
    }
    cs_value rest = cs_value_of(*hosts);
    cs_value other = cs_value_take(&rest, ',');
    if (rest.length && cs_value_equals(other, cs_variable("SLURMD_NODENAME"))) {
        other = cs_value_take(&rest, ',');
    }
    char name[NI_MAXHOST];
    if (!cs_value_text(other, name, sizeof name) || !cs_socket_leads_away(name)) {
        look_up_addresses(seconds, hosts);
    }
    return COLLSHIM_OK;
}
