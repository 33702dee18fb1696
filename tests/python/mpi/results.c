/* Makes each call twice on equal buffers, by its MPI name and by its PMPI name, and compares all of
 * both. Values are small whole numbers, so that no order of a sum rounds. */
#include "support.h"

#include <complex.h>
#include <stdint.h>

enum { ROOM = 6 << 20, MOST_RANKS = 4, LONGEST = 70001 };

static const int lengths[] = {0, 1, 7, 600, 1024, 1025, 5000, LONGEST};
static _Alignas(64) char sends[2][ROOM], recvs[2][ROOM];
static MPI_Comm comm;
static int me;
static size_t used;

static void fill_bytes(int ints) {
    used = (size_t)(size + 1) * (size_t)(ints + 4) * 4 * sizeof(int);
    for (size_t i = 0; i < used; i++) {
        sends[0][i] = sends[1][i] = (char)(i * 7 + i / 251 + (size_t)me * 31);
        recvs[0][i] = recvs[1][i] = (char)(i * 3 + i / 241 + (size_t)me * 17);
    }
}

/* The arguments name the buffers `send` and `recv`. */
#define BOTH(routine, ...)                                                                         \
    do {                                                                                           \
        char *send = sends[0], *recv = recvs[0];                                                   \
        (void)send, (void)recv;                                                                    \
        EXPECT(MPI_##routine(__VA_ARGS__, comm) == MPI_SUCCESS);                                   \
        send = sends[1], recv = recvs[1];                                                          \
        (void)send, (void)recv;                                                                    \
        P##MPI_##routine(__VA_ARGS__, comm);                                                       \
        EXPECT(!memcmp(sends[0], sends[1], used) && !memcmp(recvs[0], recvs[1], used));            \
    } while (0)

/* Uneven parts of about `count`, with gaps, in falling order, and one of them empty. */
static void lay_out(int count, int shift, int *counts, int *offsets) {
    for (int peer = size - 1, next = 1; peer >= 0; next += counts[peer--] + 1) {
        counts[peer] = (peer + shift) % 3 == 1 ? 0 : count + (count ? (peer + shift) % 2 : 0);
        offsets[peer] = next;
    }
}

/* Each element of either type holds two ints. */
static void move(int n, MPI_Datatype from, MPI_Datatype to, int root, bool in_place) {
    int counts[MOST_RANKS], offsets[MOST_RANKS];
    bool root_in_place = in_place && me == root;
    fill_bytes(2 * n);
    BOTH(Bcast, recv, n, to, root);
    fill_bytes(2 * n);
    BOTH(Gather, root_in_place ? MPI_IN_PLACE : send, n, from, recv, n, to, root);
    BOTH(Scatter, send, n, from, root_in_place ? MPI_IN_PLACE : recv, n, to, root);
    BOTH(Allgather, in_place ? MPI_IN_PLACE : send, n, from, recv, n, to);
    fill_bytes(2 * n);
    BOTH(Alltoall, in_place ? MPI_IN_PLACE : send, n, from, recv, n, to);
    lay_out(n, 0, counts, offsets);
    BOTH(Gatherv, root_in_place ? MPI_IN_PLACE : send, counts[me], from, recv, counts, offsets, to,
         root);
    BOTH(Scatterv, send, counts, offsets, from, root_in_place ? MPI_IN_PLACE : recv, counts[me], to,
         root);
    BOTH(Allgatherv, in_place ? MPI_IN_PLACE : send, counts[me], from, recv, counts, offsets, to);
    lay_out(n, me, counts, offsets);
    BOTH(Alltoallv, in_place ? MPI_IN_PLACE : send, counts, offsets, from, recv, counts, offsets,
         to);
}

static MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static void movement(void) {
    MPI_Datatype types[5] = {MPI_2INT};
    MPI_Type_contiguous(2, MPI_INT, &types[1]);
    MPI_Type_vector(2, 1, 2, MPI_INT, &types[2]);
    MPI_Type_indexed(2, (int[]){1, 1}, (int[]){1, 0}, MPI_INT, &types[3]); /* no gap, but swapped */
    MPI_Type_create_resized(types[1], 0, 3 * sizeof(int), &types[4]);
    for (int i = 1; i < 5; i++) {
        types[i] = committed(types[i]);
    }
    for (int i = 0; i < LENGTH(lengths); i++) {
        int n = (lengths[i] + 1) / 2;
        for (int turn = 0; turn < 2; turn++) {
            move(n, types[0], types[1], (i + turn) % size, turn);
            /* Ranks describe the same data differently. */
            move(n, types[(i + me) % 5], types[(i + 2 * me + turn + 1) % 5], i % size, turn);
        }
    }
}

#define FILL(name, type)                                                                           \
    static void fill_##name(size_t count) {                                                        \
        used = (count + 4) * sizeof(type);                                                         \
        for (size_t i = 0; i < count + 4; i++) {                                                   \
            int value = (int)((i + i / 4 * (size_t)(me + 1)) % 4) - ((type)-1 == -1.0 ? 1 : 0);    \
            type element = (type)value;                                                            \
            for (int copy = 0; copy < 2; copy++) {                                                 \
                memcpy(sends[copy] + i * sizeof element, &element, sizeof element);                \
                memcpy(recvs[copy] + (count + 3 - i) * sizeof element, &element, sizeof element);  \
            }                                                                                      \
        }                                                                                          \
    }

typedef double complex complex128;
FILL(int8, int8_t)
FILL(uint8, uint8_t)
FILL(short, short)
FILL(int, int)
FILL(unsigned, unsigned)
FILL(long, long)
FILL(float, float)
FILL(double, double)
FILL(complex, complex128)
FILL(bool, bool)

/* What a reduction leaves in the part of a buffer that it used as input is not defined. */
static void forget_input(size_t kept) {
    memcpy(recvs[0] + kept, recvs[1] + kept, used - kept);
}

static void reduce(void (*fill)(size_t), int n, MPI_Datatype type, MPI_Op op, int root,
                   bool in_place) {
    int counts[MOST_RANKS], offsets[MOST_RANKS], bytes;
    MPI_Type_size(type, &bytes);
    fill((size_t)n);
    BOTH(Allreduce, in_place ? MPI_IN_PLACE : send, recv, n, type, op);
    fill((size_t)n);
    /* MPICH 4.0 crashes on a long reduce in place to another root than 0. */
    BOTH(Reduce, in_place && me == 0 ? MPI_IN_PLACE : send, recv, n, type, op, in_place ? 0 : root);
    fill((size_t)n);
    BOTH(Scan, in_place ? MPI_IN_PLACE : send, recv, n, type, op);
    lay_out(n, 0, counts, offsets);
    for (int uneven = 0; uneven < 2; uneven++) {
        fill((size_t)size * (size_t)(n + 1));
        for (int copy = 0; copy < 2; copy++) {
            const void *send = in_place ? MPI_IN_PLACE : sends[copy];
            EXPECT(!(uneven ? (copy ? PMPI_Reduce_scatter
                                    : MPI_Reduce_scatter)(send, recvs[copy], counts, type, op, comm)
                            : (copy ? PMPI_Reduce_scatter_block : MPI_Reduce_scatter_block)(
                                  send, recvs[copy], n, type, op, comm)));
        }
        if (in_place) {
            forget_input((size_t)(uneven ? counts[me] : n) * (size_t)bytes);
        }
        EXPECT(!memcmp(sends[0], sends[1], used) && !memcmp(recvs[0], recvs[1], used));
    }
}

/* It does not commute. */
static void keep_lowest_rank(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    memcpy(inout, in, (size_t)*count * sizeof(int));
}

static void reductions(void) {
    MPI_Op users;
    MPI_Op_create(keep_lowest_rank, false, &users);
    const MPI_Op ops[] = {MPI_SUM,  MPI_MIN,  MPI_MAX, MPI_PROD, MPI_BAND, MPI_BOR,
                          MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, users};
    const struct {
        void (*fill)(size_t);
        MPI_Datatype type;
        int first_op, last_op;
    } kinds[] = {{fill_int, MPI_INT, 0, 10},
                 {fill_double, MPI_DOUBLE, 0, 2},
                 {fill_float, MPI_FLOAT, 0, 2},
                 {fill_long, MPI_LONG, 0, 9},
                 {fill_short, MPI_SHORT, 0, 9},
                 {fill_unsigned, MPI_UNSIGNED, 0, 3},
                 {fill_int8, MPI_INT8_T, 0, 9},
                 {fill_uint8, MPI_UNSIGNED_CHAR, 0, 3},
                 {fill_uint8, MPI_BYTE, 4, 6},
                 {fill_bool, MPI_C_BOOL, 7, 9},
                 {fill_complex, MPI_C_DOUBLE_COMPLEX, 0, 0}};
    int turn = 0;
    for (int kind = 0; kind < LENGTH(kinds); kind++) {
        for (int op = kinds[kind].first_op; op <= kinds[kind].last_op; op++, turn++) {
            reduce(kinds[kind].fill, lengths[2 + turn % 5], kinds[kind].type, ops[op], turn % size,
                   turn % 2);
        }
    }
    for (int i = 0; i < 2 * LENGTH(lengths); i++) {
        reduce(fill_int, lengths[i / 2], MPI_INT, MPI_SUM, i / 2 % size, i % 2);
    }
    fill_int(20);
    BOTH(Allreduce, send, recv, 10, MPI_2INT, MPI_MINLOC);
}

/* A type of absolute addresses on one rank, and plain ints on the others. */
static void bottom(void) {
    int values[2] = {me, me + 10};
    MPI_Aint addresses[2];
    MPI_Get_address(&values[0], &addresses[0]);
    MPI_Get_address(&values[1], &addresses[1]);
    MPI_Datatype type;
    MPI_Type_create_hindexed(2, (int[]){1, 1}, addresses, MPI_INT, &type);
    type = committed(type);
    for (int root = 0; root < 2; root++) {
        values[0] = me, values[1] = me + 10;
        MPI_Bcast(me ? values : MPI_BOTTOM, me ? 2 : 1, me ? MPI_INT : type, root, comm);
        EXPECT(values[0] == root && values[1] == root + 10);
    }
}

static void all_on(MPI_Comm chosen) {
    EXPECT(size <= MOST_RANKS);
    comm = chosen;
    MPI_Comm_rank(comm, &me);
    movement();
    reductions();
    bottom();
}

static void world(void) {
    all_on(MPI_COMM_WORLD);
}

static void reversed(void) {
    MPI_Comm split;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &split);
    all_on(well_used(split));
    MPI_Comm_free(&split);
}

int main(int argc, char **argv) {
    const named_case cases[] = {CASE(world), CASE(reversed)};
    return run_cases(argc, argv, cases, LENGTH(cases));
}
