/* The ways in which a rank can wait for rank 1, for scenarios that end such a wait.
 *
 * An absent rank waits in a barrier of the world, while a copy of the world fails without it. */
#ifndef TESTS_WAITS_H
#define TESTS_WAITS_H

#include "tests/scenarios/scenario.h"

#define RANK_1 "rank 1([^0-9]|$)"

static const trial small_call = {.dtype = COLLSHIM_FLOAT32, .count = 4};
static const trial large_call = {.dtype = COLLSHIM_FLOAT32, .count = 300000};

typedef collshim_status waiting_call(collshim_group *group, double timeout);

waiting_call in_collective, in_polled_collective, in_request, in_recv, in_send, in_recv_from_anyone,
    in_new_group;

#endif
