/* Very many messages at once. Finding each by a search of the rest would take minutes. */
#include "tests/scenarios/scenario.h"

#include <stdlib.h>

enum { MESSAGES = 60000 };

static void wait_for_all(collshim_request **requests) {
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_OK(collshim_request_wait(requests[i], 0));
        collshim_request_destroy(requests[i]);
    }
}

/* Ranks 1 and 2 send first, and rank 0 takes the later one's messages, last tag first. */
static void early_messages(const member *self, int tags, int32_t *values,
                           collshim_request **requests) {
    for (int sender = 1; sender <= 2; sender++) {
        for (int i = 0; i < MESSAGES && self->rank == sender; i++) {
            values[i] = sender * MESSAGES + i;
            CHECK_OK(collshim_send(self->world, &values[i], 1, COLLSHIM_INT32, 0, i % tags,
                                   &requests[i]));
        }
        CHECK_OK(collshim_barrier(self->world, NULL));
    }
    for (int sender = 2; sender >= 1 && self->rank == 0; sender--) {
        for (int i = 0; i < MESSAGES; i++) {
            int tag = tags - 1 - i % tags;
            int source = sender == 1 && i % 2 ? COLLSHIM_ANY_SOURCE : sender;
            CHECK_OK(collshim_recv(self->world, &values[i], 1, COLLSHIM_INT32, source, tag, NULL,
                                   &requests[i]));
        }
        wait_for_all(requests);
        for (int i = 0; i < MESSAGES; i++) {
            CHECK(values[i] == sender * MESSAGES + (tags == 1 ? i : tags - 1 - i));
        }
    }
    if (self->rank == 1 || self->rank == 2) {
        wait_for_all(requests);
    }
}

/* Receives with and without a source take a tag's messages in the order that they were posted. */
static void early_receives(const member *self, int32_t *values, collshim_request **requests) {
    for (int i = 0; i < MESSAGES && self->rank == 0; i++) {
        int source = i % 3 ? 1 : COLLSHIM_ANY_SOURCE;
        CHECK_OK(collshim_recv(self->world, &values[i], 1, COLLSHIM_INT32, source, i / 4, NULL,
                               &requests[i]));
    }
    CHECK_OK(collshim_barrier(self->world, NULL));
    for (int tag = MESSAGES / 4 - 1; tag >= 0 && self->rank == 1; tag--) {
        for (int32_t value = 4 * tag; value < 4 * tag + 4; value++) {
            CHECK_OK(collshim_send(self->world, &value, 1, COLLSHIM_INT32, 0, tag, NULL));
        }
    }
    if (self->rank == 0) {
        wait_for_all(requests);
        for (int i = 0; i < MESSAGES; i++) {
            CHECK(values[i] == i);
        }
    }
}

/* Needs three ranks or more. */
static void backlogs(member *self) {
    int32_t *values = allocate(MESSAGES, sizeof *values);
    collshim_request **requests = allocate(MESSAGES, sizeof(collshim_request *));
    double start = seconds_now();
    early_messages(self, 1, values, requests);
    early_messages(self, MESSAGES, values, requests);
    early_receives(self, values, requests);
    check_duration(start, 0, 10);
    free(requests);
    free(values);
}

const scenario backlog_scenarios[] = {{"backlogs", backlogs}, {NULL, NULL}};
