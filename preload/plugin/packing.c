#include "preload/plugin/packing.h"

#include <limits.h>
#include <string.h>

struct run {
    char *data;
    int count;
    MPI_Datatype type;
    char *packed;
    int bytes;
};

static bool move_run(struct run run, MPI_Comm comm, bool packs) {
    int position = 0;
    return !(
        packs ? PMPI_Pack(run.data, run.count, run.type, run.packed, run.bytes, &position, comm)
              : PMPI_Unpack(run.packed, run.bytes, &position, run.data, run.count, run.type, comm));
}

/* MPICH 4.0 refuses to pack from MPI_BOTTOM, so the addresses are made relative to another. */
static bool move_from_bottom(struct run run, MPI_Comm comm, bool packs) {
    MPI_Datatype shifted;
    if (PMPI_Type_create_hindexed(1, &run.count, &(long){-(long)run.packed}, run.type, &shifted)) {
        return false;
    }
    bool moved = !PMPI_Type_commit(&shifted) &&
                 move_run((struct run){run.packed, 1, shifted, run.packed, run.bytes}, comm, packs);
    PMPI_Type_free(&shifted);
    return moved;
}

/* MPI_Pack counts bytes in an int, so a part may go in several runs of elements. */
static bool move(const mpi_side *side, char *packed, MPI_Comm comm, bool packs) {
    ptrdiff_t extent = extent_of(&side->type);
    int64_t most = INT_MAX / (int64_t)side->type.size;
    for (int part = 0; most && part < side->parts; part++) {
        int64_t next =
            side->offsets ? entry_of(side->offsets, side->large_counts, part) : part * side->count;
        for (int64_t left = count_of(side, part); left > 0; left -= most, next += most) {
            int count = (int)(left < most ? left : most);
            struct run run = {side->buffer + next * extent, count, side->type.handle, packed,
                              count * (int)side->type.size};
            if (!(run.data ? move_run : move_from_bottom)(run, comm, packs)) {
                return false;
            }
            packed += run.bytes;
        }
    }
    return most;
}

bool pack(const mpi_side *side, char *packed, MPI_Comm comm) {
    return move(side, packed, comm, true);
}

bool unpack(const mpi_side *side, char *packed, MPI_Comm comm) {
    return move(side, packed, comm, false);
}

#define COPY_AS_TRUTHS(type)                                                                       \
    for (size_t at = 0; at < side->bytes; at += sizeof(type)) {                                    \
        type value;                                                                                \
        memcpy(&value, side->buffer + at, sizeof value);                                           \
        value = value != 0;                                                                        \
        memcpy(truths + at, &value, sizeof value);                                                 \
    }

void copy_as_truths(const mpi_side *side, char *truths) {
    switch (side->type.size) {
    case 1:
        COPY_AS_TRUTHS(uint8_t)
        break;
    case 2:
        COPY_AS_TRUTHS(uint16_t)
        break;
    case 4:
        COPY_AS_TRUTHS(uint32_t)
        break;
    default:
        COPY_AS_TRUTHS(uint64_t)
    }
}
