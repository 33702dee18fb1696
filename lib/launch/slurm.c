#include "lib/launch/slurm.h"

#include "base/error.h"
#include "base/log.h"
#include "lib/launch/child.h"
#include "lib/launch/host_list.h"
#include "lib/launch/proc.h"
#include "lib/launch/socket.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int task_process(void) {
    int process = 0;
    cs_value_integer(cs_variable("SLURM_TASK_PID"), 1, INT_MAX, &process);
    return process;
}

/* No variable tells. A task's parent is titled "slurmstepd: [JOB.STEP]", and where other users'
 * processes are hidden the control group is named after the step. */
bool cs_slurm_in_batch_script(void) {
    if (!task_process() || cs_value_choice(cs_variable("SLURM_PROCID"), "0") != 0) {
        return false;
    }
    return cs_proc_file_has(cs_proc_parent(task_process()), "cmdline", ".batch]") ||
           cs_proc_file_has(getpid(), "cgroup", "/step_batch");
}

bool cs_slurm_task_inherited(const char *name) {
    return task_process() && cs_proc_started_with(task_process(), name);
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

/* Leaves JOB.STEP in `rest`. */
static bool take_slurms_prefix(cs_value *rest) {
    return cs_value_choice(cs_value_take(rest, '.'), "slurm") == 0 &&
           cs_value_choice(cs_value_take(rest, '.'), "pmix") == 0;
}

bool cs_slurm_pmix_is_foreign(void) {
    cs_value rest = cs_variable("PMIX_NAMESPACE");
    return rest.length && !take_slurms_prefix(&rest);
}

bool cs_slurm_pmix_is_left_over(void) {
    cs_value rest = cs_variable("PMIX_NAMESPACE");
    return take_slurms_prefix(&rest) ? is_another_step(rest)
                                     : cs_slurm_task_inherited("PMIX_NAMESPACE");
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
