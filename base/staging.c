#include "base/staging.h"

#include "base/backoff.h"
#include "base/try.h"

/* The dense stretches in one piece of every part of a side. */
typedef struct stretches {
    const cs_side *side;
    int parts;
    size_t offset;
    size_t piece;
    int part;
    size_t done;      /* of that part's piece */
    const char *data; /* the latest stretch */
    size_t bytes;
} stretches;

static bool next(stretches *walk) {
    const cs_side *side = walk->side;
    for (; walk->part < walk->parts; walk->part++, walk->done = 0) {
        size_t all = cs_piece_of(cs_part_bytes(side, walk->part), walk->offset, walk->piece);
        while (walk->done < all) {
            size_t start = cs_part_offset(side, walk->part) + walk->offset + walk->done;
            walk->bytes = all - walk->done;
            walk->data = cs_view_dense_at(&side->view, start, &walk->bytes);
            walk->done += walk->bytes;
            if (walk->data) {
                return true;
            }
        }
    }
    return false;
}

collshim_status cs_staging_poll(const cs_call *call, size_t offset, size_t piece, bool *arrived) {
    const collshim_staging *hooks = &call->staging->hooks;
    stretches walk = {&call->send, cs_sends_parts(call->pattern) ? call->staging->ranks : 1, offset,
                      .piece = piece};
    for (*arrived = true; *arrived && next(&walk);) {
        CS_TRY(hooks->test_input(hooks->context, walk.data, walk.bytes, arrived));
    }
    return COLLSHIM_OK;
}

/* The copies are under way by now, so this is short and needs no deadline. */
collshim_status cs_staging_await(const cs_call *call, size_t offset, size_t piece) {
    for (cs_wait wait = {.passive = true};;) {
        bool arrived;
        CS_TRY(cs_staging_poll(call, offset, piece, &arrived));
        if (arrived) {
            return COLLSHIM_OK;
        }
        cs_idle(&wait);
    }
}

void cs_staging_report(const cs_call *call, size_t offset, size_t piece) {
    const collshim_staging *hooks = &call->staging->hooks;
    stretches walk = {&call->recv, cs_receives_parts(call->pattern) ? call->staging->ranks : 1,
                      offset, .piece = piece};
    while (next(&walk)) {
        hooks->output_is_final(hooks->context, walk.data, walk.bytes);
    }
}
