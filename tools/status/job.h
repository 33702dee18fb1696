/* A running job, as its ranks describe it. lib/control/account.h has the format. */
#ifndef TOOLS_STATUS_JOB_H
#define TOOLS_STATUS_JOB_H

#include <stdbool.h>
#include <stddef.h>

/* A rank's process on this node. */
typedef struct process {
    int pid;
    int rank;
    bool is_stopped;
    char socket[64];
} process;

typedef struct call {
    double seconds;
    const char *group_id;
    const char *group;
    const char *words; /* NULL if there is no such call */
    unsigned long long collective;
    const char *may_await;
    size_t digits; /* of that */
    bool any_will_do;
} call;

typedef enum rank_state { SILENT, STOPPED, LOST, LEFT, OUTSIDE, WAITING } rank_state;

typedef struct rank {
    rank_state state;
    int pid; /* 0 if it is not known */
    const char *host;
    const char *progress;
    const char *failure;
    call last; /* that it has finished */
    call *waits;
    size_t wait_count;
    bool is_culprit;
    bool is_deadlocked;
} rank;

typedef struct job {
    char id[17];
    char program[128];
    process *processes;
    size_t process_count;
    char *answer; /* which the strings below point into */
    int size;     /* 0 if no rank has answered */
    const char *backend;
    rank *ranks;
} job;

/* This user's jobs on this node. */
job *find_jobs(size_t *count);

/* Asks all at once, and fills in each `answer` that comes. */
void ask_jobs(job *jobs, size_t count);

/* Returns false if the answer is in another format. */
bool read_answer(job *asked);

bool awaits(const job *asked, const call *wait, int peer);
void find_culprits(job *asked);

void print_job(const job *asked);
void print_job_as_json(const job *asked);

void free_job(job *asked);

#endif
