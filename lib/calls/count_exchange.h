/* An all-to-all's counts differ by rank, so no signature can cover them. */
#ifndef CS_COUNT_EXCHANGE_H
#define CS_COUNT_EXCHANGE_H

#include "lib/group.h"

/* Runs an all-to-all, and checks that each rank expects what the others send it. That takes one
 * small all-gather first, unless all counts are equal. */
collshim_status cs_survey_and_run(collshim_group *group, cs_call *call);

#endif
