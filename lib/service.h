/* Keeps a job's channel moving, and acts on it. */
#ifndef CS_SERVICE_H
#define CS_SERVICE_H

#include "lib/job.h"

/* Opens the channel and, if there are peers, starts the service thread. */
collshim_status cs_service_start(cs_job *job);

/* Call without the job's lock. */
void cs_service_stop(cs_job *job);

/* The rest need the job's lock. */

/* One pass over the channel. Returns whether anything moved. */
bool cs_service_progress(cs_job *job);

/* Has the service thread take over what the caller leaves under way. */
void cs_service_hand_over(cs_job *job);

/* One turn of a loop that waits for channel: makes progress or, if there is none, drops the lock
 * for a pause. Returns the seconds since the wait began. */
double cs_service_poll(cs_job *job, cs_wait *wait);

#endif
