#include "lib/api/describe.h"

#include "base/hash.h"
#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/api/overlap.h"
#include "lib/api/tensors.h"
#include "lib/coll/reduction.h"
#include "lib/coll/staged.h"

typedef struct description {
    const cs_members *group;
    const cs_arguments *arguments;
    const cs_operation *operation;
    cs_collective *collective;
    size_t element;
} description;

static collshim_status check_dtype(collshim_dtype dtype) {
    return (unsigned)dtype < CS_DTYPES
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_ARGUMENT, "%d is not a collshim_dtype", (int)dtype);
}

static collshim_status check_rank(const cs_members *group, const char *name, int rank) {
    return rank >= 0 && rank < group->size
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_ARGUMENT,
                          "the %s is %d, but the group's ranks are 0 to %d", name, rank,
                          group->size - 1);
}

/* Cuts a side into parts: by its list of tensors, or else by `counts`. */
static collshim_status cut_unevenly(const description *state, const char *name,
                                    const size_t *counts, cs_side *side) {
    size_t size = (size_t)state->group->size;
    size_t *sizes = cs_arena_take(&state->collective->request.arena, 2 * size * sizeof *sizes);
    if (!sizes) {
        return cs_no_memory();
    }
    size_t *offsets = sizes + size;
    size_t total = 0;
    bool fits = true;
    bool even = true;
    for (size_t rank = 0; fits && rank < size; rank++) {
        fits = !counts || counts[rank] <= (side->bytes - total) / state->element;
        sizes[rank] = counts ? counts[rank] * state->element : cs_tensor_bytes(side, rank);
        offsets[rank] = total;
        total += sizes[rank];
        even &= sizes[rank] == sizes[0];
    }
    if (!fits || total != side->bytes) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "`%s` has %zu elements, but its counts add up to %s", name,
                        side->bytes / state->element, fits ? "fewer" : "more");
    }
    side->each = sizes[0];
    side->sizes = even ? NULL : sizes;
    side->offsets = offsets;
    return COLLSHIM_OK;
}

static collshim_status cut_joined(const description *state, const collshim_tensor *list,
                                  cs_side *side) {
    size_t size = (size_t)state->group->size;
    size_t equal = 1;
    while (equal < size && list[equal].count == list->count) {
        equal++;
    }
    side->each = list->count * state->element;
    side->sizes = NULL;
    if (equal == size) {
        return COLLSHIM_OK;
    }
    size_t *sizes = cs_arena_take(&state->collective->request.arena, 2 * size * sizeof *sizes);
    if (!sizes) {
        return cs_no_memory();
    }
    for (size_t rank = 0, total = 0; rank < size; total += sizes[rank++]) {
        sizes[rank] = list[rank].count * state->element;
        sizes[size + rank] = total;
    }
    side->sizes = sizes;
    side->offsets = sizes + size;
    return COLLSHIM_OK;
}

static collshim_status view_parts(const description *state, cs_operand *operand,
                                  const size_t *counts, cs_side *side) {
    size_t size = (size_t)state->group->size;
    bool listed = state->operation->listed;
    operand->count = listed ? size : operand->count;
    operand->turns = listed || counts ? 1 : size;
    /* A device's stand-ins may be neighbours by chance, and its hooks know them one by one. */
    if (listed && !state->collective->call.staging &&
        cs_tensors_join(operand, state->element, side)) {
        return cut_joined(state, operand->tensors, side);
    }
    CS_TRY(cs_tensors_view(operand, state->element, &state->collective->request.arena, side));
    if (listed || counts) {
        return cut_unevenly(state, operand->name, counts, side);
    }
    side->each = side->bytes / size;
    if (state->operation->pattern == COLLSHIM_OP_ALL_TO_ALL &&
        side->bytes % (size * state->element)) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT,
                        "`%s` has %zu elements, which do not split evenly among %zu ranks",
                        operand->name, side->bytes / state->element, size);
    }
    return COLLSHIM_OK;
}

static collshim_status view_sides(const description *state) {
    const cs_arguments *arguments = state->arguments;
    cs_call *call = &state->collective->call;
    cs_arena *arena = &state->collective->request.arena;
    bool is_root = state->group->rank == call->root;
    bool broadcast = call->pattern == COLLSHIM_OP_BROADCAST;
    cs_operand send = {broadcast ? "buffer" : "send", arguments->send, arguments->tensors, 1,
                       .written = broadcast && !is_root};
    cs_operand recv = {"recv", arguments->recv, arguments->tensors, 1, .written = true};

    if (!is_root && call->pattern == COLLSHIM_OP_SCATTER) {
        call->send = (cs_side){0};
    } else if (cs_sends_parts(call->pattern)) {
        CS_TRY(view_parts(state, &send, arguments->send_counts, &call->send));
    } else {
        CS_TRY(cs_tensors_view(&send, state->element, arena, &call->send));
    }
    if (broadcast) {
        return cs_tensors_view(&send, state->element, arena, &call->recv);
    }
    if (!cs_flows(call, call->root, state->group->rank)) {
        call->recv = (cs_side){0};
        return COLLSHIM_OK;
    }
    return cs_receives_parts(call->pattern)
               ? view_parts(state, &recv, arguments->recv_counts, &call->recv)
               : cs_tensors_view(&recv, state->element, arena, &call->recv);
}

static collshim_status check_pairs(const description *state) {
    const cs_call *call = &state->collective->call;
    size_t size = (size_t)state->group->size;
    size_t send_parts = cs_sends_parts(call->pattern) ? size : 1;
    size_t recv_parts = cs_receives_parts(call->pattern) ? size : 1;
    for (size_t i = 0; i < state->arguments->tensors; i++) {
        size_t send = cs_tensor_bytes(&call->send, i);
        size_t recv = cs_tensor_bytes(&call->recv, i);
        size_t due, held; /* an input that repeats its elements can be of any size */
        if (__builtin_mul_overflow(send, recv_parts, &due) ||
            __builtin_mul_overflow(recv, send_parts, &held) || due != held) {
            return cs_error(COLLSHIM_ERROR_ARGUMENT,
                            "send[%zu] has %zu elements and recv[%zu] has %zu, but with %zu ranks "
                            "they must be as %zu to %zu",
                            i, send / state->element, i, recv / state->element, size, send_parts,
                            recv_parts);
        }
    }
    return COLLSHIM_OK;
}

/* What can be checked without the peers: that this rank receives what it sends itself. */
static collshim_status check_sizes(const description *state) {
    const cs_call *call = &state->collective->call;
    int rank = state->group->rank;
    if (!cs_flows(call, rank, rank)) {
        return COLLSHIM_OK;
    }
    if (!state->operation->listed && call->pattern != COLLSHIM_OP_ALL_TO_ALL) {
        return check_pairs(state);
    }
    if (state->operation->rooted && call->uneven) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the tensors in the list differ in their counts");
    }
    size_t send = cs_part_bytes(&call->send, cs_send_part(call, rank));
    size_t recv = cs_part_bytes(&call->recv, cs_recv_part(call, rank));
    return send == recv ? COLLSHIM_OK
                        : cs_error(COLLSHIM_ERROR_ARGUMENT,
                                   "rank %d sends itself %zu elements, but expects %zu from itself",
                                   rank, send / state->element, recv / state->element);
}

static void add_detail(cs_summary *summary) {
    if (!summary->detailed) {
        size_t brief = offsetof(cs_summary, tag);
        memset((char *)summary + brief, 0, sizeof *summary - brief);
        summary->detailed = true;
    }
}

static void list_count(cs_summary *summary, size_t count) {
    add_detail(summary);
    if (summary->list_length < CS_LISTED_COUNTS) {
        summary->list[summary->list_length] = count;
    }
    summary->list_length++;
}

static uint64_t summarise_counts(const description *state, uint64_t signature) {
    cs_call *call = &state->collective->call;
    cs_summary *summary = &state->collective->request.summary;
    bool splits = cs_sends_parts(call->pattern);
    const cs_side *whole = splits ? &call->recv : &call->send;
    const cs_side *parts = splits ? &call->send : &call->recv;
    call->largest = call->pattern == COLLSHIM_OP_ALL_TO_ALL ? parts->each : whole->bytes;
    summary->count = cs_elements(call, call->largest);

    uint64_t counts = call->uneven ? 0 : summary->count;
    for (int rank = 0; call->uneven && rank < state->group->size; rank++) {
        call->largest = cs_max(call->largest, cs_part_bytes(parts, rank));
        counts = cs_hash(counts, cs_part_bytes(parts, rank));
        list_count(summary, cs_part_bytes(parts, rank) / state->element);
    }
    for (size_t i = 0; state->arguments->tensors > 1 && i < state->arguments->tensors; i++) {
        counts = cs_hash(counts, cs_tensor_bytes(whole, i));
        list_count(summary, cs_tensor_bytes(whole, i) / state->element);
    }
    /* An all-to-all's counts differ by rank, and are compared when it runs. */
    return call->pattern == COLLSHIM_OP_ALL_TO_ALL ? signature : cs_hash(signature, counts);
}

static void summarise(const description *state) {
    const cs_arguments *arguments = state->arguments;
    cs_summary *summary = &state->collective->request.summary;
    summary->routine = cs_thread_routine;
    summary->operation = (uint8_t)arguments->operation;
    summary->dtype = (uint8_t)arguments->dtype;
    summary->redop = (uint8_t)arguments->redop;
    summary->detailed = false;
    summary->peer = arguments->root;
    uint64_t kind = (uint64_t)arguments->root << 32 | (uint64_t)arguments->redop << 16 |
                    (uint64_t)arguments->dtype << 8 | (uint64_t)arguments->operation;
    summary->signature = summarise_counts(state, cs_hash(0, kind));
    if (arguments->redop == COLLSHIM_PREMUL_SUM) {
        uint64_t bits;
        memcpy(&bits, arguments->factor, sizeof bits);
        add_detail(summary);
        summary->factor = *arguments->factor;
        summary->signature = cs_hash(summary->signature, bits);
    }
}

static collshim_status use_copy(cs_collective *collective, cs_side *side) {
    collective->original = side->view;
    side->view = cs_view_of(cs_arena_take(&collective->request.arena, side->bytes));
    return side->view.dense ? COLLSHIM_OK : cs_no_memory();
}

/* A copy of the output is also apart from the input, so no call needs two. */
static collshim_status separate_outputs(const description *state) {
    cs_collective *collective = state->collective;
    cs_call *call = &collective->call;
    bool broadcast = call->pattern == COLLSHIM_OP_BROADCAST;
    bool overlap = false;
    if (!broadcast || state->group->rank != call->root) {
        CS_TRY(cs_tensors_check_outputs(&call->recv.view, &overlap));
    }
    if (overlap) {
        collective->copies = CS_COPIES_OUTPUT;
        call->in_place = false;
        CS_TRY(use_copy(collective, &call->recv));
        call->send.view = broadcast ? call->recv.view : call->send.view;
    }
    return COLLSHIM_OK;
}

static collshim_status separate_sides(const description *state) {
    cs_collective *collective = state->collective;
    cs_call *call = &collective->call;
    bool pairs = call->pattern == COLLSHIM_OP_ALL_REDUCE || call->pattern == COLLSHIM_OP_REDUCE;
    cs_overlap overlap = CS_APART;
    if (pairs && state->arguments->tensors == 1 &&
        state->arguments->send == state->arguments->recv) {
        overlap = call->recv.bytes ? CS_IN_PLACE : CS_APART;
    } else if (call->pattern != COLLSHIM_OP_BROADCAST) {
        overlap =
            cs_overlap_of(call, state->group->rank, state->group->size, state->operation->listed);
    }
    call->in_place = overlap == CS_IN_PLACE;
    if (overlap == CS_ALIASED) {
        collective->copies = CS_COPIES_INPUT;
        return use_copy(collective, &call->send);
    }
    return COLLSHIM_OK;
}

static collshim_status describe_data(const description *state) {
    cs_call *call = &state->collective->call;
    CS_TRY(view_sides(state));
    call->uneven = call->send.sizes || call->recv.sizes;
    CS_TRY(check_sizes(state));
    summarise(state);
    if (call->recv.view.spans) {
        CS_TRY(separate_outputs(state));
    }
    return state->collective->copies ? COLLSHIM_OK : separate_sides(state);
}

/* Hashing it a byte at a time would take as long as the rest of a small call. */
static uint64_t hash_name(uint64_t hash, const char *name) {
    uint64_t word = 0;
    for (; name && *name; name++) {
        word = (word << 7 | word >> 57) ^ (unsigned char)*name;
    }
    return cs_hash(hash, word);
}

static void summarise_outside(const collshim_outside_call *outside, cs_summary *summary) {
    add_detail(summary);
    summary->count = outside->count;
    summary->peer = outside->root;
    summary->reduction = outside->reduction;
    uint64_t hash = cs_hash(summary->signature,
                            (uint64_t)outside->root << 8 | outside->waits_as << 1 | !outside->test);
    hash = hash_name(cs_hash(hash, outside->count), summary->routine);
    summary->signature = hash_name(hash, outside->reduction);
}

static void describe_no_data(const description *state) {
    cs_call *call = &state->collective->call;
    call->send = call->recv = (cs_side){0};
    call->uneven = call->in_place = false;
    summarise(state);
    if (state->collective->outside) {
        summarise_outside(state->collective->outside, &state->collective->request.summary);
        call->pattern = state->collective->outside->waits_as;
    }
}

static collshim_status check_tensor_count(size_t tensors) {
    return tensors <= COLLSHIM_MAX_TENSORS
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_LIMIT,
                          "there are %zu tensors, and a call takes %d at most", tensors,
                          COLLSHIM_MAX_TENSORS);
}

static collshim_status describe_collective(const cs_engine *engine, const cs_arguments *arguments,
                                           cs_collective *collective) {
    const cs_members *group = engine->group;
    CS_TRY(check_rank(group, "root", arguments->root));
    CS_TRY(check_tensor_count(arguments->tensors));
    description state = {group, arguments, &cs_operations[arguments->operation], collective,
                         cs_types[arguments->dtype].size};
    cs_call *call = &collective->call;
    call->pattern = state.operation->pattern;
    call->dtype = arguments->dtype;
    call->redop = arguments->redop;
    call->root = arguments->root;
    call->element = state.element;
    collective->copies = CS_COPIES_NOTHING;
    collective->outside = arguments->operation == CS_OP_CHECK_CALL ? arguments->outside : NULL;
    call->staging = NULL;
    if (cs_thread_staging.begin) {
        CS_TRY(cs_staged_adopt(engine, collective));
    }
    atomic_init(&collective->timeout, arguments->timeout);
    atomic_init(&collective->timeout_is_own, false);
    if (state.operation->reduces) {
        CS_TRY(cs_reduction_choose(engine, arguments->factor, call));
    }
    if (call->pattern == COLLSHIM_OP_BARRIER) {
        describe_no_data(&state);
    } else {
        CS_TRY(describe_data(&state));
    }
    return engine->shape.forced
               ? cs_plan_check(&engine->shape, cs_key_of(call, arguments->operation, false))
               : COLLSHIM_OK;
}

static collshim_status describe_message(const cs_members *group, const cs_arguments *arguments,
                                        cs_message *message) {
    bool receives = arguments->operation == COLLSHIM_OP_RECV;
    if (!receives || arguments->root != COLLSHIM_ANY_SOURCE) {
        CS_TRY(check_rank(group, receives ? "source" : "destination", arguments->root));
    }
    if (arguments->tag < 0) {
        return cs_error(COLLSHIM_ERROR_ARGUMENT, "the tag is %d; tags are zero or more",
                        arguments->tag);
    }
    collshim_message_info unused;
    if (arguments->info) {
        CS_TRY(cs_sized_read("collshim_message_info", arguments->info, &unused, sizeof unused));
    }
    size_t element = cs_types[arguments->dtype].size;
    CS_TRY(cs_tensors_view(&(cs_operand){"buffer", arguments->send, 1, 1, .written = receives},
                           element, &message->request.arena, &message->buffer));
    message->info = arguments->info;
    message->any_type = arguments->any_type;
    message->request.summary = (cs_summary){.count = message->buffer.bytes / element,
                                            .operation = (uint8_t)arguments->operation,
                                            .dtype = (uint8_t)arguments->dtype,
                                            .detailed = true,
                                            .peer = arguments->root,
                                            .tag = arguments->tag};
    return COLLSHIM_OK;
}

collshim_status cs_describe(const cs_engine *engine, const cs_arguments *arguments,
                            cs_any_request *any) {
    cs_arena_init(&any->request.arena);
    collshim_status status = check_dtype(arguments->dtype);
    if (status == COLLSHIM_OK) {
        status = cs_is_transfer(arguments->operation)
                     ? describe_message(engine->group, arguments, &any->message)
                     : describe_collective(engine, arguments, &any->collective);
    }
    if (status != COLLSHIM_OK) {
        cs_error_format("%s: %s", cs_operations[arguments->operation].name, collshim_last_error());
    }
    return status;
}

collshim_status collshim_check_tensors(const collshim_tensor *tensors, size_t count,
                                       collshim_dtype dtype, bool written) {
    CS_TRY(check_dtype(dtype));
    CS_TRY(check_tensor_count(count));
    cs_arena arena;
    cs_arena_init(&arena);
    cs_operand operand = {written ? "output" : "input", tensors, count, 1, written};
    cs_side side;
    collshim_status status = cs_tensors_view(&operand, cs_types[dtype].size, &arena, &side);
    bool overlap;
    if (status == COLLSHIM_OK && written && side.view.spans) {
        status = cs_tensors_check_outputs(&side.view, &overlap);
    }
    cs_arena_free(&arena);
    return status;
}
