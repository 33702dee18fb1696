/* Tells the ranks of one job from those of another that has come to the same place. */
#ifndef CS_LAUNCH_IDENTITY_H
#define CS_LAUNCH_IDENTITY_H

#include "lib/launch/launch.h"

#define CS_JOINING_ADVICE                                                                          \
    "Give each job its own MASTER_PORT or COLLSHIM_RENDEZVOUS_DIR. If they are meant to be one "   \
    "job, set COLLSHIM_JOB_ID to the same name on all ranks."

/* Fingerprints, each 0 where it does not apply. */
typedef struct cs_identity {
    uint64_t name; /* COLLSHIM_JOB_ID, which replaces the rest */
    uint64_t user;
    uint64_t run;   /* torchrun's run id, or the launcher's job */
    uint64_t batch; /* the scheduler's job */
} cs_identity;

cs_identity cs_identity_of(const cs_launch *launch, const cs_settings *settings);

/* What shows that they are of different jobs, such as "user"; NULL if nothing does. */
const char *cs_identity_difference(const cs_identity *a, const cs_identity *b);

uint64_t cs_identity_hash(const cs_identity *identity);

#endif
