/* Small calls over the tree of flags. The tree only gathers, so a sum is made in rank order. */
#include "base/staging.h"
#include "base/tables.h"
#include "lib/shm/algorithms.h"

/* Where a rank leaves the result for those below it. */
static char *result_of(const cs_shm_group *shm, int rank, size_t bytes) {
    return bytes <= CS_INLINE_BYTES
               ? cs_named_flag(shm, rank, CS_VERDICT_FLAG)->payload
               : cs_rank_slot(shm, rank, shm->step, bytes) + shm->rank_slot_bytes / 2;
}

static void combine_at_top(cs_shm_group *shm, const cs_call *call, size_t offset, size_t each,
                           char *result) {
    const cs_levels *tree = shm->levels;
    for (int top = 0; top < shm->size; top += tree->spans[top]) {
        const char *gathered =
            cs_rank_slot(shm, tree->order[top], shm->step, each * (size_t)tree->spans[top]);
        for (int below = 0; below < tree->spans[top]; below++) {
            shm->sources[tree->order[top + below]] = gathered + each * (size_t)below;
        }
    }
    if (shm->pair) { /* whose two ranks take turns in each flag, so this one's may be gone */
        cs_part_read(&call->send, 0, offset, each, shm->spare);
        shm->sources[shm->rank] = shm->spare;
    }
    if (cs_operations[call->pattern].reduces) {
        cs_reduce(&call->reduction, result, shm->sources, shm->size, cs_elements(call, each));
        return;
    }
    for (int rank = 0; rank < shm->size; rank++) {
        memcpy(result + each * (size_t)rank, shm->sources[rank], each);
    }
}

static collshim_status run_piece(cs_shm_group *shm, const cs_call *call, size_t offset,
                                 size_t each) {
    const cs_levels *tree = shm->levels;
    size_t span = (size_t)tree->spans[tree->position];
    int parts = cs_receives_parts(call->pattern) ? shm->size : 1;
    size_t bytes = each * (size_t)parts;
    cs_part_read(&call->send, 0, offset, each,
                 cs_rank_slot(shm, shm->rank, shm->step + 1, each * span));
    cs_step_post(shm, call->signature, 0);
    bool agreed;
    CS_TRY(cs_step_rise(shm, call->signature, each, &agreed));

    char *result = result_of(shm, tree->parent >= 0 && span == 1 ? tree->parent : shm->rank, bytes);
    if (agreed && tree->parent < 0) {
        combine_at_top(shm, call, offset, each, result);
    } else if (agreed && span > 1) {
        memcpy(result, result_of(shm, tree->parent, bytes), bytes);
    }
    CS_TRY(cs_step_descend(shm, call->signature, agreed));
    for (int part = 0; call->recv.bytes && part < parts; part++) {
        cs_part_write(&call->recv, part, offset, each, result + each * (size_t)part);
    }
    return COLLSHIM_OK;
}

collshim_status cs_gather_by_tree(cs_shm_group *shm, const cs_call *call, size_t piece) {
    for (size_t offset = 0; offset < call->largest; offset += piece) {
        CS_TRY(cs_await_input(call, offset, piece));
        CS_TRY(run_piece(shm, call, offset, cs_piece_of(call->largest, offset, piece)));
        cs_report_output(call, offset, piece);
    }
    return COLLSHIM_OK;
}
