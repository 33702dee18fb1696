/* A trial's dense tensors as if they lay on a device. No byte of input comes before the library
 * asks for it, and each byte of output is kept as it was when the library called it final. */
#include "tests/trial/check.h"
#include "tests/trial/run.h"

#include <collshim/backend.h>
#include <stdlib.h>
#include <string.h>

struct device {
    trial_run *run;
    char *input;
    char *output;
    unsigned char *absent; /* for each byte of the arena, 1 until it has been copied there */
    unsigned char *final;
    atomic_uint polls;
    bool begun;
};

static bool locate(const device *self, const void *data, size_t *start) {
    *start = (uintptr_t)data - (uintptr_t)self->run->arena;
    return *start < self->run->bytes;
}

static void copy_down(device *self, size_t start, size_t bytes) {
    char *arena = self->run->arena;
    for (unsigned char *at; bytes && (at = memchr(self->absent + start, 1, bytes));) {
        size_t first = (size_t)(at - self->absent);
        unsigned char *end = memchr(at, 0, start + bytes - first);
        size_t length = end ? (size_t)(end - at) : start + bytes - first;
        memcpy(arena + first, self->input + first, length);
        memset(at, 0, length);
        bytes -= first + length - start;
        start = first + length;
    }
}

static collshim_status begin(void *context) {
    device *self = context;
    CHECK(!self->begun);
    self->begun = true;
    return COLLSHIM_OK;
}

static collshim_status test_input(void *context, const void *data, size_t bytes, bool *arrived) {
    device *self = context;
    size_t start;
    CHECK(self->begun);
    *arrived = self->polls++ > 1;
    if (*arrived && locate(self, data, &start)) {
        copy_down(self, start, bytes);
    }
    return COLLSHIM_OK;
}

static void output_is_final(void *context, const void *data, size_t bytes) {
    device *self = context;
    size_t start;
    if (locate(self, data, &start)) {
        CHECK_THAT(!memchr(self->final + start, 1, bytes), "some output was final twice");
        memcpy(self->output + start, data, bytes);
        memset(self->final + start, 1, bytes);
    }
}

static collshim_status end(void *context) {
    device *self = context;
    const char *arena = self->run->arena;
    int changed = 0;
    for (size_t at = 0; at < self->run->bytes; at++) {
        changed |= self->final[at] & (arena[at] != self->output[at]);
    }
    CHECK_THAT(!changed, "some output changed after it was final");
    return COLLSHIM_OK;
}

device *device_attach(trial_run *run) {
    device *self = allocate(1, sizeof *self);
    *self = (device){run, allocate(run->bytes, 1), allocate(run->bytes, 1), allocate(run->bytes, 1),
                     .final = allocate(run->bytes, 1)};
    memcpy(self->input, run->arena, run->bytes);
    for (const view *input = run->send.views; input < run->send.views + run->send.length; input++) {
        if (!input->dims) {
            memset(run->arena + input->origin, 0x5a, input->count * input->element);
            memset(self->absent + input->origin, 1, input->count * input->element);
        }
    }
    CHECK_OK(collshim_set_staging(&(collshim_staging){sizeof(collshim_staging), self, begin,
                                                      test_input, output_is_final, end}));
    return self;
}

void device_detach(device *self) {
    copy_down(self, 0, self->run->bytes); /* as a real copy would, even onto a result */
    free(self->input);
    free(self->output);
    free(self->absent);
    free(self->final);
    free(self);
}
