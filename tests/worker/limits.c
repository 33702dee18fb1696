/* What the system denies a process: descriptors, file sizes, a fast link. */
#include "tests/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static void check_still_closed(void) {
    for (int file = 0; file <= STDERR_FILENO; file++) {
        if (fcntl(file, F_GETFD) != -1 || errno != EBADF) {
            _exit(VICTIM_FAILED);
        }
    }
}

static void closed_standard_descriptors(member *self) {
    CHECK_OK(collshim_group_destroy(self->world));
    self->world = NULL;
    int kept[STDERR_FILENO + 1];
    for (int file = 0; file <= STDERR_FILENO; file++) {
        kept[file] = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(file);
    }
    renew_world(self, 0);
    collshim_group *group = copy_of(self->world);
    void *buffer = NULL;
    CHECK_OK(collshim_buffer_create(group, 100, &buffer));
    check_still_closed();
    trial_check(group, &(trial){.operation = COLLSHIM_OP_SEND, .count = 9});
    CHECK_OK(collshim_buffer_destroy(buffer));
    CHECK_OK(collshim_group_destroy(group));
    for (int file = 0; file <= STDERR_FILENO; file++) {
        dup2(kept[file], file);
        close(kept[file]);
    }
}

/* One rank after the other makes a group under the limit. Only that group fails. */
static void check_limit_is_named(const member *self, int resource, rlim_t limit, int ranks,
                                 const char *pattern) {
    for (int limited = 0; limited < ranks; limited++) {
        struct rlimit usual;
        CHECK(getrlimit(resource, &usual) == 0);
        CHECK(self->rank != limited ||
              setrlimit(resource, &(struct rlimit){limit, usual.rlim_max}) == 0);
        collshim_group *group = NULL;
        double start = seconds_now();
        collshim_status status = collshim_group_create(self->world, (int[]){0, 1, 2}, 3, 0, &group);
        CHECK(setrlimit(resource, &usual) == 0);
        CHECK_ERROR(status ? status : collshim_barrier(group, NULL), COLLSHIM_ERROR_SYSTEM,
                    pattern);
        check_duration(start, 0, 1);
        collshim_group_destroy(group);
        check_usable(self->world);
    }
}

/* Three ranks on one node. */
static void local_limits(member *self) {
    check_limit_is_named(self, RLIMIT_NOFILE, 3, 3, "failed on rank.*ulimit -n");
    check_limit_is_named(self, RLIMIT_FSIZE, (rlim_t)64 * KIB, 1, "failed on rank 0.*ulimit -f");
    CHECK_OK(collshim_group_destroy(copy_of(self->world)));

    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, usual.rlim_max}) == 0);
    collshim_status status = collshim_group_write_trace(self->world, ".");
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK_ERROR(status, COLLSHIM_ERROR_SYSTEM, "ulimit -f");
}

/* For a link of 100 Mbit/s, on which each call takes longer than the timeout, or the abort's grace.
 */
static void slow_link(member *self) {
    trial call = {.dtype = COLLSHIM_INT32, .count = (size_t)16 * MIB};
    for (int turn = 0; turn < 3; turn++) {
        collshim_group *group = doomed_copy(self);
        call.operation = turn == 2 ? COLLSHIM_OP_ALL_GATHER_INTO_TENSOR : COLLSHIM_OP_ALL_REDUCE;
        call.dtype = turn == 1 ? COLLSHIM_FLOAT32 : COLLSHIM_INT32;
        call.completion = COMPLETION_WAIT;
        trial_run *run = trial_start(group, &call);
        CHECK_OK(collshim_barrier(self->world, NULL));
        if (self->rank == 0) {
            sleep_for(0.3);
            CHECK_OK(collshim_group_abort(group, "enough"));
        }
        CHECK_ERROR(trial_finish(run, NULL), COLLSHIM_ERROR_ABORTED, "enough");
        collshim_group_destroy(group);
    }
    CHECK_OK(collshim_group_set_timeout(self->world, 2));
    trial_check(self->world, &(trial){.dtype = COLLSHIM_INT32, .count = (size_t)10 * MIB});
}

const scenario limit_scenarios[] = {
    {"closed-standard-descriptors", closed_standard_descriptors},
    {"local-limits", local_limits},
    {"slow-link", slow_link},
    {NULL, NULL},
};
