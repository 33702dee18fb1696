#include "preload/plugin/serve.h"

#include "preload/plugin/packing.h"

#include <stdio.h>
#include <stdlib.h>

/* Data moves as bytes, since ranks may describe it by different types. `data` is where a side
 * lies: in its buffer, or in a dense copy. */
static const collshim_tensor *list_parts(const mpi_side *side, const char *data, size_t element,
                                         collshim_tensor *tensors) {
    const char *next = data;
    for (int part = 0; part < side->parts; part++) {
        size_t bytes = part_bytes(side, part);
        if (side->offsets && data == side->buffer && bytes) {
            next =
                data + entry_of(side->offsets, side->large_counts, part) * (int64_t)side->type.size;
        }
        tensors[part] = collshim_dense(next, bytes >> __builtin_ctzl(element));
        next += bytes;
    }
    return tensors;
}

static collshim_status run_on_lists(const mpi_call *call, const communicator *comm,
                                    const char *send, char *recv, size_t element) {
    const collshim_tensor *from = list_parts(&call->send, send, element, comm->tensors);
    const collshim_tensor *to = list_parts(&call->recv, recv, element, comm->tensors + comm->size);
    collshim_dtype dtype = call->reduction.dtype;
    switch (call->id) {
    case R_Gather:
        return collshim_gather(comm->group, from, to, dtype, call->root, NULL);
    case R_Scatter:
        return collshim_scatter(comm->group, from, to, dtype, call->root, NULL);
    case R_Allgatherv:
        return collshim_all_gather(comm->group, from, to, dtype, NULL);
    case R_Alltoallv:
        return collshim_all_to_all(comm->group, from, to, dtype, NULL);
    default:
        return collshim_reduce_scatter(comm->group, from, to, dtype, call->reduction.redop, 1,
                                       NULL);
    }
}

static collshim_status run(const mpi_call *call, const communicator *comm, const char *send,
                           char *recv) {
    collshim_group *group = comm->group;
    collshim_dtype dtype = call->reduction.dtype;
    collshim_redop redop = call->reduction.redop;
    size_t element = call->form->op ? call->send.type.size : 1;
    size_t count = call->bytes >> __builtin_ctzl(element);
    switch (call->id) {
    case R_Barrier:
        return collshim_barrier(group, NULL);
    case R_Bcast:
        return collshim_broadcast(group, recv, count, dtype, call->root, NULL);
    case R_Allreduce:
        return collshim_all_reduce(group, send, recv, count, dtype, redop, NULL);
    case R_Reduce:
        return collshim_reduce(group, send, recv, count, dtype, redop, call->root, NULL);
    case R_Allgather:
        return collshim_all_gather_into_tensor(group, send, recv, count, dtype, NULL);
    case R_Reduce_scatter_block:
        return collshim_reduce_scatter_tensor(group, send, recv, count, dtype, redop, NULL);
    case R_Alltoall: {
        collshim_tensor from = collshim_dense(send, call->send.bytes);
        collshim_tensor to = collshim_dense(recv, call->recv.bytes);
        return collshim_all_to_all_single_strided(group, &from, NULL, &to, NULL, dtype, NULL);
    }
    default:
        return run_on_lists(call, comm, send, recv, element);
    }
}

/* The other ranks are in the call, and must not be left there. */
static collshim_status give_up(const communicator *comm, const char *reason) {
    collshim_group_abort(comm->group, reason);
    return collshim_group_status(comm->group);
}

static collshim_status run_on_copies(const mpi_call *call, const communicator *comm, char *send,
                                     char *recv) {
    bool is_root = call->rank == call->root;
    bool sends_recv = call->id == R_Bcast && is_root;
    bool keeps_recv = sends_recv || (call->id == R_Scatter && call->in_place);
    if (call->reduction.is_logical && send) {
        copy_as_truths(&call->send, send);
    } else if ((send && !pack(&call->send, send, call->comm)) ||
               (recv && sends_recv && !pack(&call->recv, recv, call->comm))) {
        return give_up(comm, "MPI cannot pack its datatype");
    }
    collshim_status status =
        run(call, comm, send ? send : call->send.buffer, recv ? recv : call->recv.buffer);
    if (status == COLLSHIM_OK && recv && !keeps_recv && !unpack(&call->recv, recv, call->comm)) {
        return give_up(comm, "MPI cannot unpack its datatype");
    }
    return status;
}

static collshim_status copy_and_run(const mpi_call *call, const communicator *comm) {
    bool copies_send = !call->send.is_dense || call->reduction.is_logical;
    char *send = copies_send ? malloc(call->send.bytes + 1) : NULL;
    char *recv = call->recv.is_dense ? NULL : malloc(call->recv.bytes + 1);
    collshim_status status = (copies_send && !send) || (!call->recv.is_dense && !recv)
                                 ? give_up(comm, "there is no memory to pack its datatype")
                                 : run_on_copies(call, comm, send, recv);
    free(send);
    free(recv);
    return status;
}

/* The one mismatch that a rank can see by itself. */
static const char *check_own_part(const mpi_call *call) {
    static _Thread_local char message[128];
    if (call->form->op || !call->send.parts || !call->recv.parts) {
        return NULL;
    }
    size_t sent = part_bytes(&call->send, call->rank);
    size_t expected = part_bytes(&call->recv, call->rank);
    if (sent == expected) {
        return NULL;
    }
    snprintf(message, sizeof message, "rank %d sends itself %zu bytes, but expects %zu", call->rank,
             sent, expected);
    return message;
}

const char *serve(const mpi_call *call, const communicator *comm) {
    const char *error = check_own_part(call);
    if (error) {
        return error;
    }
    bool as_it_lies = call->send.is_dense && call->recv.is_dense && !call->reduction.is_logical;
    collshim_status status = as_it_lies ? run(call, comm, call->send.buffer, call->recv.buffer)
                                        : copy_and_run(call, comm);
    return status == COLLSHIM_OK ? NULL : collshim_last_error();
}
