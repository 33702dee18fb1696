#include "preload/plugin/call.h"

#ifdef FOR_MPICH
#define HANDLE(word) ((int)(intptr_t)(word))
#else
#define HANDLE(word) (word)
#endif

#define AS_NAME(name, nonblocking, count) "MPI_" #name,
const char *const routine_names[ROUTINES] = {FOR_EACH_COLLECTIVE(AS_NAME)};

#define AS_COUNT(name, nonblocking, count) count,
const uint8_t routine_words[ROUTINES] = {FOR_EACH_COLLECTIVE(AS_COUNT)};

/* The arguments of a side stand together, unless it shares some with the other. */
#define WHOLE(at)                                                                                  \
    { (at), (at) + 1, .type = (at) + 2 }
#define PARTS(at)                                                                                  \
    { (at), (at) + 1, .type = (at) + 2, .has_parts = true }
#define UNEVEN(at)                                                                                 \
    { (at), 0, (at) + 1, (at) + 2, (at) + 3, true }
#define REDUCES .send = {1, 3, .type = 4}, .recv = {2, 3, .type = 4}, .op = 5

static const routine_form forms[ROUTINES] = {
    [R_Barrier] = {AMONG_ALL, .operation = COLLSHIM_OP_BARRIER},
    [R_Bcast] = {FROM_ROOT, COLLSHIM_OP_BROADCAST, .recv = WHOLE(1), .root = 4},
    [R_Reduce] = {TO_ROOT, COLLSHIM_OP_REDUCE, REDUCES, .root = 6},
    [R_Allreduce] = {AMONG_ALL, COLLSHIM_OP_ALL_REDUCE, REDUCES},
    [R_Gather] = {TO_ROOT, COLLSHIM_OP_GATHER, .send = WHOLE(1), PARTS(4), .root = 7},
    [R_Gatherv] = {TO_ROOT, .is_never_served = true, .sizes_differ = true, WHOLE(1), UNEVEN(4),
                   .root = 8},
    [R_Scatter] = {FROM_ROOT, COLLSHIM_OP_SCATTER, .send = PARTS(1), WHOLE(4), .root = 7},
    [R_Scatterv] = {FROM_ROOT, .is_never_served = true, .sizes_differ = true, UNEVEN(1), WHOLE(5),
                    .root = 8},
    [R_Allgather] = {AMONG_ALL, COLLSHIM_OP_ALL_GATHER_INTO_TENSOR, .send = WHOLE(1), PARTS(4)},
    [R_Allgatherv] = {AMONG_ALL, COLLSHIM_OP_ALL_GATHER, .send = WHOLE(1), UNEVEN(4)},
    [R_Alltoall] = {AMONG_ALL, COLLSHIM_OP_ALL_TO_ALL_SINGLE, .send = PARTS(1), PARTS(4)},
    [R_Alltoallv] = {AMONG_ALL, COLLSHIM_OP_ALL_TO_ALL, .sizes_differ = true, UNEVEN(1), UNEVEN(5)},
    [R_Alltoallw] = {AMONG_ALL, .is_never_served = true, .sizes_differ = true, UNEVEN(1),
                     UNEVEN(5)},
    [R_Reduce_scatter] = {AMONG_ALL,
                          COLLSHIM_OP_REDUCE_SCATTER,
                          .send = {1, .counts = 3, .type = 4, true},
                          {2, .type = 4},
                          .op = 5},
    [R_Reduce_scatter_block] = {AMONG_ALL,
                                COLLSHIM_OP_REDUCE_SCATTER_TENSOR,
                                .send = {1, 3, .type = 4, true},
                                {2, 3, .type = 4},
                                .op = 5},
    [R_Scan] = {ALONG_RANKS, .is_never_served = true, REDUCES},
    [R_Exscan] = {ALONG_RANKS, .is_never_served = true, REDUCES},
};

void begin_call(mpi_call *call, routine_id id, bool large_counts, void **words) {
    call->id = id;
    call->large_counts = large_counts;
    call->words = words;
    call->form = &forms[id];
    call->name = routine_names[id];
    call->comm = HANDLE(words[routine_words[id] - 1]);
}

static void *argument(const mpi_call *call, int position) {
    return position ? call->words[position - 1] : NULL;
}

/* -1 if a count is negative. */
static int64_t add_counts(const mpi_side *side) {
    int64_t total = 0;
    for (int part = 0; part < side->parts; part++) {
        if (count_of(side, part) < 0) {
            return -1;
        }
        total += count_of(side, part);
    }
    return total;
}

/* A side that is empty may have any type and buffer. */
static inline bool measure(mpi_side *side, MPI_Datatype handle, MPI_Comm comm) {
    int64_t total = side->counts ? add_counts(side) : side->count * side->parts;
    read_datatype(handle, &side->type);
    side->is_dense = side->type.predefined || total <= 0 || is_dense(&side->type, comm);
    return total >= 0 && !__builtin_mul_overflow(total, side->type.size, &side->bytes) &&
           (!total || handle != MPI_DATATYPE_NULL) &&
           (side->buffer || !side->bytes || !side->is_dense);
}

static inline bool read_side(const mpi_call *call, const side_form *form, void *buffer, int size,
                             mpi_side *side) {
    intptr_t count = (intptr_t)argument(call, form->count);
    side->parts = form->has_parts ? size : 1;
    side->buffer = buffer;
    side->count = call->large_counts ? count : (int)count;
    side->counts = argument(call, form->counts);
    side->offsets = argument(call, form->offsets);
    side->large_counts = call->large_counts;
    return side->buffer != MPI_IN_PLACE && (side->counts || !form->counts) &&
           (side->offsets || !form->offsets) &&
           measure(side, HANDLE(argument(call, form->type)), call->comm);
}

static mpi_side own_part(const mpi_side *parts, int rank) {
    int64_t offset =
        parts->offsets ? entry_of(parts->offsets, parts->large_counts, rank) : parts->count * rank;
    mpi_side own = *parts;
    own.parts = 1;
    own.count = count_of(parts, rank);
    own.counts = own.offsets = NULL;
    own.bytes = part_bytes(parts, rank);
    own.buffer += own.bytes ? offset * extent_of(&parts->type) : 0;
    return own;
}

/* Both sides have one type, and a rank that reduces in place has its input in `recv`. */
static bool read_operands(mpi_call *call, int size) {
    const routine_form *form = call->form;
    bool receives = form->flow != TO_ROOT || call->rank == call->root;
    call->in_place = receives && argument(call, form->send.buffer) == MPI_IN_PLACE;
    void *input = argument(call, call->in_place ? form->recv.buffer : form->send.buffer);
    MPI_Op op = HANDLE(argument(call, form->op));
    if (op == MPI_OP_NULL || !read_side(call, &form->send, input, size, &call->send)) {
        return false;
    }
    read_reduction(op, &call->send.type, &call->reduction);
    call->bytes = call->send.counts ? call->send.bytes : part_bytes(&call->send, 0);
    if (!receives || (call->id == R_Exscan && call->rank == 0)) {
        return true;
    }
    call->recv.parts = 1;
    call->recv.buffer = argument(call, form->recv.buffer);
    call->recv.count = count_of(&call->send, call->rank);
    call->recv.counts = call->recv.offsets = NULL;
    call->recv.type.size = call->send.type.size; /* only dense types are served */
    return call->recv.buffer != MPI_IN_PLACE &&
           (call->recv.buffer || !part_bytes(&call->recv, 0) || !call->send.is_dense);
}

/* `many` has a part for each rank, and a rank that uses it may leave the other side in place. */
static bool read_movement(mpi_call *call, int size) {
    const routine_form *form = call->form;
    bool scatters = form->flow == FROM_ROOT;
    const side_form *many_form = scatters ? &form->send : &form->recv;
    const side_form *other_form = scatters ? &form->recv : &form->send;
    mpi_side *many = scatters ? &call->send : &call->recv;
    mpi_side *other = scatters ? &call->recv : &call->send;
    bool has_many = many_form->buffer && (form->flow == AMONG_ALL || call->rank == call->root);
    if (has_many && !read_side(call, many_form, argument(call, many_form->buffer), size, many)) {
        return false;
    }
    void *buffer = argument(call, other_form->buffer);
    call->in_place = has_many && buffer == MPI_IN_PLACE;
    if (call->in_place) {
        *other = other_form->has_parts ? *many : own_part(many, call->rank);
    } else if (!read_side(call, other_form, buffer, size, other)) {
        return false;
    }
    call->bytes = form->sizes_differ         ? SIZE_MAX
                  : call->id == R_Allgatherv ? many->bytes
                                             : part_bytes(other, 0);
    return true;
}

bool read_call(mpi_call *call, int rank, int size) {
    const routine_form *form = call->form;
    call->rank = rank;
    call->root = form->root ? (int)(intptr_t)argument(call, form->root) : -1;
    call->send.parts = call->recv.parts = 0;
    call->send.is_dense = call->recv.is_dense = true;
    call->reduction = (mpi_reduction){.dtype = COLLSHIM_UINT8};
    call->bytes = SIZE_MAX;
    if (form->root && (call->root < 0 || call->root >= size)) {
        return false;
    }
    if (call->id == R_Barrier || call->id == R_Alltoallw) { /* whose types come in lists */
        return true;
    }
    return form->op ? read_operands(call, size) : read_movement(call, size);
}
