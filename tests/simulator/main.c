/* Runs scenarios on ranks that are threads of this process. It needs no launcher and no Criterion.
 */
#include "lib/control/service.h"
#include "lib/shm/binding.h"
#include "lib/shm/node.h"
#include "tests/simulator/simulator.h"

#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char usage[] =
    "usage: simulator -n RANKS [-p RANKS_PER_NODE] [-r] [-b] [-c CPUS] SCENARIO...\n"
    "  -p  only this many ranks share memory (default: all)\n"
    "  -r  place the ranks on the nodes round-robin\n"
    "  -b  give the transport wait and interrupt in place of test\n"
    "  -c  the CPUs of each rank in turn, as in 0,1,4-7; see HWLOC_SYNTHETIC\n"
    "With COLLSHIM_BACKEND=gloo, all data goes through the transport.\n";

typedef struct options {
    int ranks;
    int per_node;
    bool round_robin;
    bool blocking;
    char *cpus;
} options;

static collshim_status init(member *self, collshim_config config, collshim_group **world) {
    return fabric_init(((simulated_rank *)self)->net, self->rank, config, world);
}

static void *run_rank(void *argument) {
    simulated_rank *self = argument;
    check_rank = self->member.rank;
    cs_node_label = self->node;
    cs_pretended_cpus = CPU_COUNT(&self->cpus) ? &self->cpus : NULL;
    scenarios_run(&self->member, self->scenarios,
                  (const scenario *[]){coherence_scenarios, cost_scenarios, plan_cost_scenarios,
                                       repeat_scenarios, scarcity_scenarios, stream_scenarios,
                                       shrink_fault_scenarios, NULL});
    return NULL;
}

static bool parse(int argc, char **argv, options *chosen) {
    for (int flag; (flag = getopt(argc, argv, "n:p:rbc:")) != -1;) {
        switch (flag) {
        case 'n':
            chosen->ranks = (int)strtol(optarg, NULL, 10);
            break;
        case 'p':
            chosen->per_node = (int)strtol(optarg, NULL, 10);
            break;
        case 'r':
            chosen->round_robin = true;
            break;
        case 'b':
            chosen->blocking = true;
            break;
        case 'c':
            chosen->cpus = optarg;
            break;
        default:
            return false;
        }
    }
    chosen->per_node = chosen->per_node > 0 ? chosen->per_node : chosen->ranks;
    return chosen->ranks > 0 && optind < argc;
}

/* Reads one entry of the list, and returns the rest. */
static char *read_cpus(char *list, cpu_set_t *cpus) {
    long first = strtol(list, &list, 10);
    long last = *list == '-' ? strtol(list + 1, &list, 10) : first;
    for (long cpu = first; cpu <= last; cpu++) {
        CPU_SET(cpu, cpus);
    }
    return *list ? list + 1 : NULL;
}

/* This one process holds the descriptors of every rank. */
static void allow_many_files(void) {
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

/* A made-up machine has a core for each rank. Where this one has not, spinning only wastes time.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
collshim_status __real_cs_service_start(cs_control *control);
collshim_status __wrap_cs_service_start(cs_control *control);

collshim_status __wrap_cs_service_start(cs_control *control) {
    cpu_set_t real;
    if (sched_getaffinity(0, sizeof real, &real) == 0 && control->size > CPU_COUNT(&real)) {
        control->spins = 0;
    }
    return __real_cs_service_start(control);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int main(int argc, char **argv) {
    options chosen = {0};
    if (!parse(argc, argv, &chosen)) {
        fputs(usage, stderr);
        return 2;
    }
    allow_many_files();
    int nodes = (chosen.ranks + chosen.per_node - 1) / chosen.per_node;
    fabric *net = fabric_create(chosen.ranks, chosen.blocking);
    pthread_barrier_t all_threads;
    pthread_barrier_init(&all_threads, NULL, (unsigned)chosen.ranks);
    simulated_rank *ranks = allocate((size_t)chosen.ranks, sizeof *ranks);
    for (int r = 0; r < chosen.ranks; r++) {
        ranks[r] = (simulated_rank){.member = {.rank = r, .init = init},
                                    .net = net,
                                    .all_threads = &all_threads,
                                    .scenarios = argv + optind};
        snprintf(ranks[r].node, sizeof ranks[r].node, "%d",
                 chosen.round_robin ? r % nodes : r / chosen.per_node);
        chosen.cpus = chosen.cpus ? read_cpus(chosen.cpus, &ranks[r].cpus) : NULL;
        CHECK(pthread_create(&ranks[r].thread, NULL, run_rank, &ranks[r]) == 0);
    }
    for (int r = 0; r < chosen.ranks; r++) {
        CHECK(pthread_join(ranks[r].thread, NULL) == 0);
    }
    fabric_destroy(net);
    free(ranks);
    return 0;
}
