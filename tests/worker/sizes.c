/* Messages of a gibibyte and more. */
#include "tests/worker/worker.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GIB ((size_t)1 << 30)

/* Data repeats after this prime number of bytes, so no shift by a power of two goes unseen. */
enum { TILE = 65537, SCRATCH_LIMIT_MIB = 64 };

static uint8_t *map_touched(size_t bytes) {
    uint8_t *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    madvise(data, bytes, MADV_HUGEPAGE); /* or page faults take most of the test's time */
    return memset(data, 0, bytes);
}

/* The wrapped sum of what the ranks from `first` to `last` hold. */
static const uint8_t *tile(int first, int last) {
    static uint8_t sum[TILE];
    for (size_t i = 0; i < TILE; i++) {
        sum[i] = 0;
        for (int rank = first; rank <= last; rank++) {
            sum[i] += (uint8_t)(i * (size_t)(2 * rank + 1) + i / 256 + (size_t)rank + 1);
        }
    }
    return sum;
}

static void fill(uint8_t *data, size_t bytes, const uint8_t *pattern) {
    for (size_t at = 0; at < bytes; at += TILE) {
        memcpy(data + at, pattern, bytes - at < TILE ? bytes - at : TILE);
    }
}

static void compare(const uint8_t *data, size_t bytes, const uint8_t *pattern) {
    for (size_t at = 0; at < bytes; at += TILE) {
        CHECK_THAT(memcmp(data + at, pattern, bytes - at < TILE ? bytes - at : TILE) == 0,
                   "wrong result from byte %zu on", at);
    }
}

/* Needs two ranks or more, and 2 GiB for each. */
static void huge_all_reduce(member *self) {
    size_t bytes = 2 * GIB + 5;
    int last = self->size - 1;
    uint8_t *x = map_touched(bytes + 1);
    fill(x, bytes, tile(self->rank, self->rank));
    CHECK_OK(collshim_all_reduce(self->world, x, x, bytes, COLLSHIM_UINT8, COLLSHIM_SUM, NULL));
    compare(x, bytes, tile(0, last));

    if (self->rank == 0) {
        fill(x, bytes, tile(0, 0));
        CHECK_OK(collshim_send(self->world, x, bytes, COLLSHIM_UINT8, last, 0, NULL));
    } else if (self->rank == last) {
        CHECK_OK(collshim_recv(self->world, x, bytes, COLLSHIM_UINT8, 0, 0, NULL, NULL));
        compare(x, bytes, tile(0, 0));
    }
    CHECK(x[bytes] == 0);
    munmap(x, bytes + 1);
}

/* Each rank needs 1 GiB for every rank. */
static void huge_all_gather(member *self) {
    size_t each = GIB + 1;
    size_t bytes = each * (size_t)self->size;
    uint8_t *all = map_touched(bytes + 1);
    uint8_t *mine = all + each * (size_t)self->rank;
    fill(mine, each, tile(self->rank, self->rank));
    CHECK_OK(collshim_all_gather_into_tensor(self->world, mine, all, each, COLLSHIM_UINT8, NULL));
    for (int rank = 0; rank < self->size; rank++) {
        compare(all + each * (size_t)rank, each, tile(rank, rank));
    }
    CHECK(all[bytes] == 0);
    munmap(all, bytes + 1);
}

/* The maximum of equal inputs changes nothing. */
static void reduce_many_tensors(const member *self, uint8_t *x, size_t bytes) {
    enum { TENSORS = 4096 };
    static collshim_tensor tensors[TENSORS];
    for (size_t i = 0; i < TENSORS; i++) {
        tensors[i] = collshim_dense(x + (i * 7 % TENSORS) * (bytes / TENSORS), bytes / TENSORS);
    }
    CHECK_OK(collshim_all_reduce_coalesced(self->world, tensors, tensors, TENSORS, COLLSHIM_UINT8,
                                           COLLSHIM_MAX, 0, NULL));
}

/* The forms that are tempting to build by flattening the whole message, each in place. */
static void run_flattening_forms(const member *self, uint8_t *x, size_t bytes) {
    collshim_group *world = self->world;
    size_t half = bytes / 2;
    collshim_tensor halves[] = {collshim_dense(x + half, half), collshim_dense(x, half)};
    collshim_tensor *mine = &halves[self->rank];
    fill(mine->data, half, tile(self->rank, self->rank));
    CHECK_OK(collshim_all_gather(world, mine, halves, COLLSHIM_UINT8, NULL));
    compare(halves[!self->rank].data, half, tile(!self->rank, !self->rank));

    CHECK_OK(collshim_reduce_scatter(world, halves, mine, COLLSHIM_UINT8, COLLSHIM_BXOR, 0, NULL));
    compare(mine->data, half, tile(0, -1));
    CHECK_OK(collshim_all_reduce_coalesced(world, halves, halves, 2, COLLSHIM_UINT8, COLLSHIM_SUM,
                                           0, NULL));
    compare(x, half, tile(1, 1));

    reduce_many_tensors(self, x, bytes);

    int64_t shape[] = {(int64_t)bytes / 4096, 4096};
    int64_t strides[] = {-4096, 1};
    collshim_tensor rows = collshim_strided(x + bytes - 4096, 2, shape, strides);
    memset(x, 0, self->rank == 1 ? bytes : 0);
    CHECK_OK(self->rank == 0
                 ? collshim_send_strided(world, &rows, COLLSHIM_UINT8, 1, 0, NULL)
                 : collshim_recv_strided(world, &rows, COLLSHIM_UINT8, 0, 0, NULL, NULL));
    compare(x + half, half, tile(0, 0));

    /* No MPI reduces bfloat16. Both ranks hold this 1.0, and so must the average. */
    memcpy(x + bytes - 2, &(uint16_t){0x3f80}, 2);
    CHECK_OK(collshim_all_reduce(world, x, x, half, COLLSHIM_BFLOAT16, COLLSHIM_AVG, NULL));
    CHECK(memcmp(x + bytes - 2, &(uint16_t){0x3f80}, 2) == 0);
}

/* Needs two ranks, and must be a job's first, since it reads the process's peak memory. */
static void bounded_scratch(member *self) {
    CHECK(self->size == 2);
    uint8_t *x = map_touched(GIB);
    long before = process_status("VmRSS");
    run_flattening_forms(self, x, GIB);
    double grown = (double)(process_status("VmHWM") - before) / KIB;
    dprintf(STDOUT_FILENO, "rank %d needed %.1f MiB beside its buffer, and shares %.2f MiB\n",
            self->rank, grown, (double)info_of(self->world).shared_bytes / MIB);
    CHECK(grown < SCRATCH_LIMIT_MIB);
    munmap(x, GIB);
}

const scenario size_scenarios[] = {
    {"huge-all-reduce", huge_all_reduce},
    {"huge-all-gather", huge_all_gather},
    {"bounded-scratch", bounded_scratch},
    {NULL, NULL},
};
