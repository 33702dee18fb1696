#include "base/view.h"

#include "base/sizes.h"

#include <stdbool.h>

/* A stretch of a view that lies in one span. */
typedef struct stretch {
    const cs_span *span;
    size_t offset; /* in the span */
    size_t bytes;
} stretch;

/* In a list of dense tensors every quotient is 0, and dividing would be most of a small call. */
static inline size_t quotient(size_t a, size_t b) {
    return a < b ? 0 : a / b;
}

static inline size_t left_of_run(const cs_span *span, size_t offset) {
    return (quotient(offset, span->run) + 1) * span->run - offset;
}

static inline stretch stretch_at(const cs_view *view, size_t offset) {
    size_t turn = quotient(offset, view->turn_bytes);
    size_t within = offset - turn * view->turn_bytes;
    /* Of spans that start together all but the last are empty, so take the last. */
    size_t low = 0;
    for (size_t high = view->span_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(view->spans[middle].start <= within ? &low : &high) = middle;
    }
    const cs_span *span = &view->spans[low];
    size_t skipped = within - span->start;
    return (stretch){span, turn * span->share + skipped, span->share - skipped};
}

static char *address_in(const cs_span *span, size_t offset) {
    size_t index = quotient(offset, span->run);
    char *address = span->data + (offset - index * span->run);
    for (int dim = 0; dim < span->dims; dim++) {
        address += (ptrdiff_t)(index % span->axes[dim].length) * span->axes[dim].stride;
        index /= span->axes[dim].length;
    }
    return address;
}

static inline void copy_each(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t run, size_t runs) {
    for (ptrdiff_t i = 0; i < (ptrdiff_t)runs; i++) {
        memcpy(to + i * to_stride, from + i * from_stride, run);
    }
}

/* A constant size turns each memcpy into one move. */
static void copy_runs(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                      size_t run, size_t runs) {
    switch (run) {
    case 1:
        copy_each(to, to_stride, from, from_stride, 1, runs);
        break;
    case 2:
        copy_each(to, to_stride, from, from_stride, 2, runs);
        break;
    case 4:
        copy_each(to, to_stride, from, from_stride, 4, runs);
        break;
    case 8:
        copy_each(to, to_stride, from, from_stride, 8, runs);
        break;
    default:
        copy_each(to, to_stride, from, from_stride, run, runs);
    }
}

/* Moves a part of a run, or whole runs up to the end of the innermost axis. Returns the bytes. */
static size_t move_row(const cs_span *span, size_t offset, char *packed, size_t bytes, bool pack) {
    size_t run = cs_min(left_of_run(span, offset), bytes);
    size_t runs = 1;
    ptrdiff_t stride = 0;
    if (run == span->run && span->dims) {
        const cs_axis *inner = &span->axes[0];
        runs = cs_min(bytes / run, inner->length - offset / run % inner->length);
        stride = inner->stride;
    }
    if (pack) {
        copy_runs(packed, (ptrdiff_t)run, address_in(span, offset), stride, run, runs);
    } else {
        copy_runs(address_in(span, offset), stride, packed, (ptrdiff_t)run, run, runs);
    }
    return run * runs;
}

static void move(const cs_view *view, size_t offset, char *packed, size_t bytes, bool pack) {
    for (size_t done = 0; done < bytes;) {
        stretch next = stretch_at(view, offset + done);
        for (size_t end = done + cs_min(next.bytes, bytes - done); done < end;) {
            size_t moved = move_row(next.span, next.offset, packed + done, end - done, pack);
            next.offset += moved;
            done += moved;
        }
    }
}

void cs_view_pack(const cs_view *view, size_t offset, char *packed, size_t bytes) {
    move(view, offset, packed, bytes, true);
}

void cs_view_unpack(const cs_view *view, size_t offset, const char *packed, size_t bytes) {
    move(view, offset, (char *)packed, bytes, false);
}

void cs_view_unpack_in_order(const cs_view *view, const char *packed) {
    for (const cs_span *span = view->spans; span < view->spans + view->span_count; span++) {
        size_t offset = span->start;
        for (size_t done = 0; done < span->bytes; done += span->share, offset += view->turn_bytes) {
            cs_view_unpack(view, offset, packed + offset, span->share);
        }
    }
}

char *cs_view_locate(const cs_view *view, size_t offset, size_t bytes) {
    stretch first = stretch_at(view, offset);
    size_t contiguous = cs_min(first.bytes, left_of_run(first.span, first.offset));
    return bytes <= contiguous ? address_in(first.span, first.offset) : NULL;
}

char *cs_view_dense_at(const cs_view *view, size_t offset, size_t *bytes) {
    if (!view->spans) {
        return view->dense + offset;
    }
    stretch first = stretch_at(view, offset);
    *bytes = cs_min(*bytes, first.bytes);
    return first.span->dims ? NULL : first.span->data + first.offset;
}

void cs_view_copy(const cs_view *to, size_t to_offset, const cs_view *from, size_t from_offset,
                  size_t bytes) {
    if (!bytes) {
        return;
    }
    bool contiguous = (!to->spans || cs_view_locate(to, to_offset, bytes)) &&
                      (!from->spans || cs_view_locate(from, from_offset, bytes));
    if (contiguous) {
        char *target = cs_view_at(to, to_offset, bytes);
        const char *source = cs_view_at(from, from_offset, bytes);
        if (target != source) {
            memcpy(target, source, bytes);
        }
        return;
    }
    char bounce[4096];
    for (size_t done = 0; done < bytes; done += sizeof bounce) {
        size_t piece = cs_min(bytes - done, sizeof bounce);
        cs_view_read(from, from_offset + done, bounce, piece);
        cs_view_write(to, to_offset + done, bounce, piece);
    }
}
