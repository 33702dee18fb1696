#include "lib/coll/alone.h"

#include "base/tables.h"

static void reduce(const cs_call *call, size_t from, int size, const void **sources) {
    _Alignas(CS_LINE) char spare[8192];
    for (size_t done = 0; done < call->recv.bytes; done += sizeof spare) {
        size_t bytes = cs_min(call->recv.bytes - done, sizeof spare);
        const char *input = cs_view_borrow(&call->send.view, from + done, spare, bytes);
        for (int rank = 0; rank < size; rank++) {
            sources[rank] = input;
        }
        cs_reduce(&call->reduction, spare, sources, size, cs_elements(call, bytes));
        cs_part_write(&call->recv, 0, done, bytes, spare);
    }
}

void cs_run_alone(const cs_call *call, int rank, int size, const void **sources) {
    /* What each peer would send to this rank is what this rank sends to itself. */
    int part = cs_send_part(call, rank);
    size_t from = cs_part_offset(&call->send, part);
    size_t available = cs_part_bytes(&call->send, part);
    if (cs_operations[call->pattern].reduces && call->reduction.kernel) {
        reduce(call, from, size, sources);
        return;
    }
    /* Where an uneven part is longer than that, the data repeats. */
    int parts = cs_receives_parts(call->pattern) ? size : 1;
    for (int peer = 0; available && call->pattern != COLLSHIM_OP_BROADCAST && peer < parts;
         peer++) {
        size_t wanted = cs_part_bytes(&call->recv, peer);
        for (size_t done = 0; done < wanted; done += available) {
            cs_view_copy(&call->recv.view, cs_part_offset(&call->recv, peer) + done,
                         &call->send.view, from, cs_min(available, wanted - done));
        }
    }
}
