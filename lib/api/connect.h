/* Connects ranks that have met: shares memory within nodes, and opens a transport between them. */
#ifndef CS_API_CONNECT_H
#define CS_API_CONNECT_H

#include "lib/api/job.h"

/* All ranks call it, once job->control has the rank and the size. */
collshim_status cs_connect(cs_job *job, const collshim_config *config,
                           const collshim_rendezvous *rendezvous);

#endif
