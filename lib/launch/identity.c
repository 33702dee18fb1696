#include "lib/launch/identity.h"

#include "base/hash.h"
#include "lib/launch/values.h"

#include <unistd.h>

static uint64_t fingerprint(const char *name) {
    return cs_variable_is_set(name) ? cs_value_hash(0, cs_variable(name)) : 0;
}

static uint64_t batch_job(void) {
    /* The parts of a heterogeneous Slurm job have numbers of their own. */
    const char *names[] = {"SLURM_JOB_ID_HET_GROUP_0", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"};
    uint64_t job = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names && !job; i++) {
        job = fingerprint(names[i]);
    }
    return job;
}

static uint64_t run_of(const cs_launch *launch) {
    if (cs_launcher_is(launch->by, "srun")) {
        return cs_hash(batch_job(), fingerprint("SLURM_STEP_ID"));
    }
    if (launch->by) {
        return fingerprint(launch->by->job);
    }
    bool unnamed = cs_value_choice(cs_variable("TORCHELASTIC_RUN_ID"), "none") == 0;
    return unnamed ? 0 : fingerprint("TORCHELASTIC_RUN_ID");
}

cs_identity cs_identity_of(const cs_launch *launch, const cs_settings *settings) {
    if (settings->job_id[0]) {
        return (cs_identity){.name = cs_hash_text(0, settings->job_id)};
    }
    /* One run may span several batch jobs, as an elastic one does. */
    uint64_t run = run_of(launch);
    return (cs_identity){
        .user = (uint64_t)geteuid() + 1, .run = run, .batch = run ? 0 : batch_job()};
}

const char *cs_identity_difference(const cs_identity *a, const cs_identity *b) {
    if (a->name != b->name) {
        return "COLLSHIM_JOB_ID";
    }
    if (a->user != b->user) {
        return "user";
    }
    if (a->run != b->run) {
        return "TORCHELASTIC_RUN_ID, Slurm step or launcher's job";
    }
    /* A rank that a batch script starts over ssh has no batch job. */
    return a->batch && b->batch && a->batch != b->batch ? "SLURM_JOB_ID, PBS_JOBID or LSB_JOBID"
                                                        : NULL;
}

uint64_t cs_identity_hash(const cs_identity *identity) {
    return cs_hash(cs_hash(cs_hash(identity->name, identity->user), identity->run),
                   identity->batch);
}
