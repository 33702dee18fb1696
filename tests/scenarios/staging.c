/* Staged calls: that copies overlap them, and how they fail. Trials check their results. */
#include "tests/scenarios/scenario.h"

#include <collshim/backend.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct copies {
    bool never_arrive;
    bool break_midway;
    atomic_bool reported;
    atomic_bool overlapped; /* some output was final before all input had been asked for */
    bool ended;
} copies;

static collshim_status begin(void *context) {
    (void)context;
    return COLLSHIM_OK;
}

static collshim_status test_input(void *context, const void *data, size_t bytes, bool *arrived) {
    (void)data, (void)bytes;
    copies *self = context;
    *arrived = !self->never_arrive;
    self->overlapped |= self->reported;
    return self->break_midway && self->reported
               ? collshim_set_error(COLLSHIM_ERROR_SYSTEM, "the device fell off the bus")
               : COLLSHIM_OK;
}

static void output_is_final(void *context, const void *data, size_t bytes) {
    (void)data, (void)bytes;
    ((copies *)context)->reported = true;
}

static collshim_status end(void *context) {
    ((copies *)context)->ended = true;
    return COLLSHIM_OK;
}

/* Rank 0 alone is staged. */
static collshim_status all_reduce(const member *self, collshim_group *group, copies *device) {
    enum { BYTES = 16 * MIB };
    collshim_staging hooks = {sizeof hooks, device, begin, test_input, output_is_final, end};
    char *data = allocate(BYTES, 1);
    CHECK_OK(collshim_set_staging(self->rank ? NULL : &hooks));
    collshim_status status =
        collshim_all_reduce(group, data, data, BYTES, COLLSHIM_INT8, COLLSHIM_SUM, NULL);
    CHECK(collshim_set_staging(NULL) == COLLSHIM_OK);
    free(data);
    return status;
}

static void copies_overlap_the_call(member *self) {
    copies device = {0};
    CHECK_OK(all_reduce(self, self->world, &device));
    CHECK(self->rank || (device.overlapped && device.ended));
    CHECK_ERROR(collshim_set_staging(&(collshim_staging){.struct_size = sizeof(collshim_staging)}),
                COLLSHIM_ERROR_ARGUMENT, "NULL");
}

static void failed_copy_fails_all_ranks(member *self) {
    copies device = {.break_midway = true};
    collshim_group *group = doomed_copy(self);
    CHECK_ERROR(all_reduce(self, group, &device), COLLSHIM_ERROR_SYSTEM,
                "on rank 0: the device fell off the bus");
    CHECK(!device.ended);
    collshim_group_destroy(group);
}

static void stuck_device_times_out(member *self) {
    copies device = {.never_arrive = true};
    collshim_group *group = doomed_copy(self);
    CHECK_OK(collshim_group_set_timeout(group, self->rank ? 60 : 0.3));
    CHECK_ERROR(all_reduce(self, group, &device), COLLSHIM_ERROR_TIMEOUT, "all_reduce");
    collshim_group_destroy(group);
}

const scenario staging_scenarios[] = {{"copies-overlap-the-call", copies_overlap_the_call},
                                      {"failed-copy-fails-all-ranks", failed_copy_fails_all_ranks},
                                      {"stuck-device-times-out", stuck_device_times_out},
                                      {NULL, NULL}};
