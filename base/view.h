/* A user's buffers, dense, strided or many, seen as one run of bytes. */
#ifndef CS_BASE_VIEW_H
#define CS_BASE_VIEW_H

#include <stddef.h>
#include <string.h>

typedef struct cs_axis {
    size_t length;
    ptrdiff_t stride; /* in bytes */
} cs_axis;

/* One tensor: runs of contiguous bytes, laid out along `axes`, innermost first. */
typedef struct cs_span {
    char *data;
    size_t bytes;
    size_t run;
    int dims; /* 0 if dense */
    const cs_axis *axes;
    size_t share; /* its bytes in each turn of the view */
    size_t start; /* where in a turn they begin */
} cs_span;

/* The view takes a share of each span in turn. A list has one turn. A coalesced gather has one
 * per rank, which puts each rank's parts of all the tensors side by side. */
typedef struct cs_view {
    char *dense; /* the bytes, if `spans` is NULL */
    const cs_span *spans;
    size_t span_count;
    size_t turn_bytes;
} cs_view;

/* The bytes that a span takes up before its `data`, and from there on. */
typedef struct cs_reach {
    size_t below;
    size_t above;
} cs_reach;

static inline cs_reach cs_reach_of(const cs_span *span) {
    cs_reach reach = {0, span->run};
    for (int dim = 0; dim < span->dims; dim++) {
        ptrdiff_t last = span->axes[dim].stride * (ptrdiff_t)(span->axes[dim].length - 1);
        *(last < 0 ? &reach.below : &reach.above) += (size_t)(last < 0 ? -last : last);
    }
    return reach;
}

void cs_view_pack(const cs_view *view, size_t offset, char *packed, size_t bytes);
void cs_view_unpack(const cs_view *view, size_t offset, const char *packed, size_t bytes);
char *cs_view_locate(const cs_view *view, size_t offset, size_t bytes);

/* Unpacks all of a view, finishing each span before it begins the next. */
void cs_view_unpack_in_order(const cs_view *view, const char *packed);

/* Cuts `*bytes` to what lies in one tensor. Returns its address, or NULL if that is strided. */
char *cs_view_dense_at(const cs_view *view, size_t offset, size_t *bytes);

/* The two ranges are either apart or the very same elements. */
void cs_view_copy(const cs_view *to, size_t to_offset, const cs_view *from, size_t from_offset,
                  size_t bytes);

static inline cs_view cs_view_of(const void *dense) {
    return (cs_view){.dense = (char *)dense};
}

/* The address of a range of one byte or more, or NULL if it is not contiguous. */
static inline char *cs_view_at(const cs_view *view, size_t offset, size_t bytes) {
    return view->spans ? cs_view_locate(view, offset, bytes) : view->dense + offset;
}

static inline void cs_view_read(const cs_view *view, size_t offset, char *packed, size_t bytes) {
    if (view->spans) {
        cs_view_pack(view, offset, packed, bytes);
    } else if (bytes) {
        memcpy(packed, view->dense + offset, bytes);
    }
}

static inline void cs_view_write(const cs_view *view, size_t offset, const char *packed,
                                 size_t bytes) {
    if (view->spans) {
        cs_view_unpack(view, offset, packed, bytes);
    } else if (bytes) {
        memcpy(view->dense + offset, packed, bytes);
    }
}

/* A range's bytes: where they lie if it is contiguous, or else packed into `spare`. */
static inline const char *cs_view_borrow(const cs_view *view, size_t offset, char *spare,
                                         size_t bytes) {
    const char *direct = cs_view_at(view, offset, bytes);
    if (direct) {
        return direct;
    }
    cs_view_pack(view, offset, spare, bytes);
    return spare;
}

#endif
