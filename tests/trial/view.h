/* Where a tensor's elements lie within one block of memory, the arena. */
#ifndef TESTS_VIEW_H
#define TESTS_VIEW_H

#include <collshim.h>

typedef enum layout {
    LAYOUT_DENSE,
    LAYOUT_UNALIGNED,
    LAYOUT_STEPPED, /* x[::2] */
    LAYOUT_REVERSED,
    LAYOUT_SHAPED, /* dense, but described in three dimensions; those above have one */
    LAYOUT_TRANSPOSED,
    LAYOUT_PADDED_ROWS,
    LAYOUTS
} layout;

enum { GUARD_BYTES = 64, VIEW_DIMS = 3 };

typedef struct view {
    size_t count;
    size_t element; /* bytes */
    size_t origin;  /* of the first element in the arena */
    int dims;       /* 0 if dense */
    int64_t shape[VIEW_DIMS];
    int64_t strides[VIEW_DIMS];
} view;

/* Places a tensor between guards at `*end`, and moves that past it. */
view view_place(layout kind, size_t count, size_t element, size_t *end);

/* Part of a view that has at most one dimension. */
view view_slice(const view *whole, size_t first, size_t count);

size_t view_offset(const view *tensor, size_t index);

/* Sets `count` elements from `first` on to `pattern`, repeated every `period` elements. */
void view_fill(const view *tensor, char *arena, size_t first, size_t count, const char *pattern,
               size_t period);

/* The result points into `tensor`. */
collshim_tensor view_describe(const view *tensor, char *arena);

#endif
