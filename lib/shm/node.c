#include "lib/shm/node.h"

#include "base/backoff.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/try.h"
#include "lib/kernels/kernels.h"
#include "lib/shm/binding.h"
#include "lib/shm/rings.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

_Thread_local const char *cs_node_label;

typedef struct card {
    uint64_t machine; /* one running kernel */
    uint64_t reach;   /* ranks that differ here need not try */
    uint64_t process;
    uint64_t bootstrap;
    uint64_t kernels;
    cs_binding binding;
} card;

typedef struct search {
    const collshim_rendezvous *rendezvous;
    int rank;
    int size;
    double timeout;
    card *cards;
    bool *results;
    cs_shm_bootstrap bootstrap;
    int connection; /* to the leader's bootstrap */
} search;

static uint64_t machine_key(void) {
    char boot[64] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, boot, sizeof boot - 1) <= 0) {
        gethostname(boot, sizeof boot - 1);
    }
    if (file >= 0) {
        close(file);
    }
    return cs_hash_text(0, boot);
}

static uint64_t namespace_key(const char *path) {
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

static card my_card(const search *state, const cs_settings *settings) {
    card mine = {.machine = machine_key(), .bootstrap = state->bootstrap.name};
    uint64_t network = cs_hash(mine.machine, namespace_key("/proc/self/ns/net"));
    mine.reach =
        cs_hash_text(cs_hash(network, geteuid()), cs_node_label ? cs_node_label : settings->node);
    mine.process = cs_hash(cs_hash(0, namespace_key("/proc/self/ns/pid")), (uint64_t)getpid());
    mine.kernels = cs_hash_text(0, cs_kernels_find(settings->kernels)->name);
    mine.binding = cs_own_binding(settings->threads);
    return mine;
}

static bool crowded(const search *state) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    int ranks = 0;
    for (const card *other = state->cards; other < state->cards + state->size; other++) {
        if (other->machine == state->cards[state->rank].machine) {
            CPU_OR(&cores, &cores, &other->binding.cpus);
            ranks++;
        }
    }
    return ranks > CPU_COUNT(&cores);
}

static int threads_of(const search *state, const card *its) {
    int ranks = 1;
    int sharing = 1;
    for (const card *other = state->cards; other < state->cards + state->size; other++) {
        if (other != its && other->machine == its->machine) {
            cpu_set_t both;
            CPU_AND(&both, &its->binding.cpus, &other->binding.cpus);
            ranks++;
            sharing += CPU_COUNT(&both) > 0;
        }
    }
    return cs_binding_threads(&its->binding, sharing, ranks);
}

static collshim_status exchange(const search *state, const void *mine, void *all, size_t bytes) {
    return state->rendezvous->exchange(state->rendezvous->context, mine, all, bytes,
                                       state->timeout);
}

/* The lowest rank whose bootstrap this one can reach. */
static int find_leader(search *state) {
    const card *mine = &state->cards[state->rank];
    for (int rank = 0; rank < state->rank; rank++) {
        if (state->cards[rank].bootstrap && state->cards[rank].reach == mine->reach &&
            (state->connection = cs_shm_bootstrap_connect(state->cards[rank].bootstrap)) >= 0) {
            return rank;
        }
    }
    return state->rank;
}

static void list_neighbours(const search *state, cs_node *node) {
    const card *mine = &state->cards[state->rank];
    node->nodes = node->size = 0;
    for (int rank = 0; rank < state->size; rank++) {
        node->nodes += node->leader_of[rank] == rank;
        if (rank == state->rank) {
            node->place = node->size;
        }
        if (node->leader_of[rank] == node->leader_of[state->rank]) {
            const card *its = &state->cards[rank];
            node->neighbours[node->size++] = (cs_neighbour){
                rank, its->process == mine->process, threads_of(state, its), its->binding.site};
            node->mixed_kernels |= its->kernels != mine->kernels;
        }
    }
}

static collshim_status until_timeout(void *context, cs_wait *wait) {
    const search *state = context;
    return cs_idle(wait) < state->timeout && !wait->interrupted
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_TIMEOUT, "timed out handing over shared memory");
}

/* The kernel drops a record lock when its process ends, and a forked child does not inherit it. */
static struct flock life_sign(int place) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
}

static bool hold_segment(const search *state, collshim_status shared, const cs_node *node) {
    if (shared != COLLSHIM_OK) {
        cs_log(CS_LOG_WARN, "rank %d goes on without shared memory: %s", state->rank,
               collshim_last_error());
        return false;
    }
    struct flock sign = life_sign(node->place);
    return !fcntl(node->segment.file, F_SETLK, &sign);
}

/* The guests have all connected, and the leader gives before they take. So ranks wait for each
 * other only in the rendezvous, which can name one that is absent. */
static collshim_status share_segment(search *state, cs_node *node, bool *succeeded) {
    size_t bytes = cs_rings_bytes(node->size) * (size_t)node->size;
    cs_patience patience = {until_timeout, state};
    *succeeded = true;
    if (node->size > 1 && node->place == 0) {
        *succeeded = hold_segment(
            state,
            cs_segment_give(&state->bootstrap, node->size - 1, bytes, patience, &node->segment),
            node);
        cs_shm_bootstrap_close(&state->bootstrap);
    }
    CS_TRY(exchange(state, "", state->results, 1));
    if (node->place > 0) {
        *succeeded = hold_segment(
            state, cs_segment_take(state->connection, bytes, patience, &node->segment), node);
        state->connection = -1;
    }
    return COLLSHIM_OK;
}

/* Breaks up each node in which some rank failed. */
static collshim_status confirm(const search *state, bool succeeded, cs_node *node) {
    bool *results = state->results;
    CS_TRY(exchange(state, &succeeded, results, 1));
    for (int rank = 0; rank < state->size; rank++) {
        results[node->leader_of[rank]] &= results[rank];
    }
    for (int rank = 0; rank < state->size; rank++) {
        if (!results[node->leader_of[rank]]) {
            node->leader_of[rank] = rank;
        }
    }
    return COLLSHIM_OK;
}

static collshim_status find(search *state, const cs_settings *settings, bool share, cs_node *node) {
    if (share && cs_shm_bootstrap_open(&state->bootstrap) != COLLSHIM_OK) {
        cs_log(CS_LOG_WARN, "rank %d: %s", state->rank, collshim_last_error());
    }
    card mine = my_card(state, settings);
    CS_TRY(exchange(state, &mine, state->cards, sizeof mine));
    node->crowded = crowded(state);

    int leader = find_leader(state);
    CS_TRY(exchange(state, &leader, node->leader_of, sizeof leader));
    for (int rank = state->size - 1; rank >= 0; rank--) {
        int chosen = node->leader_of[rank];
        if (chosen < 0 || chosen > rank || node->leader_of[chosen] != chosen) {
            node->leader_of[rank] = rank;
        }
    }
    list_neighbours(state, node);
    if (node->nodes < state->size) {
        bool succeeded;
        CS_TRY(share_segment(state, node, &succeeded));
        CS_TRY(confirm(state, succeeded, node));
        list_neighbours(state, node);
    }
    return COLLSHIM_OK;
}

collshim_status cs_node_find(const collshim_rendezvous *rendezvous, int rank, int size,
                             const cs_settings *settings, bool share, cs_node *node) {
    search state = {rendezvous, rank, size, settings->timeout, .connection = -1};
    state.cards = calloc((size_t)size, sizeof *state.cards);
    state.results = calloc((size_t)size, sizeof *state.results);
    node->leader_of = calloc((size_t)size, sizeof *node->leader_of);
    node->neighbours = calloc((size_t)size, sizeof *node->neighbours);
    collshim_status status = state.cards && state.results && node->leader_of && node->neighbours
                                 ? find(&state, settings, share, node)
                                 : cs_no_memory();
    if (state.connection >= 0) {
        close(state.connection);
    }
    cs_shm_bootstrap_close(&state.bootstrap);
    free(state.cards);
    free(state.results);
    return status;
}

void cs_node_close(cs_node *node) {
    cs_segment_close(&node->segment);
    free(node->leader_of);
    free(node->neighbours);
}

bool cs_node_alive(const cs_node *node, int place) {
    struct flock sign = life_sign(place);
    return node->neighbours[place].same_process || fcntl(node->segment.file, F_GETLK, &sign) ||
           sign.l_type != F_UNLCK;
}
