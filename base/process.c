#include "base/process.h"

#include <stdatomic.h>
#include <stdlib.h>

unsigned cs_process_generation;
_Thread_local const char *cs_thread_routine;
_Thread_local volatile sig_atomic_t cs_process_depth;

volatile sig_atomic_t *cs_process_enter(void) {
    cs_process_depth++;
    return &cs_process_depth;
}

/* The list only keeps the memory reachable, so that a leak checker can tell it from a leak. */
typedef struct parked {
    struct parked *next;
    void *memory;
} parked;

static _Atomic(parked *) parking;

void cs_process_park(void *memory) {
    parked *place = malloc(sizeof *place);
    if (place) {
        place->memory = memory;
        place->next = atomic_exchange(&parking, place);
    }
}
