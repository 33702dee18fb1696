#include "lib/api/tensors.h"

#include "base/error.h"
#include "base/log.h"
#include "base/try.h"
#include "lib/api/repeats.h"

#include <stdatomic.h>
#include <stdlib.h>

static bool multiply(size_t a, size_t b, size_t *product) {
    return !__builtin_mul_overflow(a, b, product) && *product <= PTRDIFF_MAX;
}

static collshim_status refuse(const cs_operand *operand, size_t index, const char *fault) {
    return operand->count == 1
               ? cs_error(COLLSHIM_ERROR_ARGUMENT, "`%s` %s", operand->name, fault)
               : cs_error(COLLSHIM_ERROR_ARGUMENT, "`%s[%zu]` %s", operand->name, index, fault);
}

/* Drops axes of one element, and merges those that continue the run or the axis inside them.
 * Each of these functions returns what is wrong with the tensor, or NULL. */
static const char *fold_axes(const collshim_tensor *tensor, size_t element, cs_axis *axes,
                             cs_span *span) {
    size_t reach = 0;
    for (int dim = tensor->dims - 1; dim >= 0; dim--) {
        size_t length = (size_t)tensor->shape[dim];
        ptrdiff_t stride;
        size_t extent;
        if (length == 1) {
            continue;
        }
        if (__builtin_mul_overflow(tensor->strides[dim], (ptrdiff_t)element, &stride) ||
            stride == PTRDIFF_MIN || !multiply((size_t)labs(stride), length, &extent) ||
            (reach += extent) > PTRDIFF_MAX) {
            return "has strides that reach beyond any memory";
        }
        int inner = span->dims - 1;
        if (inner < 0 && stride == (ptrdiff_t)span->run) {
            span->run *= length;
        } else if (inner >= 0 && stride == axes[inner].stride * (ptrdiff_t)axes[inner].length) {
            axes[inner].length *= length;
        } else {
            axes[span->dims++] = (cs_axis){length, stride};
        }
    }
    return NULL;
}

static const char *measure(const collshim_tensor *tensor, size_t element, size_t *bytes) {
    if (tensor->dims < 0) {
        return "has a negative number of dimensions";
    }
    if (tensor->dims && (!tensor->shape || !tensor->strides)) {
        return "has dimensions, but no shape or no strides";
    }
    bool fits = multiply(tensor->dims ? 1 : tensor->count, element, bytes);
    bool empty = false;
    for (int dim = 0; dim < tensor->dims; dim++) {
        if (tensor->shape[dim] < 0) {
            return "has a negative length";
        }
        empty |= !tensor->shape[dim];
        fits = fits && multiply(*bytes, (size_t)tensor->shape[dim], bytes);
    }
    *bytes = empty ? 0 : *bytes;
    if (!fits && !empty) {
        return "has more elements than any memory holds";
    }
    return *bytes && !tensor->data ? "has elements, but its data is NULL. Was its storage freed?"
                                   : NULL;
}

/* The text lasts until the thread's next error. */
static const char *check_storage(const collshim_tensor *tensor, const cs_span *span) {
    cs_reach reach = cs_reach_of(span);
    if (cs_storage_holds(tensor, reach.below, reach.above)) {
        uintptr_t data = (uintptr_t)span->data;
        return reach.below < data && reach.above <= UINTPTR_MAX - data
                   ? NULL
                   : "has strides that reach beyond any memory";
    }
    if (reach.below > tensor->storage_offset) {
        cs_error_format("has strides that reach %zu bytes before the start of its storage",
                        reach.below - tensor->storage_offset);
    } else {
        cs_error_format("needs %zu bytes from byte %zu of its storage, which has only %zu. Was the "
                        "storage resized or freed?",
                        reach.above, tensor->storage_offset, tensor->storage_bytes);
    }
    return collshim_last_error();
}

static const char *make_span(const collshim_tensor *tensor, const cs_operand *operand,
                             size_t element, cs_axis *axes, cs_span *span) {
    *span = (cs_span){.data = tensor->data, .axes = axes};
    const char *fault = measure(tensor, element, &span->bytes);
    span->run = tensor->dims ? element : span->bytes;
    /* Dividing takes longer than all the rest. */
    span->share = operand->turns > 1 ? span->bytes / operand->turns : span->bytes;
    if (!fault && span->bytes) {
        fault = fold_axes(tensor, element, axes, span);
    }
    if (!fault && span->bytes) {
        fault = check_storage(tensor, span);
    }
    return fault;
}

/* An array's stride is the size that its caller was compiled with. */
static const collshim_tensor *tensor_at(const cs_operand *operand, size_t index) {
    return (const collshim_tensor *)((const char *)operand->tensors +
                                     index * operand->tensors->struct_size);
}

static collshim_status count_axes(const cs_operand *operand, size_t *axes) {
    if (!operand->tensors) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "`%s` is NULL", operand->name);
    }
    size_t size = operand->tensors->struct_size;
    bool plausible =
        size == CS_TENSOR_WITHOUT_STORAGE ||
        (size >= sizeof(collshim_tensor) && size <= 1024 && size % sizeof(size_t) == 0);
    *axes = 0;
    for (size_t i = 0; i < operand->count; i++) {
        if (!plausible || tensor_at(operand, i)->struct_size != size) {
            return refuse(operand, i, "has a struct_size other than sizeof(collshim_tensor)");
        }
        int dims = tensor_at(operand, i)->dims;
        if (dims > COLLSHIM_MAX_DIMS) {
            return cs_error(COLLSHIM_ERROR_LIMIT,
                            "`%s` has %d dimensions, and a tensor may have %d", operand->name, dims,
                            COLLSHIM_MAX_DIMS);
        }
        *axes += dims > 0 ? (size_t)dims : 0;
    }
    return COLLSHIM_OK;
}

collshim_status cs_tensors_view_any(const cs_operand *operand, size_t element, cs_arena *arena,
                                    cs_side *side) {
    *side = (cs_side){0};
    if (!operand->count) {
        return COLLSHIM_OK;
    }
    size_t axis_count;
    CS_TRY(count_axes(operand, &axis_count));
    cs_span *spans =
        cs_arena_take(arena, operand->count * sizeof *spans + axis_count * sizeof(cs_axis));
    if (!spans) {
        return cs_no_memory();
    }
    cs_axis *axes = (cs_axis *)(spans + operand->count);
    cs_view view = {.spans = spans, .span_count = operand->count};
    size_t bytes = 0;
    for (size_t i = 0; i < operand->count; i++) {
        const char *fault = make_span(tensor_at(operand, i), operand, element, axes, &spans[i]);
        if (fault || (bytes += spans[i].bytes) > PTRDIFF_MAX) {
            return refuse(operand, i, fault ? fault : "takes the total beyond any memory");
        }
        bool repeats = false;
        if (operand->written && spans[i].dims) {
            CS_TRY(cs_repeats_within(&spans[i], &repeats));
        }
        if (repeats) {
            return refuse(operand, i, "is written to, and its strides make some elements coincide");
        }
        spans[i].start = view.turn_bytes;
        view.turn_bytes += spans[i].share;
        axes += spans[i].dims;
    }
    bool dense = operand->count == 1 && !spans->dims;
    *side = cs_whole(dense ? cs_view_of(spans->data) : view, 0, bytes);
    return COLLSHIM_OK;
}

bool cs_tensors_join(const cs_operand *operand, size_t element, cs_side *side) {
    char *start = NULL;
    size_t bytes = 0;
    for (size_t i = 0; operand->tensors && i < operand->count; i++) {
        const collshim_tensor *next = &operand->tensors[i];
        if (next->struct_size != sizeof *next || next->dims ||
            next->count > (PTRDIFF_MAX - bytes) / CS_WIDEST_ELEMENT) {
            return false;
        }
        start = bytes ? start : next->data;
        if (next->count && (!start || (uintptr_t)next->data != (uintptr_t)start + bytes ||
                            !cs_storage_holds(next, 0, next->count * element))) {
            return false;
        }
        bytes += next->count * element;
    }
    side->view.dense = start;
    side->view.spans = NULL;
    side->base = 0;
    side->bytes = bytes;
    return bytes;
}

collshim_status cs_tensors_check_outputs(const cs_view *outputs, bool *overlap) {
    static atomic_bool has_warned;
    CS_TRY(cs_repeats_between(outputs->spans, outputs->span_count, overlap));
    if (*overlap && !atomic_exchange(&has_warned, true)) {
        cs_log(CS_LOG_WARN,
               "the outputs of a call overlap each other. They are written in the order of their "
               "list, so the last one wins, at the cost of a copy. This is said only once.");
    }
    return COLLSHIM_OK;
}
