/* Living beside a program's own use of MPI. */
#include "tests/worker/worker.h"

#include <collshim/mpi.h>
#include <stdatomic.h>
#include <string.h>

static const collshim_config defaults = {.struct_size = sizeof defaults};

static void checks_communicators(MPI_Comm half, int parity) {
    collshim_group *group = NULL;
    MPI_Comm both_halves;
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int other_leader = (size - 1) % 2 == parity ? size - 2 : size - 1;
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, other_leader, 0, &both_halves);
    CHECK_ERROR(collshim_init_from_mpi_comm(NULL, both_halves, &group), COLLSHIM_ERROR_ARGUMENT,
                "comm");
    CHECK_ERROR(collshim_init_from_mpi_comm(NULL, MPI_COMM_NULL, &group), COLLSHIM_ERROR_ARGUMENT,
                "comm|COMM");
    CHECK_ERROR(collshim_init_from_mpi_comm(NULL, half, NULL), COLLSHIM_ERROR_ARGUMENT, ".");
    MPI_Comm_free(&both_halves);
}

/* The even and the odd ranks each make a group, in reverse order. Needs two ranks or more. */
static void from_mpi_comm(member *self) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, self->rank % 2, -self->rank, &half);
    checks_communicators(half, self->rank % 2);

    /* It would catch any message that the library sent on the caller's communicator. */
    int caught = 0;
    int rank;
    MPI_Request net;
    MPI_Comm_rank(half, &rank);
    MPI_Recv_init(&caught, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &net);
    MPI_Start(&net);
    collshim_group *group = NULL;
    CHECK_OK(collshim_init_from_mpi_comm(&defaults, half, &group));
    CHECK(collshim_group_rank(group) == rank);
    check_usable(group);
    trial_check(group, &(trial){.operation = COLLSHIM_OP_SEND, .count = 9});
    MPI_Send(&(int){77}, 1, MPI_INT, rank, 5, half);
    for (int done = 0; !done;) {
        MPI_Test(&net, &done, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&net);
    CHECK(caught == 77);

    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(half, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&half);
    check_usable(group);
    CHECK_OK(collshim_group_destroy(group));
}

/* The last rank and rank 0, in that order. Needs two ranks or more. */
static void to_mpi_comm(member *self) {
    MPI_Comm comm = MPI_COMM_NULL;
    int comparison;
    CHECK_ERROR(collshim_group_to_mpi_comm(self->world, NULL), COLLSHIM_ERROR_ARGUMENT, ".");
    CHECK_OK(collshim_group_to_mpi_comm(self->world, &comm));
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &comparison);
    CHECK(comparison == MPI_CONGRUENT);
    MPI_Comm_free(&comm);

    int ranks[] = {self->size - 1, 0};
    if (self->rank == ranks[0] || self->rank == ranks[1]) {
        collshim_group *pair = NULL;
        CHECK_OK(collshim_group_create(self->world, ranks, 2, 0, &pair));
        CHECK_OK(collshim_group_to_mpi_comm(pair, &comm));
        CHECK_OK(collshim_group_destroy(pair));
        int gathered[2];
        MPI_Allgather(&self->rank, 1, MPI_INT, gathered, 1, MPI_INT, comm);
        CHECK(memcmp(gathered, ranks, sizeof ranks) == 0);
        MPI_Comm_free(&comm);
    }
    check_usable(self->world);
}

static void no_mpi_comm(member *self) {
    MPI_Comm comm;
    int started = 1;
    CHECK_ERROR(collshim_group_to_mpi_comm(self->world, &comm), COLLSHIM_ERROR_UNSUPPORTED, "MPI");
    MPI_Initialized(&started);
    CHECK(!started);
}

/* Needs --own-mpi, and must be a job's last. */
static void finalize_first(member *self) {
    collshim_group *group = NULL;
    CHECK_OK(collshim_init_from_mpi_comm(NULL, MPI_COMM_WORLD, &group));
    check_usable(group);
    CHECK_OK(collshim_group_destroy(self->world));
    self->world = NULL;
    MPI_Finalize();
    CHECK(collshim_barrier(group, NULL) != COLLSHIM_OK);
    collshim_group_destroy(group);
    CHECK_ERROR(collshim_init_from_mpi_comm(NULL, MPI_COMM_WORLD, &group), COLLSHIM_ERROR_LAUNCH,
                "[Ff]inalize");
}

/* ---- What reaches MPI, seen through its profiling interface ---------------------------------- */

static atomic_size_t gathered_bytes;

static void note_gather(int count, MPI_Datatype type) {
    int size;
    MPI_Type_size(type, &size);
    gathered_bytes += (size_t)count * (size_t)size;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between MPIs. */
int MPI_Allgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                  int recv_count, MPI_Datatype recv_type, MPI_Comm comm) {
    note_gather(recv_count, recv_type);
    return PMPI_Allgather(send, send_count, send_type, recv, recv_count, recv_type, comm);
}

int MPI_Iallgather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                   int recv_count, MPI_Datatype recv_type, MPI_Comm comm, MPI_Request *request) {
    note_gather(recv_count, recv_type);
    return PMPI_Iallgather(send, send_count, send_type, recv, recv_count, recv_type, comm, request);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void reaches_mpi_allgather(member *self) {
    trial call = {.operation = COLLSHIM_OP_ALL_GATHER_INTO_TENSOR, .dtype = COLLSHIM_BFLOAT16};
    collshim_capability entry = {.struct_size = sizeof entry};
    CHECK_OK(
        collshim_query_capability(COLLSHIM_BACKEND_MPI, call.operation, call.dtype, 0, &entry));
    CHECK(entry.support == COLLSHIM_SUPPORT_FALLBACK && strstr(entry.detail, "MPI_Allgather"));
    check_usable(self->world);
    for (call.count = 3; call.count <= 300000; call.count *= 100000) {
        for (call.recv_layout = 0; call.recv_layout < LAYOUTS; call.recv_layout++) {
            call.completion = call.recv_layout % 2 ? COMPLETION_WAIT : COMPLETION_BLOCK;
            gathered_bytes = 0;
            trial_check(self->world, &call);
            CHECK_THAT(gathered_bytes == 2 * call.count, "MPI gathered %zu bytes of %zu",
                       (size_t)gathered_bytes, 2 * call.count);
        }
    }
}

const scenario mpi_scenarios[] = {
    {"from-mpi-comm", from_mpi_comm},
    {"to-mpi-comm", to_mpi_comm},
    {"no-mpi-comm", no_mpi_comm},
    {"finalize-first", finalize_first},
    {"reaches-mpi-allgather", reaches_mpi_allgather},
    {NULL, NULL},
};
