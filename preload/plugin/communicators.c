#include "preload/plugin/communicators.h"

#include "preload/plugin/errors.h"
#include "preload/plugin/settings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From collshim/mpi.h, which would bring in a real MPI's header. */
collshim_status collshim_init_from_mpi_comm(const collshim_config *, MPI_Comm, collshim_group **);

/* A call counts once, and once more for each BYTES_PER_USE that it moves. */
enum { USE_FOR_A_GROUP = 256, BYTES_PER_USE = 32 << 10 };

static const double FOREVER = 1e9;

static communicator world;
static atomic_bool is_open;
static int key; /* of the attribute that holds each other communicator's record */

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, communicator) subgroups;

/* The program's delete callbacks may make collective calls, and run before on_free() on one rank
 * and after it on another. So all ranks leave those calls to MPI. */
static _Thread_local MPI_Comm being_freed;

/* MPI_Comm_free may not wait for the peers, so a subgroup's last calls are compared in
 * MPI_Finalize. Its members add terms here that sum to zero over the world if their signatures are
 * equal. */
static _Atomic uint64_t balance;

/* A rank that went on without it would choose another way than its peers, who would then hang. */
static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fputs("collshim: there is no memory to keep track of a communicator\n", stderr);
        abort();
    }
    return memory;
}

static collshim_status adopt(communicator *comm, collshim_group *group) {
    collshim_group_info info = {.struct_size = sizeof info};
    collshim_query_group(group, &info);
    comm->spans_nodes = info.nodes > 1;
    comm->over_gloo = strstr(info.name, "gloo");
    comm->tensors = allocate(2 * (size_t)comm->size, sizeof *comm->tensors);
    comm->group = group;
    collshim_status status = collshim_group_make_eager(group);
    return status == COLLSHIM_OK ? collshim_group_restart_numbering(group) : status;
}

static collshim_status drop_group(communicator *comm) {
    collshim_status status = collshim_group_destroy(comm->group);
    free(comm->tensors);
    comm->group = NULL;
    comm->tensors = NULL;
    return status;
}

static collshim_status drop_subgroup(communicator *comm) {
    pthread_mutex_lock(&list_lock);
    LIST_REMOVE(comm, link);
    pthread_mutex_unlock(&list_lock);
    uint64_t signature = 0;
    collshim_group_signature(comm->group, &signature);
    balance += comm->rank == 0 ? signature * (1 - (uint64_t)comm->size) : signature;
    return drop_group(comm);
}

static int on_free(MPI_Comm handle, int unused_key, void *record, void *unused) {
    (void)unused_key, (void)unused;
    communicator *comm = record;
    if (comm->group && drop_subgroup(comm) != COLLSHIM_OK) {
        being_freed = MPI_COMM_NULL; /* the handler may not return */
        raise_error(handle, "MPI_Comm_free", collshim_last_error());
    }
    free(comm);
    return 0;
}

static void describe(communicator *comm, MPI_Comm handle) {
    int inter = 0;
    PMPI_Comm_test_inter(handle, &inter);
    PMPI_Comm_rank(handle, &comm->rank);
    PMPI_Comm_size(handle, &comm->size);
    comm->handle = handle;
    comm->why_no_group = inter ? INTERCOMMUNICATOR : comm->size == 1 ? ONE_RANK : LITTLE_USED;
}

static const char *open_world(void) {
    collshim_group *group;
    if (collshim_init_from_mpi_comm(NULL, MPI_COMM_WORLD, &group) != COLLSHIM_OK) {
        return collshim_last_error();
    }
    collshim_group_info info = {.struct_size = sizeof info};
    collshim_query_group(group, &info);
    if (info.backend == COLLSHIM_BACKEND_MOCK) {
        return "COLLSHIM_BACKEND is mock, which would give an MPI program made-up results";
    }
    if (!is_set("COLLSHIM_TIMEOUT")) { /* MPI programs wait for hours, and rightly */
        collshim_group_set_timeout(group, FOREVER);
    }
    return adopt(&world, group) == COLLSHIM_OK ? NULL : collshim_last_error();
}

const char *open_communicators(void) {
    describe(&world, MPI_COMM_WORLD);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, NULL);
    const char *error = world.size > 1 ? open_world() : NULL;
    error = error ? error : agree_on_settings();
    is_open = !error;
    return error;
}

communicator *find_communicator(MPI_Comm handle) {
    if (!is_open || handle == MPI_COMM_NULL) {
        return NULL;
    }
    if (handle == MPI_COMM_WORLD) {
        return &world;
    }
    if (handle == being_freed) {
        static communicator left_to_mpi = {.why_no_group = BEING_FREED};
        return &left_to_mpi;
    }
    communicator *comm = NULL;
    int found = 0;
    if (PMPI_Comm_get_attr(handle, key, (void *)&comm, &found) != 0 || found) {
        return comm;
    }
    comm = allocate(1, sizeof *comm);
    describe(comm, handle);
    PMPI_Comm_set_attr(handle, key, comm);
    return comm;
}

int release_communicator(mpi_routine routine, void **words) {
    const MPI_Comm *handle = words[0];
    MPI_Comm outer = being_freed; /* a callback may free another */
    being_freed = handle ? *handle : MPI_COMM_NULL;
    int code = call_with_words(routine, words);
    being_freed = outer;
    return code;
}

/* Fills the second half of `ranks`. False if a member is not of this world. */
static bool find_world_ranks(const communicator *comm, int *ranks) {
    MPI_Group ours, all;
    PMPI_Comm_group(comm->handle, &ours);
    PMPI_Comm_group(MPI_COMM_WORLD, &all);
    for (int rank = 0; rank < comm->size; rank++) {
        ranks[rank] = rank;
    }
    PMPI_Group_translate_ranks(ours, comm->size, ranks, all, ranks + comm->size);
    PMPI_Group_free(&ours);
    PMPI_Group_free(&all);
    for (int rank = 0; rank < comm->size; rank++) {
        if (ranks[comm->size + rank] == MPI_UNDEFINED) {
            return false;
        }
    }
    return true;
}

static bool holds_on_all_ranks(const communicator *comm, bool holds) {
    int least = holds;
    PMPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_INT, MPI_MIN, comm->handle);
    return least;
}

static void make_subgroup(communicator *comm, const int *ranks) {
    collshim_group *group;
    bool made = collshim_group_create(world.group, ranks, comm->size, 0, &group) == COLLSHIM_OK &&
                adopt(comm, group) == COLLSHIM_OK;
    if (!holds_on_all_ranks(comm, made)) {
        drop_group(comm);
        comm->why_no_group = NO_GROUP;
        return;
    }
    pthread_mutex_lock(&list_lock);
    LIST_INSERT_HEAD(&subgroups, comm, link);
    pthread_mutex_unlock(&list_lock);
}

/* Two threads that made groups of the same ranks at once could each pair up with the wrong peers.
 * So all members must be free to make this one, or else they try again later. */
static void try_subgroup(communicator *comm, const int *ranks) {
    static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
    bool is_free = pthread_mutex_trylock(&making) == 0;
    if (holds_on_all_ranks(comm, is_free)) {
        make_subgroup(comm, ranks);
    }
    if (is_free) {
        pthread_mutex_unlock(&making);
    }
}

/* Another job's ranks may run on plain MPI, so nothing is asked of them. If one member sees a
 * stranger, all do. */
static void promote(communicator *comm) {
    int *ranks = allocate(2 * (size_t)comm->size, sizeof *ranks);
    if (find_world_ranks(comm, ranks)) {
        try_subgroup(comm, ranks + comm->size);
    } else {
        comm->why_no_group = OTHER_JOB;
    }
    comm->use = 0;
    free(ranks);
}

void note_use(communicator *comm, size_t bytes, bool all_wait) {
    if (settings.checks_all || (comm->use >= USE_FOR_A_GROUP && all_wait)) {
        promote(comm);
    } else {
        comm->use += 1 + (bytes == SIZE_MAX ? 0 : bytes / BYTES_PER_USE);
    }
}

/* After an error the ranks may well have gone different ways, and the program has been told. */
static void compare_last_calls_of_subgroups(void) {
    uint64_t sums[] = {balance, has_raised_an_error()};
    PMPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (sums[0] && !sums[1]) {
        raise_error(MPI_COMM_WORLD, "MPI_Finalize",
                    "the last collectives on a communicator other than MPI_COMM_WORLD differ "
                    "between ranks. To have them named, call MPI_Barrier after the last "
                    "collective on each communicator.");
    }
}

/* Subgroups go first, so that a peer that waits in one hears that this rank has left. */
bool close_communicators(void) {
    is_open = false;
    while (!LIST_EMPTY(&subgroups)) {
        if (drop_subgroup(LIST_FIRST(&subgroups)) != COLLSHIM_OK) {
            raise_error(MPI_COMM_WORLD, "MPI_Finalize", collshim_last_error());
        }
    }
    if (!world.group) {
        return true;
    }
    collshim_group_set_timeout(world.group, FOREVER); /* a rank may still be saving its results */
    collshim_outside_call end = {sizeof end, .count = SIZE_MAX, .root = -1,
                                 .waits_as = COLLSHIM_OP_BARRIER};
    bool all_came = collshim_check_call(world.group, &end) == COLLSHIM_OK;
    if (all_came) {
        compare_last_calls_of_subgroups();
    } else {
        raise_error(MPI_COMM_WORLD, "MPI_Finalize", collshim_last_error());
    }
    drop_group(&world);
    return all_came;
}
