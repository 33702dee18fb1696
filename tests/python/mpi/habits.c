/* What programs do that runs on plain MPI, and that a library under them can break. */
#include "support.h"

#include <dirent.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD

static int sum_of_ones(MPI_Comm comm) {
    int sum = 1;
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    return sum;
}

/* The send ends only if the receiver's wait in the barrier drives MPI. */
static void irecv_then_barrier(void) {
    enum { BYTES = 8 << 20 };
    char *data = calloc(BYTES, 1);
    EXPECT(data);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Irecv(data, BYTES, MPI_BYTE, size - 1, 0, WORLD, &request);
    } else if (rank == size - 1) {
        data[BYTES - 1] = 7;
        usleep(50000);
        MPI_Send(data, BYTES, MPI_BYTE, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(rank != 0 || data[BYTES - 1] == 7);
    free(data);
}

/* The last rank comes only once rank 0 is back from the call. */
#define WITHOUT_LAST(comm, call)                                                                   \
    do {                                                                                           \
        if (rank == size - 1) {                                                                    \
            MPI_Recv(NULL, 0, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE);                             \
        }                                                                                          \
        EXPECT((call) == MPI_SUCCESS);                                                             \
        if (rank == 0) {                                                                           \
            MPI_Send(NULL, 0, MPI_INT, size - 1, 1, comm);                                         \
        }                                                                                          \
    } while (0)

static void senders_do_not_wait_on(MPI_Comm comm, int turns) {
    int last = size - 1, one = 1, got = 0, all[4] = {0, 1, 2, 3}, ones[4] = {1, 1, 1, 1};
    const int offsets[4] = {0, 1, 2, 3};
    static int page[1000];
    for (int turn = 0; turn < turns; turn++) {
        page[999] = rank ? -1 : turn;
        WITHOUT_LAST(comm, MPI_Bcast(page, turn % 2 ? 1 : 1000, MPI_INT, 0, comm));
        EXPECT(turn % 2 || page[999] == turn);
    }
    WITHOUT_LAST(comm, MPI_Scatter(all, 1, MPI_INT, &got, 1, MPI_INT, 0, comm));
    EXPECT(got == rank);
    WITHOUT_LAST(comm, MPI_Scatterv(all, ones, offsets, MPI_INT, &got, 1, MPI_INT, 0, comm));
    WITHOUT_LAST(comm, MPI_Gatherv(&one, 1, MPI_INT, all, ones, offsets, MPI_INT, last, comm));
    EXPECT(rank != last || all[0] == 1);
#ifdef OPEN_MPI
    WITHOUT_LAST(comm, MPI_Bcast(page, 0, MPI_INT, last, comm));
    ones[last] = 0;
    WITHOUT_LAST(comm,
                 MPI_Gatherv(&one, ones[rank], MPI_INT, all, ones, offsets, MPI_INT, 0, comm));
#endif
    if (size == 2) { /* with more, rank 0 may be inside MPI's tree */
        WITHOUT_LAST(comm, MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, last, comm));
        WITHOUT_LAST(comm, MPI_Reduce(&one, &got, 1, MPI_INT, MPI_SUM, last, comm));
        EXPECT(rank != last || (got == 2 && all[0] == 0));
    }
}

static void senders_do_not_wait(void) {
    MPI_Comm copy;
    senders_do_not_wait_on(WORLD, 100);
    MPI_Comm_dup(WORLD, &copy);
    senders_do_not_wait_on(copy, 300); /* past the use that earns a group */
    sum_of_ones(copy);
    senders_do_not_wait_on(copy, 100);
    MPI_Comm_free(&copy);
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    EXPECT(folder);
    int count = 0;
    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

static int count_segments(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT(maps);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);) {
        count += strstr(line, "memfd:collshim") != NULL;
    }
    fclose(maps);
    return count;
}

static void communicators_come_and_go(void) {
    int segments = count_segments(), threads = count_entries("/proc/self/task");
    for (int i = 0; i < 20; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy);
        EXPECT(sum_of_ones(i % 10 ? copy : well_used(copy)) == size);
        EXPECT(i % 10 == 0 || count_segments() == segments);
        MPI_Comm_free(&copy);
    }
    EXPECT(count_segments() == segments && count_entries("/proc/self/task") == threads);
}

static void intercommunicator(void) {
    MPI_Comm half, inter, merged;
    MPI_Comm_split(WORLD, rank == 0, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 2, &inter);
    EXPECT(sum_of_ones(half) == (rank ? size - 1 : 1));
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, well_used(inter));
    EXPECT(sum == (rank ? 1 : size - 1));
    MPI_Intercomm_merge(inter, rank == 0, &merged);
    EXPECT(sum_of_ones(well_used(merged)) == size); /* and all three are left to MPI_Finalize */
}

static void bad_arguments_get_mpis_errors(void) {
    int value = 0, class;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) {
        MPI_Error_class(MPI_Bcast(&value, 1, MPI_INT, size, WORLD), &class);
        EXPECT(class == MPI_ERR_ROOT);
        MPI_Error_class(MPI_Bcast(&value, -1, MPI_INT, 0, WORLD), &class);
        EXPECT(class == MPI_ERR_COUNT);
        MPI_Error_class(MPI_Bcast(&value, 1, MPI_DATATYPE_NULL, 0, WORLD), &class);
        EXPECT(class == MPI_ERR_TYPE);
        MPI_Error_class(MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_OP_NULL, WORLD), &class);
        EXPECT(class == MPI_ERR_OP);
    }
    float real = 1, result;
    MPI_Error_class(MPI_Allreduce(&real, &result, 1, MPI_FLOAT, MPI_BAND, WORLD), &class);
    EXPECT(class == MPI_ERR_OP);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    EXPECT(sum_of_ones(WORLD) == size);
}

static void *sum_on_world(void *unused) {
    EXPECT(sum_of_ones(WORLD) == size);
    return unused;
}

/* As in an OpenMP `single`, in a program that never asked for threads. */
static void from_another_thread(void) {
    pthread_t thread;
    EXPECT(!pthread_create(&thread, NULL, sum_on_world, NULL) && !pthread_join(thread, NULL));
}

static int sum_at_the_end(MPI_Comm self, int key, void *value, void *extra) {
    (void)self, (void)key, (void)value, (void)extra;
    printf("at the end the sum is %d;\n", sum_of_ones(WORLD));
    return MPI_SUCCESS;
}

static void collective_in_finalize(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static int sum_when_freed(MPI_Comm comm, int key, void *sum, void *extra) {
    (void)key, (void)extra;
    *(int *)sum = sum_of_ones(comm);
    return MPI_SUCCESS;
}

/* Rank 0 sets its attribute before the first collective, and the others after the last. */
static void collective_in_free(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_when_freed, &key, NULL);
    for (int disconnects = 0; disconnects < 2; disconnects++) {
        int sum = 0;
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        EXPECT(rank != 0 || MPI_Comm_set_attr(comm, key, &sum) == MPI_SUCCESS);
        well_used(comm);
        EXPECT(rank == 0 || MPI_Comm_set_attr(comm, key, &sum) == MPI_SUCCESS);
        EXPECT((disconnects ? MPI_Comm_disconnect : MPI_Comm_free)(&comm) == MPI_SUCCESS);
        EXPECT(sum == size && comm == MPI_COMM_NULL);
    }
}

/* Found by its name, as mpi4py does it, and mixed with the plain form on other ranks. */
#if MPI_VERSION < 4
int MPI_Allgatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                     const MPI_Aint *, MPI_Datatype, MPI_Comm);
#endif
#pragma weak MPI_Allgatherv_c

static void large_counts(void) {
    int all[4] = {0};
    if (rank == 0 && MPI_Allgatherv_c) {
        MPI_Allgatherv_c(&size, 1, MPI_INT, all, (MPI_Count[]){1, 1, 1, 1},
                         (MPI_Aint[]){3, 2, 1, 0}, MPI_INT, WORLD);
    } else {
        MPI_Allgatherv(rank ? &rank : &size, 1, MPI_INT, all, (int[]){1, 1, 1, 1},
                       (int[]){3, 2, 1, 0}, MPI_INT, WORLD);
    }
    EXPECT(all[3] == size && all[2] == 1);
}

typedef struct strand {
    MPI_Comm comm;
    int value;
} strand;

static void *sum_often(void *argument) {
    const strand *mine = argument;
    for (int i = 0; i < 1200; i++) {
        int sum = 0;
        MPI_Allreduce(&mine->value, &sum, 1, MPI_INT, MPI_SUM, mine->comm);
        EXPECT(sum == mine->value * size);
    }
    return NULL;
}

/* Copies of one communicator earn their groups at the same moment. */
static void threads(void) {
    strand strands[3];
    pthread_t ids[LENGTH(strands)];
    for (int i = 0; i < LENGTH(strands); i++) {
        strands[i].value = i + 1;
        MPI_Comm_dup(WORLD, &strands[i].comm);
    }
    for (int i = 0; i < LENGTH(strands); i++) {
        EXPECT(!pthread_create(&ids[i], NULL, sum_often, &strands[(i + rank) % LENGTH(strands)]));
    }
    for (int i = 0; i < LENGTH(strands); i++) {
        pthread_join(ids[i], NULL);
    }
}

/* A rank that slept in its wait would answer its peers' one-sided calls only between naps. */
static void wait_stays_awake(void) {
    struct rusage before, after;
    MPI_Barrier(WORLD);
    getrusage(RUSAGE_THREAD, &before);
    usleep(rank == size - 1 ? 300000 : 0);
    MPI_Barrier(WORLD);
    getrusage(RUSAGE_THREAD, &after);
    EXPECT(after.ru_nvcsw - before.ru_nvcsw < 100);
}

static jmp_buf way_out;

static void jump_out(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    longjmp(way_out, 1);
}

static void handler_that_never_returns(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (rank == 0) {
        if (!setjmp(way_out)) {
            MPI_Bcast(&handler, 1, MPI_BYTE, size, WORLD);
            EXPECT(false);
        }
    }
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    EXPECT(sum_of_ones(WORLD) == size);
}

/* Open MPI starts the child without the preloaded library. */
static void spawn(void) {
    char self[4096] = "";
    EXPECT(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    MPI_Comm parent, inter, merged;
    MPI_Comm_get_parent(&parent);
    inter = parent;
    if (parent == MPI_COMM_NULL) {
        MPI_Comm_spawn(self, (char *[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    }
    MPI_Intercomm_merge(inter, parent != MPI_COMM_NULL, &merged);
    for (int i = 0; i < 300; i++) {
        EXPECT(sum_of_ones(merged) == 3);
    }
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

static void late_to_the_end(void) {
    sleep(rank == 0);
}

static void late_rank(void) {
    int value = 0;
    sleep(rank == 1 ? 2 : 0);
    EXPECT(sum_of_ones(WORLD) == size);
    sleep(rank == 1 ? 2 : 0);
    MPI_Bcast(&value, 1, MPI_INT, 1, WORLD);
}

int main(int argc, char **argv) {
    const named_case cases[] = {CASE(senders_do_not_wait),
                                CASE(irecv_then_barrier),
                                CASE(communicators_come_and_go),
                                CASE(intercommunicator),
                                CASE(bad_arguments_get_mpis_errors),
                                CASE(from_another_thread),
                                CASE(collective_in_finalize),
                                CASE(collective_in_free),
                                CASE(large_counts),
                                CASE(threads),
                                CASE(wait_stays_awake),
                                CASE(handler_that_never_returns),
                                CASE(spawn),
                                CASE(late_to_the_end),
                                CASE(late_rank)};
    return run_cases(argc, argv, cases, LENGTH(cases));
}
