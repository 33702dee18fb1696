/* Compares the settings that shape a job's plans, which must be the same on all its ranks. */
#ifndef CS_API_TERMS_H
#define CS_API_TERMS_H

#include "lib/api/job.h"

/* All ranks call it. Also settles what depends on each rank's processor in job->terms. */
collshim_status cs_agree_on_terms(cs_job *job, const collshim_rendezvous *rendezvous);

#endif
