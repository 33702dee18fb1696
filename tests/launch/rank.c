/* A rank that starts in an awkward process, and checks an all_reduce there.
 * usage: rank sum | large | twice | fork | child | communicator | no-ptrace | mpi-single */
#include <collshim/mpi.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SMALL_COUNT = 100000, LARGE_COUNT = 32 << 20 };

static void require(bool holds, const char *what) {
    if (!holds) {
        printf("failed: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void check(collshim_status status) {
    require(status == COLLSHIM_OK, collshim_last_error());
}

static void sum(collshim_group *world, size_t count) {
    uint32_t rank = (uint32_t)collshim_group_rank(world);
    uint32_t size = (uint32_t)collshim_group_size(world);
    uint32_t *values = malloc(count * sizeof *values);
    require(values, "malloc");
    for (uint32_t i = 0; i < count; i++) {
        values[i] = (rank + 1) * (i + 1);
    }
    check(collshim_all_reduce(world, values, values, count, COLLSHIM_UINT32, COLLSHIM_SUM, NULL));
    for (uint32_t i = 0; i < count; i++) {
        require(values[i] == size * (size + 1) / 2 * (i + 1), "the sum is wrong");
    }
    free(values);
}

static void call_from_a_child(collshim_group *world) {
    pid_t child = fork();
    if (child == 0) {
        exit(collshim_barrier(world, NULL) == COLLSHIM_ERROR_FORKED ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "the child's call was not refused");
}

static void run_a_child(void) {
    char *arguments[] = {"rank", "sum", NULL};
    pid_t child;
    int status;
    require(posix_spawn(&child, "/proc/self/exe", NULL, NULL, arguments, environ) == 0 &&
                waitpid(child, &status, 0) == child && status == 0,
            "the child failed");
}

static void use_a_communicator(collshim_group *world) {
    MPI_Comm comm;
    int size;
    check(collshim_group_to_mpi_comm(world, &comm));
    MPI_Comm_size(comm, &size);
    MPI_Comm_free(&comm);
    printf("the communicator has %d\n", size);
}

/* As a container's default profile and a setuid program do. */
static void forbid_reading_other_processes(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
                prctl(PR_SET_DUMPABLE, 0) == 0,
            "prctl");
    require(process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) < 0 && errno == EPERM, "the filter");
}

static void run(const char *mode) {
    collshim_group *world;
    collshim_group_info info = {.struct_size = sizeof info};
    check(collshim_init(NULL, &world));
    if (strcmp(mode, "fork") == 0) {
        call_from_a_child(world);
    }
    if (strcmp(mode, "child") == 0) {
        run_a_child();
    }
    if (strcmp(mode, "communicator") == 0) {
        use_a_communicator(world);
    }
    sum(world, strcmp(mode, "large") == 0 ? LARGE_COUNT : SMALL_COUNT);
    check(collshim_query_group(world, &info));
    printf("rank %d of %d is right on %s, with %d on its node\n", collshim_group_rank(world),
           collshim_group_size(world), info.name, info.node_size);
    fflush(stdout);
    check(collshim_group_destroy(world));
}

int main(int argc, char **argv) {
    require(argc == 2, "one mode is needed");
    const char *mode = argv[1];
    if (strcmp(mode, "no-ptrace") == 0) {
        forbid_reading_other_processes();
    }
    if (strcmp(mode, "mpi-single") == 0) {
        MPI_Init(NULL, NULL);
    }
    run(mode);
    if (strcmp(mode, "twice") == 0) {
        run(mode);
    }
    if (strcmp(mode, "mpi-single") == 0) {
        MPI_Finalize();
    }
    return EXIT_SUCCESS;
}
