/* Checks a caller's tensors, and turns them into views. */
#ifndef CS_API_TENSORS_H
#define CS_API_TENSORS_H

#include "base/arena.h"
#include "base/call.h"

typedef struct cs_operand {
    const char *name;
    const collshim_tensor *tensors;
    size_t count;
    size_t turns; /* see cs_view */
    bool written;
} cs_operand;

/* Fills in the view and its bytes. */
collshim_status cs_tensors_view_any(const cs_operand *operand, size_t element, cs_arena *arena,
                                    cs_side *side);

/* The same, and quick for one dense tensor. It sets fields one by one, because copying a struct
 * that was just built stalls the processor for longer than all the rest of this takes. */
static inline collshim_status cs_tensors_view(const cs_operand *operand, size_t element,
                                              cs_arena *arena, cs_side *side) {
    const collshim_tensor *only = operand->tensors;
    if (operand->count != 1 || !only || only->struct_size != sizeof *only || only->dims ||
        !only->data || only->count > PTRDIFF_MAX / CS_WIDEST_ELEMENT) {
        return cs_tensors_view_any(operand, element, arena, side);
    }
    side->view.dense = only->data;
    side->view.spans = NULL;
    side->base = 0;
    side->bytes = side->each = only->count * element;
    side->sizes = NULL;
    return COLLSHIM_OK;
}

/* The bytes of one of the tensors that a side was made from. */
static inline size_t cs_tensor_bytes(const cs_side *side, size_t index) {
    return side->view.spans ? side->view.spans[index].bytes : side->bytes;
}

#endif
