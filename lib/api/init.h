/* The start of a job: find the peers, meet them, and make the world. */
#ifndef CS_API_INIT_H
#define CS_API_INIT_H

#include <collshim.h>

typedef struct cs_passed_comm {
    void *handle; /* as the program passed it */
} cs_passed_comm;

/* Makes the world. `comm`, if given, decides its ranks. */
collshim_status cs_job_start(const collshim_config *config, const cs_passed_comm *comm,
                             collshim_group **world);

#endif
