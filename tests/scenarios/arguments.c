/* Bad arguments. Only rank 0 makes these calls, so any that sent something, or used up a sequence
 * number, would spoil the collective that follows. */
#include "tests/scenarios/scenario.h"

#include <math.h>
#include <string.h>

#define REFUSED(call) CHECK_ERROR(call, COLLSHIM_ERROR_ARGUMENT, "[a-z]+ [a-zA-Z]")

enum { MOST_RANKS = 8 };

static const collshim_dtype int32 = COLLSHIM_INT32;
static const collshim_redop sum = COLLSHIM_SUM;

typedef struct fixture {
    collshim_group *group;
    int size;
    int32_t x[4 * MOST_RANKS];
    int32_t y[4 * MOST_RANKS];
    collshim_tensor one;              /* 2 elements of x */
    collshim_tensor list[MOST_RANKS]; /* 2 elements of y each */
} fixture;

static void refuses_missing_handles(fixture *f) {
    collshim_group *group = NULL;
    void *buffer = NULL;
    bool done = false;
    REFUSED(collshim_init(NULL, NULL));
    REFUSED(collshim_barrier(NULL, NULL));
    REFUSED(collshim_monitored_barrier(NULL, 1));
    REFUSED(collshim_all_reduce(NULL, f->x, f->y, 1, int32, sum, NULL));
    REFUSED(collshim_all_gather_into_tensor(NULL, f->x, f->y, 1, int32, NULL));
    REFUSED(collshim_reduce_scatter_tensor(NULL, f->x, f->y, 1, int32, sum, NULL));
    REFUSED(
        collshim_all_to_all_single(NULL, f->x, (size_t[]){1}, f->y, (size_t[]){1}, int32, NULL));
    REFUSED(collshim_all_gather(NULL, &f->one, f->list, int32, NULL));
    REFUSED(collshim_send(NULL, f->x, 1, int32, 0, 0, NULL));
    REFUSED(collshim_recv(NULL, f->x, 1, int32, 0, 0, NULL, NULL));
    REFUSED(collshim_group_create(NULL, (int[]){0}, 1, 0, &group));
    REFUSED(collshim_group_abort(NULL, NULL));
    REFUSED(collshim_group_set_timeout(NULL, 1));
    REFUSED(collshim_group_write_trace(NULL, "unused"));
    REFUSED(collshim_buffer_create(NULL, 1, &buffer));
    REFUSED(collshim_request_wait(NULL, 0));
    REFUSED(collshim_request_test(NULL, &done));
    REFUSED(collshim_request_on_completion(NULL, NULL, NULL));
    CHECK(collshim_group_rank(NULL) == -1 && collshim_group_size(NULL) == -1);
    CHECK_OK(collshim_group_destroy(NULL));
    CHECK_OK(collshim_buffer_destroy(NULL));
    collshim_request_destroy(NULL);
}

static void refuses_bad_dense_calls(fixture *f) {
    collshim_group *g = f->group;
    REFUSED(collshim_all_reduce(g, NULL, f->y, 1, int32, sum, NULL));
    REFUSED(collshim_all_reduce(g, f->x, NULL, 1, int32, sum, NULL));
    REFUSED(collshim_reduce(g, f->x, NULL, 1, int32, sum, 0, NULL));
    REFUSED(collshim_broadcast(g, NULL, 1, int32, 0, NULL));
    REFUSED(collshim_all_reduce(g, f->x, f->y, 1, int32, COLLSHIM_PREMUL_SUM, NULL));
    for (int bad = -1; bad <= 99; bad += 100) {
        REFUSED(collshim_all_reduce(g, f->x, f->y, 1, (collshim_dtype)bad, sum, NULL));
        REFUSED(collshim_all_reduce(g, f->x, f->y, 1, int32, (collshim_redop)bad, NULL));
        REFUSED(collshim_send(g, f->x, 1, (collshim_dtype)bad, 0, 0, NULL));
    }
    for (int root = -1; root <= f->size; root += f->size + 1) {
        REFUSED(collshim_broadcast(g, f->x, 1, int32, root, NULL));
        REFUSED(collshim_reduce(g, f->x, f->y, 1, int32, sum, root, NULL));
        REFUSED(collshim_gather(g, &f->one, f->list, int32, root, NULL));
        REFUSED(collshim_scatter(g, f->list, &f->one, int32, root, NULL));
    }
    /* Sizes in bytes that wrap around, some of them to zero. */
    REFUSED(collshim_all_reduce(g, f->x, f->y, SIZE_MAX, int32, sum, NULL));
    REFUSED(collshim_broadcast(g, f->x, SIZE_MAX / 4 + 1, int32, 0, NULL));
    REFUSED(collshim_all_gather_into_tensor(g, f->x, f->y, SIZE_MAX / 2 + 1, COLLSHIM_INT8, NULL));
    REFUSED(collshim_reduce_scatter_tensor(g, f->x, f->y, SIZE_MAX / 8 + 1, int32, sum, NULL));
    size_t huge[MOST_RANKS] = {1, SIZE_MAX};
    REFUSED(collshim_all_to_all_single(g, f->x, huge, f->y, huge, COLLSHIM_INT8, NULL));
}

static collshim_status reduce_into(fixture *f, collshim_tensor recv, double factor) {
    return collshim_all_reduce_coalesced(f->group, &f->one, &recv, 1, int32, COLLSHIM_PREMUL_SUM,
                                         factor, NULL);
}

static void refuses_bad_tensors(fixture *f) {
    int64_t one[] = {1, 1};
    int64_t two[] = {2, 2};
    REFUSED(reduce_into(f, (collshim_tensor){.data = f->y, .count = 2}, 1));
    REFUSED(reduce_into(f, collshim_dense(f->y, 3), 1));
    REFUSED(reduce_into(f, collshim_strided(NULL, 1, two, one), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, -1, two, one), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 1, NULL, one), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 1, two, NULL), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 2, (int64_t[]){-1, -2}, one), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 1, two, (int64_t[]){0}), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 1, two, (int64_t[]){INT64_MAX}), 1));
    REFUSED(reduce_into(f, collshim_strided(f->y, 1, two, (int64_t[]){INT64_MIN}), 1));
    REFUSED(reduce_into(f, f->list[0], 0.5));
    REFUSED(reduce_into(f, f->list[0], NAN));
    REFUSED(reduce_into(f, f->list[0], INFINITY));

    collshim_tensor four = collshim_dense(f->x, 4);
    collshim_tensor folded = collshim_strided(f->y, 2, two, one);
    REFUSED(collshim_all_reduce_coalesced(f->group, &four, &folded, 1, int32, sum, 0, NULL));
    int64_t wide[] = {INT64_C(1) << 32, INT64_C(1) << 32};
    collshim_tensor vast = collshim_strided(f->x, 2, wide, (int64_t[]){0, 0});
    REFUSED(collshim_send_strided(f->group, &vast, int32, 0, 0, NULL));

    collshim_tensor below_zero = collshim_strided(f->x, 1, two, (int64_t[]){-(INT64_C(1) << 58)});
    REFUSED(collshim_send_strided(f->group, &below_zero, int32, 0, 0, NULL));
    /* Three steps of 2 are two steps of 3. With a row fewer, no two elements meet. */
    collshim_tensor woven = collshim_strided(f->y, 2, (int64_t[]){4, 3}, (int64_t[]){2, 3});
    CHECK_ERROR(collshim_recv_strided(f->group, &woven, int32, 1, 0, NULL, NULL),
                COLLSHIM_ERROR_ARGUMENT, "coincide");
    CHECK_OK(collshim_check_tensors(&woven, 1, int32, false));
    woven.shape = (int64_t[]){3, 3};
    CHECK_OK(collshim_check_tensors(&woven, 1, int32, true));
}

static collshim_tensor stored(collshim_tensor tensor, size_t offset, size_t bytes) {
    tensor.storage_offset = offset;
    tensor.storage_bytes = bytes;
    return tensor;
}

static void refuses_what_leaves_its_storage(fixture *f) {
    int64_t two[] = {2};
    collshim_tensor dense = collshim_dense(f->y + 4, 2);
    collshim_tensor forward = collshim_strided(f->y + 4, 1, two, (int64_t[]){3});
    collshim_tensor backward = collshim_strided(f->y + 4, 1, two, (int64_t[]){-3});
    const struct {
        collshim_tensor tensor;
        const char *fault;
    } cases[] = {
        {stored(dense, 16, 24), NULL},
        {stored(dense, 16, 23), "8 bytes from byte 16 .* only 23.*resized or freed"},
        {stored(dense, 0, 7), "resized or freed"},
        {stored(dense, 16, 0), "resized or freed"},
        {stored(dense, SIZE_MAX - 3, SIZE_MAX), "resized or freed"},
        {collshim_dense(NULL, 2), "NULL.*freed"},
        {stored(collshim_dense(f->y, 0), 16, 0), NULL},
        {stored(forward, 16, 32), NULL},
        {stored(forward, 16, 31), "16 bytes from byte 16"},
        {stored(backward, 12, 16), NULL},
        {stored(backward, 12, 15), "resized or freed"},
        {stored(backward, 8, 64), "4 bytes before the start"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        const collshim_tensor *tensor = &cases[i].tensor;
        collshim_tensor pair[] = {f->one, *tensor};
        const char *fault = cases[i].fault;
        if (!fault) {
            CHECK_OK(collshim_check_tensors(tensor, 1, int32, true));
            CHECK_OK(collshim_check_tensors(pair, 2, int32, true));
            continue;
        }
        collshim_status bad = COLLSHIM_ERROR_ARGUMENT;
        CHECK_ERROR(collshim_check_tensors(tensor, 1, int32, false), bad, fault);
        CHECK_ERROR(collshim_check_tensors(pair, 2, int32, true), bad, "output\\[1]");
        CHECK_ERROR(reduce_into(f, *tensor, 1), bad, fault);
        CHECK_ERROR(collshim_send_strided(f->group, tensor, int32, 1, 0, NULL), bad, fault);
        CHECK_ERROR(collshim_recv_any_type(f->group, tensor, int32, 1, 0, NULL, NULL), bad, fault);
    }
    REFUSED(collshim_check_tensors(NULL, 1, int32, false));
    REFUSED(collshim_check_tensors(&dense, 1, 99, false));
    CHECK_OK(collshim_check_tensors(NULL, 0, int32, true));
    CHECK_ERROR(collshim_check_tensors(&dense, SIZE_MAX, int32, false), COLLSHIM_ERROR_LIMIT,
                "tensors");
}

static void refuses_bad_lists(fixture *f) {
    collshim_group *g = f->group;
    collshim_tensor three = collshim_dense(f->x, 3);
    collshim_tensor odd = collshim_dense(f->y, 2 * (size_t)f->size + 1);
    REFUSED(collshim_all_gather(g, NULL, f->list, int32, NULL));
    REFUSED(collshim_all_gather(g, &f->one, NULL, int32, NULL));
    REFUSED(collshim_gather(g, &f->one, NULL, int32, 0, NULL));
    REFUSED(collshim_scatter(g, NULL, &f->one, int32, 0, NULL));
    REFUSED(collshim_all_to_all(g, f->list, NULL, int32, NULL));
    REFUSED(collshim_broadcast_coalesced(g, NULL, 1, int32, 0, NULL));
    REFUSED(collshim_all_gather(g, &three, f->list, int32, NULL));
    REFUSED(collshim_gather(g, &three, f->list, int32, 0, NULL));
    REFUSED(collshim_scatter(g, f->list, &three, int32, 0, NULL));
    REFUSED(collshim_reduce_scatter(g, f->list, &three, int32, sum, 0, NULL));
    REFUSED(collshim_all_gather_into_tensor_coalesced(g, &f->one, &odd, 1, int32, NULL));
    REFUSED(collshim_reduce_scatter_tensor_coalesced(g, &odd, &f->one, 1, int32, sum, 0, NULL));
    REFUSED(collshim_all_to_all_single_strided(g, &odd, NULL, &odd, NULL, int32, NULL));
    /* For three ranks or more, the bytes of all these inputs wrap around to those of the output. */
    uint64_t wrapping = UINT64_MAX / (uint64_t)f->size + 1;
    collshim_tensor vast = collshim_strided(f->x, 1, &(int64_t){(int64_t)wrapping}, &(int64_t){0});
    collshim_tensor tiny = collshim_dense(f->y, wrapping * (uint64_t)f->size);
    REFUSED(collshim_all_gather_into_tensor_coalesced(g, &vast, &tiny, 1, COLLSHIM_INT8, NULL));
    size_t counts[MOST_RANKS] = {2};
    REFUSED(collshim_all_to_all_single_strided(g, &three, counts, f->list, counts, int32, NULL));

    f->list[f->size - 1].count = 1;
    REFUSED(collshim_gather(g, &f->one, f->list, int32, 0, NULL));
    REFUSED(collshim_scatter(g, f->list, &f->one, int32, 0, NULL));
    f->list[f->size - 1].data = NULL;
    REFUSED(collshim_all_gather(g, &f->one, f->list, int32, NULL));
}

static void refuses_bad_messages(fixture *f) {
    collshim_group *g = f->group;
    REFUSED(collshim_send(g, f->x, 1, int32, COLLSHIM_ANY_SOURCE, 0, NULL));
    REFUSED(collshim_send(g, f->x, 1, int32, f->size, 0, NULL));
    REFUSED(collshim_send(g, f->x, 1, int32, 1, -1, NULL));
    REFUSED(collshim_send(g, NULL, 1, int32, 1, 0, NULL));
    REFUSED(collshim_send_strided(g, NULL, int32, 1, 0, NULL));
    REFUSED(collshim_recv(g, f->y, 1, int32, -2, 0, NULL, NULL));
    REFUSED(collshim_recv(g, f->y, 1, int32, f->size, 0, NULL, NULL));
    REFUSED(collshim_recv(g, f->y, 1, int32, 1, -1, NULL, NULL));
    REFUSED(collshim_recv(g, f->y, 1, int32, 1, 0, &(collshim_message_info){0}, NULL));

    collshim_request *request = NULL;
    CHECK_OK(collshim_send(g, NULL, 0, int32, 0, 0, &request));
    REFUSED(collshim_request_test(request, NULL));
    REFUSED(collshim_request_on_completion(request, NULL, NULL));
    REFUSED(collshim_request_wait(request, -1));
    REFUSED(collshim_request_wait(request, NAN));
    collshim_request_destroy(request);
    CHECK_OK(collshim_recv(g, NULL, 0, int32, 0, 0, NULL, NULL));
}

static void refuses_bad_group_calls(fixture *f) {
    collshim_group *g = f->group;
    collshim_group *made = NULL;
    void *buffer = NULL;
    REFUSED(collshim_group_create(g, NULL, 1, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){0}, 1, 0, NULL));
    REFUSED(collshim_group_create(g, (int[]){0}, 0, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){collshim_group_rank(g)}, 1, -1, &made));
    REFUSED(collshim_group_create(g, (int[]){0}, -1, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){1}, 1, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){0, 0}, 2, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){0, -1}, 2, 0, &made));
    REFUSED(collshim_group_create(g, (int[]){0, f->size}, 2, 0, &made));
    REFUSED(collshim_group_set_timeout(g, 0));
    REFUSED(collshim_group_set_timeout(g, -1));
    REFUSED(collshim_group_set_timeout(g, NAN));
    REFUSED(collshim_monitored_barrier(g, -1));
    REFUSED(collshim_monitored_barrier(g, NAN));
    REFUSED(collshim_group_write_trace(g, NULL));
    REFUSED(collshim_buffer_create(g, 0, &buffer));
    REFUSED(collshim_buffer_create(g, 1, NULL));
    CHECK_ERROR(collshim_buffer_create(g, SIZE_MAX, &buffer), COLLSHIM_ERROR_NO_MEMORY, "bytes");
    CHECK_ERROR(collshim_group_write_trace(g, "/dev/null/x"), COLLSHIM_ERROR_SYSTEM, "/dev/null");
    REFUSED(collshim_buffer_destroy(f->x));
    REFUSED(collshim_init(&(collshim_config){0}, &made));
    CHECK(!made && !buffer);
}

static void refuses_bad_queries(fixture *f) {
    collshim_capability entry = {.struct_size = sizeof entry};
    REFUSED(collshim_query_capability(99, 0, int32, sum, &entry));
    REFUSED(collshim_query_capability(0, 99, int32, sum, &entry));
    REFUSED(collshim_query_capability(0, 0, 99, sum, &entry));
    REFUSED(collshim_query_capability(0, 0, int32, 99, &entry));
    REFUSED(collshim_query_capability(0, 0, int32, sum, NULL));
    REFUSED(collshim_query_capability(0, 0, int32, sum, &(collshim_capability){0}));
    CHECK_OK(collshim_query_capability(0, COLLSHIM_OP_BROADCAST, int32, 99, &entry));
    REFUSED(collshim_query_group(f->group, NULL));
    REFUSED(collshim_query_group(f->group, &(collshim_group_info){0}));
    REFUSED(collshim_query_group(NULL, &(collshim_group_info){.struct_size = sizeof entry}));
    REFUSED(collshim_query_launch(NULL));
    REFUSED(collshim_query_library(NULL));
    REFUSED(collshim_query_setting(0, NULL));
    CHECK(!collshim_status_name(99) && !collshim_dtype_name(-1) && !collshim_redop_name(99));
    CHECK(!collshim_operation_name(-1) && !collshim_backend_name(99));
    CHECK(collshim_dtype_size(99) == 0 && !collshim_operation_reduces(99));
}

/* Read as the fields of a storage, what follows the second would make it too small. */
static void takes_the_tensors_of_the_first_release(const member *self) {
    int32_t values[] = {1, 2, 3, 4};
    struct {
        size_t struct_size;
        void *data;
        size_t count;
        int dims;
        const int64_t *shape;
        const int64_t *strides;
    } old[] = {{sizeof *old, values, 1, 0, NULL, NULL},
               {sizeof *old, values + 1, 1, 1, (int64_t[]){2}, (int64_t[]){2}},
               {sizeof *old, NULL, 0, 0, NULL, NULL}};
    const collshim_tensor *tensors = (const collshim_tensor *)old;
    for (size_t count = 1; count <= 2; count++) {
        CHECK_OK(collshim_all_reduce_coalesced(self->world, tensors, tensors, count, int32, sum, 0,
                                               NULL));
    }
    int n = self->size;
    CHECK(values[0] == n * n && values[1] == 2 * n && values[2] == 3 && values[3] == 4 * n);
}

/* Needs two to eight ranks. */
static void bad_arguments(member *self) {
    void (*const checks[])(fixture *) = {refuses_missing_handles, refuses_bad_dense_calls,
                                         refuses_bad_tensors,     refuses_bad_lists,
                                         refuses_bad_messages,    refuses_bad_group_calls,
                                         refuses_bad_queries,     refuses_what_leaves_its_storage};
    CHECK(self->size >= 2 && self->size <= MOST_RANKS);
    for (size_t i = 0; i < LENGTH(checks) && self->rank == 0; i++) {
        fixture f = {.group = self->world, .size = self->size, .x = {1, 2, 3, 4}};
        f.one = collshim_dense(f.x, 2);
        for (size_t rank = 0; rank < MOST_RANKS; rank++) {
            f.list[rank] = collshim_dense(f.y + 2 * rank, 2);
        }
        checks[i](&f);
        CHECK(memcmp(f.y, (int32_t[LENGTH(f.y)]){0}, sizeof f.y) == 0);
    }
    check_usable(self->world);
    takes_the_tensors_of_the_first_release(self);
    CHECK_OK(collshim_all_reduce_coalesced(self->world, NULL, NULL, 0, int32, sum, 0, NULL));
    CHECK_OK(collshim_group_destroy(copy_of(self->world)));
}

const scenario argument_scenarios[] = {{"bad-arguments", bad_arguments}, {NULL, NULL}};
