/* Ranks that go on after others are killed, stopped or cut off. */
#include "tests/scenarios/program.h"
#include "tests/trial/random.h"
#include "tests/worker/worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 16 };
static const double SHORT_TIMEOUT = 2;
static const double LONG_TIMEOUT = 60;

/* tests/survive-faults has the same list. */
typedef enum kind { NONE, KILL, STOP, MISMATCH, CUT } kind;

typedef struct trouble {
    int rank; /* in the world */
    kind kinds[2];
    int victims[2]; /* the second is struck while the ranks shrink */
    double delays[2];
    unsigned doomed; /* a bit for each rank of the world that is to be lost */
    unsigned present;
    int pids[MOST_RANKS];
    uint64_t state;
} trouble;

typedef struct holdings {
    long threads, descriptors, shared, private;
} holdings;

/* Only the library maps private memory that is neither reserved nor huge. */
static holdings count_holdings(void) {
    holdings held = {process_status("Threads"), count_descriptors(), 0, 0};
    FILE *maps = fopen("/proc/self/smaps", "re");
    CHECK(maps);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        held.shared += strstr(line, "memfd:collshim") != NULL;
        held.private += !strncmp(line, "VmFlags:", 8) && strstr(line, " nr") && strstr(line, " nh");
    }
    fclose(maps);
    return held;
}

static void check_nothing_leaked(holdings before) {
    holdings after = count_holdings();
    /* A thread that has been joined may be listed a moment longer. */
    for (int tries = 0; after.threads > before.threads && tries < 1000; tries++) {
        sleep_for(0.001);
        after = count_holdings();
    }
    CHECK_THAT(!memcmp(&before, &after, sizeof after),
               "%ld threads, %ld descriptors, %ld shared and %ld private mappings were leaked",
               after.threads - before.threads, after.descriptors - before.descriptors,
               after.shared - before.shared, after.private - before.private);
}

/* Under two-hosts, drops what goes between this host and the other. */
static void cut_link(double delay) {
    pid_t child = fork();
    if (child == 0) {
        sleep_for(delay);
        execl("/usr/sbin/nft", "nft",
              "table ip cut {"
              " chain arriving { type filter hook input priority 0; iifname eth0 drop; };"
              " chain leaving { type filter hook postrouting priority 0; oifname eth0 drop; }; }",
              NULL);
        _exit(1);
    }
}

static void arm(const trouble *t, int which) {
    if (t->rank == t->victims[which] && t->kinds[which] == CUT) {
        cut_link(t->delays[which]);
    } else if (t->rank == t->victims[which] &&
               (t->kinds[which] == KILL || t->kinds[which] == STOP)) {
        signal_after(t->kinds[which] == KILL ? SIGKILL : SIGSTOP, t->delays[which]);
    }
}

static double random_share(uint64_t *state) {
    return 1e-6 * (double)(1 + random_below(state, 1000000));
}

/* A cut takes the last two ranks. */
static trouble plan(const member *self) {
    trouble t = {self->rank,
                 {(kind)scenario_argument(self, 0, KILL), (kind)scenario_argument(self, 1, NONE)},
                 .present = (1U << self->size) - 1,
                 .state = (uint64_t)scenario_argument(self, 2, 1)};
    int order[MOST_RANKS] = {0};
    bool cuts = t.kinds[0] == CUT;
    random_permutation(&t.state, order, self->size - 2 * cuts);
    t.victims[0] = cuts ? self->size - 1 : order[0];
    t.victims[1] = order[1];
    t.doomed = (cuts ? 3U << (self->size - 2) : (unsigned)(t.kinds[0] != MISMATCH) << order[0]) |
               (unsigned)(t.kinds[1] != NONE) << order[1];
    t.delays[0] = 0.2 * random_share(&t.state);
    /* The ballot begins once all have come, or the silent have been given up on. */
    double ballot = (t.kinds[0] == STOP || cuts) && random_below(&t.state, 2) ? SHORT_TIMEOUT : 0;
    t.delays[1] = ballot + (random_below(&t.state, 2) ? 3e-3 : 60e-3) * random_share(&t.state);
    return t;
}

static bool involves_silence(const trouble *t) {
    return t->kinds[0] == STOP || t->kinds[0] == CUT || t->kinds[1] == STOP;
}

/* Each rank adds its own bit, so the sum says who took part. */
static collshim_status sum(const trouble *t, collshim_group *group) {
    uint32_t bits = 1U << t->rank;
    collshim_status status =
        collshim_all_reduce(group, &bits, &bits, 1, COLLSHIM_UINT32, COLLSHIM_SUM, NULL);
    CHECK_THAT(status != COLLSHIM_OK || bits == t->present, "the sum is %#x, not %#x", bits,
               t->present);
    return status;
}

static void take_out_lost(trouble *t, const collshim_shrink_info *info) {
    unsigned before = t->present;
    for (int world_rank = 0, rank = 0, next = 0; next < info->lost_count; world_rank++) {
        if (before >> world_rank & 1 && rank++ == info->lost[next]) {
            CHECK_THAT(t->doomed >> world_rank & 1, "rank %d was left out", world_rank);
            t->present &= ~(1U << world_rank);
            next++;
        }
    }
}

/* Returns false, with the group as it was, on a rank that is left out. */
static bool shrink(trouble *t, collshim_group **group) {
    collshim_shrink_info info = {.struct_size = sizeof info};
    collshim_group *survivors;
    collshim_status status = collshim_group_shrink(*group, 0, false, &info, &survivors);
    if (status == COLLSHIM_ERROR_LEFT_OUT && t->doomed >> t->rank & 1) {
        dprintf(STDOUT_FILENO, "rank %d was told: %s\n", t->rank, collshim_last_error());
        return false;
    }
    CHECK_OK(status);
    CHECK(info.completed_on_all <= info.completed_here);
    take_out_lost(t, &info);
    CHECK(collshim_group_size(survivors) == __builtin_popcount(t->present));
    CHECK(collshim_group_rank(survivors) == __builtin_popcount(t->present % (1U << t->rank)));
    collshim_group_destroy(*group);
    *group = survivors;
    return true;
}

static void run_into_fault(trouble *t, collshim_group *group) {
    arm(t, 0);
    bool differs = t->kinds[0] == MISMATCH;
    collshim_status status = program_run(group, random_next(&t->state), differs ? 50 : 1L << 60);
    if (status == COLLSHIM_OK) {
        CHECK(trial_try(group, &(trial){.count = 9 + (t->rank == t->victims[0])}) != COLLSHIM_OK);
    }
}

/* Returns whether this rank is one of the survivors. */
static bool outlive(trouble *t, collshim_group **group) {
    double start = seconds_now();
    CHECK_OK(collshim_broadcast(*group, &start, 1, COLLSHIM_FLOAT64, 0, NULL));
    CHECK_OK(
        collshim_group_set_timeout(*group, involves_silence(t) ? SHORT_TIMEOUT : LONG_TIMEOUT));
    run_into_fault(t, *group);
    arm(t, 1);
    for (;;) {
        if (!shrink(t, group)) {
            return false;
        }
        if (!(t->present & t->doomed)) {
            break;
        }
        while (sum(t, *group) == COLLSHIM_OK) {
        }
    }
    CHECK_OK(collshim_group_set_timeout(*group, LONG_TIMEOUT));
    CHECK_OK(sum(t, *group));
    dprintf(STDOUT_FILENO, "rank %d summed %.3f s after the fault\n", t->rank,
            seconds_now() - start - t->delays[0]);
    for (int i = 0; i < 2; i++) { /* they must not disturb what follows */
        if (t->kinds[i] == STOP && collshim_group_rank(*group) == 0) {
            CHECK(kill(t->pids[t->victims[i]], SIGCONT) == 0);
        }
    }
    CHECK_OK(program_run(*group, random_next(&t->state), 150));
    return true;
}

/* survive:KIND,SECOND_KIND,SEED */
static void survive(member *self) {
    CHECK(self->size <= MOST_RANKS);
    CHECK_OK(collshim_group_destroy(self->world));
    self->world = NULL;
    sleep_for(0.01);
    holdings without_job = count_holdings();
    renew_world(self, 0);
    holdings with_job = count_holdings();
    trouble t = plan(self);
    trial_longest_poll = SHORT_TIMEOUT / 4;
    int pid = getpid();
    CHECK_OK(collshim_all_gather_into_tensor(self->world, &pid, t.pids, 1, COLLSHIM_INT32, NULL));

    bool survives = outlive(&t, &self->world);
    holdings held = count_holdings();
    CHECK_THAT(held.descriptors <= with_job.descriptors && held.shared <= with_job.shared,
               "the job has grown by %ld descriptors and %ld shared mappings",
               held.descriptors - with_job.descriptors, held.shared - with_job.shared);
    collshim_status status = collshim_group_destroy(self->world);
    CHECK_OK(survives ? status : COLLSHIM_OK);
    self->world = NULL;
    while (wait(NULL) > 0) {
    }
    check_nothing_leaked(without_job);
    dprintf(STDOUT_FILENO, "rank %d %s, and has leaked nothing\n", self->rank,
            survives ? "survived" : "was left out");
}

/* Both halves of a cut ask for a majority. The one that has none then allows a minority. */
static void halves(member *self) {
    CHECK_OK(collshim_barrier(self->world, NULL));
    CHECK_OK(collshim_group_set_timeout(self->world, SHORT_TIMEOUT));
    if (self->rank == 0) {
        cut_link(0);
    }
    while (collshim_barrier(self->world, NULL) == COLLSHIM_OK) {
    }
    collshim_group *half;
    collshim_status status = collshim_group_shrink(self->world, 0, false, NULL, &half);
    if (self->rank >= self->size / 2) {
        CHECK_ERROR(status, COLLSHIM_ERROR_LEFT_OUT, "with ranks 2-3, is no majority.*ranks 0-1");
        status = collshim_group_shrink(self->world, 0, true, NULL, &half);
    }
    CHECK_OK(status);
    CHECK(collshim_group_size(half) == self->size / 2);
    check_usable(half);
    CHECK_OK(collshim_group_destroy(half));
    wait(NULL);
}

/* Rank 2 is stopped while packets of its own are on offer, which on Gloo holds up all others. */
static void salvage_past_a_stopped_rank(member *self) {
    int pid = getpid();
    CHECK_OK(collshim_broadcast(self->world, &pid, 1, COLLSHIM_INT32, 2, NULL));
    CHECK_OK(collshim_barrier(self->world, NULL));
    if (self->rank == 2) {
        sleep_for(0.1);
        for (int i = 0; i < 6; i++) {
            CHECK_OK(collshim_send(self->world, &i, 1, COLLSHIM_INT32, i % 2, 0, NULL));
        }
        raise(SIGSTOP);
        return;
    }
    sleep_for(0.5);
    collshim_group *pair;
    CHECK_OK(collshim_group_salvage(self->world, (int[]){0, 1}, 2, 20, &pair));
    CHECK_OK(program_run(pair, 3, 60));
    CHECK_OK(collshim_group_destroy(pair));
    CHECK(self->rank || kill(pid, SIGCONT) == 0);
}

/* Rank 1 is stopped while its urgent packets are on offer to ranks 2 and 3, which wait for it in
 * another group. Rank 0 has no majority unless it hears them. */
static void shrink_past_stopped_offers(member *self) {
    int pid = getpid();
    CHECK_OK(collshim_broadcast(self->world, &pid, 1, COLLSHIM_INT32, 1, NULL));
    collshim_group *others = NULL;
    if (self->rank > 0) {
        CHECK_OK(collshim_group_create(self->world, (int[]){1, 2, 3}, 3, 0, &others));
    }
    collshim_group *group = doomed_copy(self);
    collshim_group *rest = NULL;
    sleep_for(0.2);
    if (self->rank == 0) {
        sleep_for(2);
        CHECK_OK(collshim_group_shrink(group, 3, false, NULL, &rest));
        CHECK(collshim_group_size(rest) == 1);
        CHECK(kill(pid, SIGCONT) == 0);
    } else if (self->rank == 1) {
        sleep_for(0.5);
        signal_after(SIGSTOP, 0.02);
        CHECK_ERROR(collshim_group_shrink(group, 0, false, NULL, &rest), COLLSHIM_ERROR_LEFT_OUT,
                    "rank 1 was left out");
    } else {
        signal_after(SIGCONT, 1.5);
        raise(SIGSTOP);
    }
    CHECK_OK(others ? collshim_barrier(others, NULL) : COLLSHIM_OK);
    CHECK_OK(collshim_group_destroy(self->rank ? others : rest));
    collshim_group_destroy(group);
}

/* A shrink of one group must not keep rank 2 from trusting the deaths that it sees in another. */
static void last_after_another_shrink(member *self) {
    collshim_group *group = doomed_copy(self);
    collshim_group *rest = NULL;
    if (self->rank < 2) {
        CHECK_OK(collshim_group_shrink(group, 0, false, NULL, &rest));
    }
    collshim_group_destroy(group);
    collshim_barrier(self->world, NULL);
    if (rest) {
        raise(SIGKILL);
    }
    CHECK_OK(collshim_group_shrink(self->world, 0, false, NULL, &rest));
    CHECK(collshim_group_size(rest) == 1);
    CHECK_OK(collshim_group_destroy(rest));
}

const scenario survival_scenarios[] = {{"salvage-past-a-stopped-rank", salvage_past_a_stopped_rank},
                                       {"shrink-past-stopped-offers", shrink_past_stopped_offers},
                                       {"last-after-another-shrink", last_after_another_shrink},
                                       {"survive", survive},
                                       {"halves", halves},
                                       {NULL, NULL}};
