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

/* The struct_size of a program built with release 0.1.0. */
enum { CS_TENSOR_WITHOUT_STORAGE = offsetof(collshim_tensor, storage_offset) };

/* Whether the tensor's storage holds `below` bytes before its `data`, and `above` from there on. */
static inline bool cs_storage_holds(const collshim_tensor *tensor, size_t below, size_t above) {
    if (tensor->struct_size < sizeof *tensor || !(tensor->storage_offset | tensor->storage_bytes)) {
        return true;
    }
    return below <= tensor->storage_offset && tensor->storage_offset <= tensor->storage_bytes &&
           above <= tensor->storage_bytes - tensor->storage_offset;
}

/* Fills in the view and its bytes. */
collshim_status cs_tensors_view_any(const cs_operand *operand, size_t element, cs_arena *arena,
                                    cs_side *side);

/* The same, and quick for one dense tensor. It sets fields one by one, because copying a struct
 * that was just built stalls the processor for longer than all the rest of this takes. */
static inline collshim_status cs_tensors_view(const cs_operand *operand, size_t element,
                                              cs_arena *arena, cs_side *side) {
    const collshim_tensor *only = operand->tensors;
    if (operand->count != 1 || !only ||
        (only->struct_size != sizeof *only && only->struct_size != CS_TENSOR_WITHOUT_STORAGE) ||
        only->dims || !only->data || only->count > PTRDIFF_MAX / CS_WIDEST_ELEMENT ||
        !cs_storage_holds(only, 0, only->count * element)) {
        return cs_tensors_view_any(operand, element, arena, side);
    }
    side->view.dense = only->data;
    side->view.spans = NULL;
    side->base = 0;
    side->bytes = side->each = only->count * element;
    side->sizes = NULL;
    return COLLSHIM_OK;
}

/* Makes a dense side of a list of dense tensors that lie back to back, as MPI's parts mostly do.
 * False for any other list, valid or not. */
bool cs_tensors_join(const cs_operand *operand, size_t element, cs_side *side);

/* Finds whether the tensors of a view that has spans overlap, and warns of it once in a process. */
collshim_status cs_tensors_check_outputs(const cs_view *outputs, bool *overlap);

/* The bytes of one of the tensors that a side was made from. */
static inline size_t cs_tensor_bytes(const cs_side *side, size_t index) {
    return side->view.spans ? side->view.spans[index].bytes : side->bytes;
}

#endif
