/* Judges the facts of a job, and says how to fix what is wrong. */
#ifndef TOOLS_DOCTOR_FINDINGS_H
#define TOOLS_DOCTOR_FINDINGS_H

#include "tools/doctor/facts.h"

#include <collshim.h>
#include <stdio.h>

typedef enum severity { FINE, NOTE, WARNING, FAILURE } severity;

typedef struct report {
    FILE *out; /* NULL on ranks that only want the verdict */
    severity worst;
} report;

typedef struct job_facts {
    collshim_launch_info launch;
    const collshim_group_info *group; /* NULL if the job did not start */
    const rank_facts *ranks;
    int rank_count; /* 1 if the job did not start */
} job_facts;

void report_finding(report *findings, severity level, const char *topic, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Follows a finding. */
void report_fix(const report *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void examine_job(report *findings, const job_facts *job);

#endif
