#include "tests/trial/view.h"

#include <string.h>

static view shaped(layout kind, int64_t count) {
    int64_t rows = 12;
    while (count % rows != 0) {
        rows--;
    }
    int64_t columns = count / rows;
    switch (kind) {
    case LAYOUT_STEPPED:
        return (view){.dims = 1, .shape = {count}, .strides = {2}};
    case LAYOUT_REVERSED:
        return (view){.dims = 1, .shape = {count}, .strides = {-1}};
    case LAYOUT_SHAPED: /* the stride of a dimension of length 1 means nothing */
        return (view){.dims = 3, .shape = {rows, 1, columns}, .strides = {columns, 0, 1}};
    case LAYOUT_TRANSPOSED:
        return (view){.dims = 2, .shape = {rows, columns}, .strides = {1, rows}};
    case LAYOUT_PADDED_ROWS:
        return (view){.dims = 2, .shape = {rows, columns}, .strides = {-(columns + 3), 1}};
    default:
        return (view){.dims = 0};
    }
}

view view_place(layout kind, size_t count, size_t element, size_t *end) {
    view tensor = shaped(kind, (int64_t)count);
    size_t before = 0;
    size_t after = tensor.dims ? 1 : count;
    for (int d = 0; d < tensor.dims && count > 0; d++) {
        int64_t reach = (tensor.shape[d] - 1) * tensor.strides[d];
        before += (size_t)(reach < 0 ? -reach : 0);
        after += (size_t)(reach > 0 ? reach : 0);
    }
    tensor.count = count;
    tensor.element = element;
    tensor.origin = *end + GUARD_BYTES + before * element + (kind == LAYOUT_UNALIGNED);
    *end = ((tensor.origin + after * element) / GUARD_BYTES + 2) * GUARD_BYTES;
    return tensor;
}

view view_slice(const view *whole, size_t first, size_t count) {
    view part = *whole;
    part.origin = view_offset(whole, first);
    part.count = count;
    part.shape[0] = (int64_t)count;
    return part;
}

size_t view_offset(const view *tensor, size_t index) {
    int64_t rest = (int64_t)index;
    int64_t position = 0;
    for (int d = tensor->dims - 1; d > 0; d--) {
        position += rest % tensor->shape[d] * tensor->strides[d];
        rest /= tensor->shape[d];
    }
    position += rest * (tensor->dims ? tensor->strides[0] : 1);
    return (size_t)((int64_t)tensor->origin + position * (int64_t)tensor->element);
}

void view_fill(const view *tensor, char *arena, size_t first, size_t count, const char *pattern,
               size_t period) {
    size_t element = tensor->element;
    for (size_t done = 0; done < count; done += period) {
        size_t run = count - done < period ? count - done : period;
        if (tensor->dims == 0) {
            memcpy(arena + view_offset(tensor, first + done), pattern, run * element);
            continue;
        }
        for (size_t i = 0; i < run; i++) {
            memcpy(arena + view_offset(tensor, first + done + i), pattern + i * element, element);
        }
    }
}

collshim_tensor view_describe(const view *tensor, char *arena) {
    char *data = tensor->count ? arena + tensor->origin : NULL;
    return tensor->dims ? collshim_strided(data, tensor->dims, tensor->shape, tensor->strides)
                        : collshim_dense(data, tensor->count);
}
