/* Memory that lives as long as a call. Small calls need no allocation. */
#ifndef CS_BASE_ARENA_H
#define CS_BASE_ARENA_H

#include <stddef.h>

typedef struct cs_arena {
    size_t used;
    struct cs_overflow *overflow;
    _Alignas(max_align_t) char room[512];
} cs_arena;

static inline void cs_arena_init(cs_arena *arena) {
    arena->used = 0;
    arena->overflow = NULL;
}

/* NULL if there is no memory. */
void *cs_arena_take(cs_arena *arena, size_t bytes);

void cs_arena_free(cs_arena *arena);

#endif
