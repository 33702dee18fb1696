#include "lib/api/repeats.h"

#include "base/error.h"
#include "base/sizes.h"
#include "base/try.h"

#include <stdlib.h>

/* Slices of one array come apart within a period or two for each dimension that they are cut in. */
enum { MOST_PERIODS = 8 };
static const size_t NO_PERIOD = SIZE_MAX;

typedef struct range {
    uintptr_t start;
    uintptr_t end;
} range;

/* Bounds on a span's addresses, modulo some period. */
typedef struct footprint {
    range bounds;
    const cs_span *span;
} footprint;

static size_t step_of(const cs_axis *axis) {
    return (size_t)labs(axis->stride);
}

static range bounds_of(const cs_span *span) {
    cs_reach reach = cs_reach_of(span);
    return (range){(uintptr_t)span->data - reach.below, (uintptr_t)span->data + reach.above};
}

/* For ranges, and for footprints, which begin with one. */
static int by_start(const void *a, const void *b) {
    uintptr_t first = ((const range *)a)->start;
    uintptr_t second = ((const range *)b)->start;
    return (first > second) - (first < second);
}

/* ---- Run by run ------------------------------------------------------------------------------ */

/* The runs seen so far: as a bit for each `unit` bytes from `origin`, or else as a list. */
typedef struct census {
    uintptr_t origin;
    size_t unit;
    uint64_t *bits;
    range *runs;
    size_t listed;
} census;

static size_t common_divisor(size_t a, size_t b) {
    while (b) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Returns whether the run is known to meet an earlier one. */
static bool note_run(census *seen, uintptr_t start, size_t bytes) {
    if (!seen->bits) {
        seen->runs[seen->listed++] = (range){start, start + bytes};
        return false;
    }
    for (size_t at = (start - seen->origin) / seen->unit; bytes; at++, bytes -= seen->unit) {
        uint64_t bit = UINT64_C(1) << at % 64;
        if (seen->bits[at / 64] & bit) {
            return true;
        }
        seen->bits[at / 64] |= bit;
    }
    return false;
}

static bool note_span(census *seen, const cs_span *span) {
    size_t index[COLLSHIM_MAX_DIMS] = {0};
    for (uintptr_t start = bounds_of(span).start; !note_run(seen, start, span->run);) {
        int dim = 0;
        for (; dim < span->dims && ++index[dim] == span->axes[dim].length; dim++) {
            start -= (index[dim] - 1) * step_of(&span->axes[dim]);
            index[dim] = 0;
        }
        if (dim == span->dims) {
            return false;
        }
        start += step_of(&span->axes[dim]);
    }
    return true;
}

static bool take_census(census *seen, const footprint *all, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (note_span(seen, all[i].span)) {
            return true;
        }
    }
    qsort(seen->runs, seen->listed, sizeof *seen->runs, by_start);
    for (size_t i = 1; i < seen->listed; i++) {
        if (seen->runs[i].start < seen->runs[i - 1].end) {
            return true;
        }
    }
    return false;
}

static collshim_status compare_runs(const footprint *all, size_t count, bool *repeats) {
    const range first = bounds_of(all->span);
    range whole = first;
    size_t unit = all->span->run, runs = 0, bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const cs_span *span = all[i].span;
        range own = bounds_of(span);
        whole = (range){cs_min(whole.start, own.start), cs_max(whole.end, own.end)};
        size_t shift = cs_max(own.start, first.start) - cs_min(own.start, first.start);
        unit = common_divisor(common_divisor(unit, span->run), shift);
        for (int dim = 0; dim < span->dims; dim++) {
            unit = common_divisor(unit, step_of(&span->axes[dim]));
        }
        runs += span->bytes / span->run;
        bytes += span->bytes;
    }
    *repeats = bytes > whole.end - whole.start;
    if (*repeats) {
        return COLLSHIM_OK;
    }
    size_t for_bits = (whole.end - whole.start) / unit / (8 * sizeof(range)) + 1;
    size_t needed = cs_min(for_bits, runs);
    range few[64] = {0};
    void *room = needed <= sizeof few / sizeof *few ? few : calloc(needed, sizeof *few);
    if (!room) {
        return cs_no_memory();
    }
    census seen = {whole.start, unit, for_bits < runs ? room : NULL, room, 0};
    *repeats = take_census(&seen, all, count);
    if (room != few) {
        free(room);
    }
    return COLLSHIM_OK;
}

/* ---- By strides ------------------------------------------------------------------------------ */

collshim_status cs_repeats_within(const cs_span *span, bool *repeats) {
    cs_axis axes[COLLSHIM_MAX_DIMS];
    for (int dim = 0; dim < span->dims; dim++) {
        int at = dim;
        for (; at && step_of(&axes[at - 1]) > step_of(&span->axes[dim]); at--) {
            axes[at] = axes[at - 1];
        }
        axes[at] = span->axes[dim];
    }
    /* An axis that steps over all the finer ones adds no repeat, so only those up to the last that
     * does not are in doubt. */
    cs_span doubtful = {.data = span->data, .run = span->run, .axes = axes};
    size_t extent = span->run, bytes = span->run;
    *repeats = false;
    for (int dim = 0; dim < span->dims && !*repeats; dim++) {
        bytes *= axes[dim].length;
        if (step_of(&axes[dim]) < extent) {
            doubtful.dims = dim + 1;
            doubtful.bytes = bytes;
        }
        extent += step_of(&axes[dim]) * (axes[dim].length - 1);
        *repeats = bytes > extent;
    }
    return *repeats || !doubtful.dims ? COLLSHIM_OK
                                      : compare_runs(&(footprint){.span = &doubtful}, 1, repeats);
}

/* Axes whose steps are whole periods drop out, which leaves a column of a matrix one element wide.
 * Returns false if a footprint runs over the period's end, and so into the first one's start. */
static bool fold(footprint *all, size_t count, size_t period) {
    size_t origin = 0;
    for (size_t i = 0; i < count; i++) {
        const cs_span *span = all[i].span;
        size_t width = span->run;
        for (const cs_axis *axis = span->axes; axis < span->axes + span->dims; axis++) {
            width += step_of(axis) % period ? step_of(axis) * (axis->length - 1) : 0;
        }
        size_t start = bounds_of(span).start % period;
        origin = i ? origin : start;
        start = start >= origin ? start - origin : start + (period - origin);
        if (width > period - start) {
            return false;
        }
        all[i].bounds = (range){start, start + width};
    }
    return true;
}

/* 0 if there is none. */
static size_t longest_step_below(const footprint *all, size_t count, size_t limit) {
    size_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        for (int dim = 0; dim < all[i].span->dims; dim++) {
            size_t step = step_of(&all[i].span->axes[dim]);
            longest = step < limit ? cs_max(longest, step) : longest;
        }
    }
    return longest;
}

static void sort(footprint *all, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (all[i].bounds.start < all[i - 1].bounds.start) {
            qsort(all, count, sizeof *all, by_start);
            return;
        }
    }
}

/* Only spans whose footprints meet can share a byte. Each cluster of those is folded by a period
 * that may part it further. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than `tries` */
static collshim_status part(footprint *all, size_t count, size_t period, int tries, bool *repeats) {
    sort(all, count);
    for (size_t first = 0, next; first < count && !*repeats; first = next) {
        uintptr_t end = all[first].bounds.end;
        for (next = first + 1; next < count && all[next].bounds.start < end; next++) {
            end = cs_max(end, all[next].bounds.end);
        }
        footprint *cluster = all + first;
        size_t size = next - first;
        if (size == 1) {
            continue;
        }
        size_t finer = size < count ? NO_PERIOD : period;
        int left = tries;
        do {
            finer = left-- ? longest_step_below(cluster, size, finer) : 0;
        } while (finer && !fold(cluster, size, finer));
        CS_TRY(finer ? part(cluster, size, finer, left, repeats)
                     : compare_runs(cluster, size, repeats));
    }
    return COLLSHIM_OK;
}

static bool ascend(const cs_span *spans, size_t count) {
    uintptr_t end = 0;
    for (const cs_span *span = spans; span < spans + count; span++) {
        range own = span->bytes ? bounds_of(span) : (range){end, end};
        if (own.start < end) {
            return false;
        }
        end = own.end;
    }
    return true;
}

collshim_status cs_repeats_between(const cs_span *spans, size_t count, bool *repeats) {
    *repeats = false;
    if (ascend(spans, count)) {
        return COLLSHIM_OK;
    }
    footprint few[32];
    footprint *all = count <= sizeof few / sizeof *few ? few : malloc(count * sizeof *all);
    if (!all) {
        return cs_no_memory();
    }
    size_t used = 0;
    for (const cs_span *span = spans; span < spans + count; span++) {
        if (span->bytes) {
            all[used++] = (footprint){bounds_of(span), span};
        }
    }
    collshim_status status = part(all, used, NO_PERIOD, MOST_PERIODS, repeats);
    if (all != few) {
        free(all);
    }
    return status;
}
