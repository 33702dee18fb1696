#include "base/arena.h"

#include "base/sizes.h"

#include <stdlib.h>

typedef struct cs_overflow {
    struct cs_overflow *next;
    _Alignas(max_align_t) char room[];
} cs_overflow;

void *cs_arena_take(cs_arena *arena, size_t bytes) {
    if (bytes <= sizeof arena->room - arena->used) {
        void *taken = arena->room + arena->used;
        arena->used += cs_round_up(bytes, _Alignof(max_align_t));
        return taken;
    }
    cs_overflow *extra = malloc(sizeof *extra + bytes);
    if (!extra) {
        return NULL;
    }
    extra->next = arena->overflow;
    arena->overflow = extra;
    return extra->room;
}

void cs_arena_free(cs_arena *arena) {
    for (cs_overflow *next; (next = arena->overflow); free(next)) {
        arena->overflow = next->next;
    }
}
