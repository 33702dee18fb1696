/* `collshim tune`: times the plans of the job that it is launched as. Rank 0 shows the progress,
 * and writes a tuning file of those that beat the default. */
#include "tools/arguments.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/tune/destination.h"
#include "tools/tune/search.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

const char tune_options[] =
    "Launch it as the job is launched, with the same ranks, hosts, binding and threads.\n"
    "Then run the job with COLLSHIM_TUNING=FILE.\n\n"
    "  -o, --output FILE    the tuning file; an old one stays until the new one is whole\n"
    "  --up-to BYTES        the largest size to time, from 64 to 1G (16M)\n"
    "  --only COLLECTIVE    time this collective alone; may be repeated\n"
    "  --order ORDER        rank (the default), or topology, which allows sums in the order\n"
    "                       of the ranks' binding, and so can change the last bits\n";

enum { SMALLEST = 64, USUAL_LARGEST = 16 << 20, LARGEST = 1 << 30, LEAST_ELEMENTS = 4 };

/* On a slow network the sizes end early: once they reach SLOW_FROM, at a call that takes so long.
 */
enum { SLOW_FROM = 1 << 20 };
static const double SLOW_SECONDS = 0.03;

static const collective collectives[] = {
    {COLLSHIM_OP_ALL_REDUCE, COLLSHIM_FLOAT32, false, false},
    {COLLSHIM_OP_ALL_REDUCE, COLLSHIM_BFLOAT16, false, false},
    {COLLSHIM_OP_REDUCE, COLLSHIM_FLOAT32, false, false},
    {COLLSHIM_OP_REDUCE, COLLSHIM_BFLOAT16, false, false},
    {COLLSHIM_OP_REDUCE_SCATTER, COLLSHIM_FLOAT32, true, false},
    {COLLSHIM_OP_REDUCE_SCATTER, COLLSHIM_BFLOAT16, true, false},
    {COLLSHIM_OP_BROADCAST, COLLSHIM_FLOAT32, false, false},
    {COLLSHIM_OP_ALL_GATHER, COLLSHIM_FLOAT32, false, true},
    {COLLSHIM_OP_GATHER, COLLSHIM_FLOAT32, false, true},
    {COLLSHIM_OP_SCATTER, COLLSHIM_FLOAT32, true, false},
    {COLLSHIM_OP_ALL_TO_ALL, COLLSHIM_FLOAT32, true, true},
};

enum { COLLECTIVES = sizeof collectives / sizeof *collectives };

typedef struct request {
    const char *path;
    size_t largest;
    unsigned only; /* a bit for each operation; 0 for all */
    bool any_order;
} request;

typedef struct tuner {
    request asked;
    collshim_group *world;
    int threads;    /* the most that any rank has */
    bool speaks;    /* on rank 0 */
    FILE *out;      /* gathers the file's text */
    size_t written; /* lines of plans */
} tuner;

/* ---- The command line ------------------------------------------------------------------------ */

static const char *order_name(int value) {
    return (const char *[]){"rank", "topology", NULL}[value];
}

static int read_only(const char *text, request *asked) {
    int operation = read_collective(text);
    if (operation == COLLSHIM_OP_BARRIER) {
        complain("barrier has one plan, so there is nothing to time");
        return -1;
    }
    /* A form of a collective follows it in the list, and shares its lines. */
    operation -= operation == COLLSHIM_OP_ALL_GATHER_INTO_TENSOR ||
                 operation == COLLSHIM_OP_REDUCE_SCATTER_TENSOR ||
                 operation == COLLSHIM_OP_ALL_TO_ALL_SINGLE;
    asked->only |= operation < 0 ? 0 : 1U << operation;
    return operation;
}

static int read_largest(const char *text, request *asked) {
    double bytes = read_bytes(text);
    if (bytes < SMALLEST || bytes > LARGEST) {
        if (bytes >= 0) {
            complain("--up-to is \"%s\", but must be from 64 to 1G", text);
        }
        return -1;
    }
    asked->largest = (size_t)bytes;
    return 0;
}

static bool read_request(int argc, char **argv, request *asked) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"up-to", required_argument, NULL, 'u'},
                                            {"only", required_argument, NULL, 'c'},
                                            {"order", required_argument, NULL, 'r'},
                                            {0}};
    int value = 0;
    for (int flag; value >= 0 && (flag = getopt_long(argc, argv, ":o:", options, NULL)) != -1;) {
        switch (flag) {
        case 'o':
            asked->path = optarg;
            break;
        case 'u':
            value = read_largest(optarg, asked);
            break;
        case 'c':
            value = read_only(optarg, asked);
            break;
        case 'r':
            asked->any_order = (value = read_name("order", optarg, order_name)) == 1;
            break;
        default:
            refuse_option(flag, argv);
            return false;
        }
    }
    if (value >= 0 && optind < argc) {
        refuse_argument(argv[0], argv[optind]);
        return false;
    }
    if (value >= 0 && !(asked->path && *asked->path)) {
        complain("tune needs a file to write, as in `mpirun -n 8 collshim tune -o job.tuning`");
        return false;
    }
    return value >= 0;
}

/* ---- The file -------------------------------------------------------------------------------- */

/* Neighbouring sizes with the same winner. */
typedef struct span {
    char choice[CHOICE_BYTES];
    size_t from;
    double least_gain;
    double most_gain;
} span;

static int print_size(FILE *out, size_t bytes) {
    static const char *const units[] = {"", "K", "M"};
    size_t unit = 0;
    for (; bytes && bytes % 1024 == 0 && unit < 2; bytes /= 1024) {
        unit++;
    }
    return fprintf(out, "%zu%s", bytes, units[unit]);
}

/* Nodes may differ, and the file has rank 0's. */
static void print_heading(const tuner *job, const collshim_group_info *group) {
    int node[] = {group->node_size, group->threads, group->caches};
    require(collshim_broadcast(job->world, node, 3, COLLSHIM_INT32, 0, NULL));
    fprintf(job->out,
            "collshim-tuning = 1\n"
            "# From `collshim tune`, for COLLSHIM_TUNING. You may edit it; see docs/tuning.md.\n\n"
            "# The job that was timed, on %s.\n"
            "ranks = %d\nnodes = %d\nranks_per_node = %d\nthreads = %d\ncaches = %d\n\n"
            "# rank, or topology to allow sums in the order of the ranks' binding.\n"
            "order = %s\n\n"
            "# COLLECTIVE [TYPE] [FROM-TO] = ALGORITHM, ..., N lanes\n"
            "# A call takes the first line that fits it, or else its default plan.\n",
            group->name, collshim_group_size(job->world), group->nodes, node[0], node[1], node[2],
            order_name(job->asked.any_order));
}

/* `to` is 0 for no end. What only moves data is the same for all types. */
static void print_span(tuner *job, collective kind, const span *sizes, size_t to) {
    if (!sizes->choice[0]) {
        return;
    }
    FILE *out = job->out;
    fprintf(out, "%-14s %-8s ", collshim_operation_name(kind.operation),
            collshim_operation_reduces(kind.operation) ? collshim_dtype_name(kind.dtype) : "");
    int width = print_size(out, sizes->from);
    width += fprintf(out, "-");
    width += to ? print_size(out, to) : 0;
    fprintf(out, "%*s = %-24s # %.2f", width < 10 ? 10 - width : 0, "", sizes->choice,
            sizes->least_gain);
    if (sizes->most_gain >= sizes->least_gain + 0.01) {
        fprintf(out, " to %.2f", sizes->most_gain);
    }
    fputs(" times as fast\n", out);
    job->written++;
}

/* ---- The timing ------------------------------------------------------------------------------ */

/* Sizes double, and each stands for those from three quarters of it to one and a half times it. */
static void tune_collective(tuner *job, collective kind) {
    trial call = trial_open(job->world, kind, job->asked.largest, job->asked.any_order);
    span latest = {0};
    size_t to = 0;
    int won = 0;
    double most_gain = 0;
    bool slow = false;
    for (size_t bytes = SMALLEST; bytes <= job->asked.largest && !slow; bytes *= 2) {
        trial_resize(&call, bytes);
        if (call.count < LEAST_ELEMENTS) {
            continue;
        }
        verdict found = find_fastest(&call, job->threads);
        if (strcmp(found.choice, latest.choice) != 0) {
            print_span(job, kind, &latest, to);
            latest = (span){.from = to, .least_gain = found.gain};
            memcpy(latest.choice, found.choice, sizeof latest.choice);
        }
        if (found.choice[0]) {
            latest.least_gain = found.gain < latest.least_gain ? found.gain : latest.least_gain;
            latest.most_gain = found.gain > latest.most_gain ? found.gain : latest.most_gain;
            most_gain = found.gain > most_gain ? found.gain : most_gain;
            won++;
        }
        to = bytes + bytes / 2;
        slow = bytes >= SLOW_FROM && found.seconds > SLOW_SECONDS;
        if (job->speaks) {
            fputc(found.choice[0] ? '+' : '.', stderr);
        }
    }
    print_span(job, kind, &latest, slow || to > USUAL_LARGEST ? 0 : to);
    if (job->speaks && won) {
        fprintf(stderr, " up to %.2f times as fast\n", most_gain);
    } else if (job->speaks) {
        fputs(" keeps the default\n", stderr);
    }
    trial_close(&call);
}

static bool is_wanted(const request *asked, collective kind) {
    return !asked->only || asked->only >> kind.operation & 1;
}

static void tune_all(tuner *job) {
    int total = 0;
    for (int i = 0; i < COLLECTIVES; i++) {
        total += is_wanted(&job->asked, collectives[i]);
    }
    for (int i = 0, done = 0; i < COLLECTIVES; i++) {
        collective kind = collectives[i];
        if (!is_wanted(&job->asked, kind)) {
            continue;
        }
        if (job->speaks) {
            fprintf(stderr, "[%2d/%d] %-14s %-8s ", ++done, total,
                    collshim_operation_name(kind.operation),
                    collshim_operation_reduces(kind.operation) ? collshim_dtype_name(kind.dtype)
                                                               : "");
        }
        tune_collective(job, kind);
    }
}

/* Rank 0's answer, once it has said why. */
static bool all_learn(const tuner *job, bool answer) {
    require(collshim_broadcast(job->world, &answer, 1, COLLSHIM_BOOL, 0, NULL));
    return answer;
}

static bool save(const tuner *job, const char *text) {
    const char *path = job->asked.path;
    if (!replace_file(path, text)) {
        complain("so that the timing is not lost, the tuning follows on standard output");
        fputs(text, stdout);
        fflush(stdout);
        return false;
    }
    printf("Wrote %s, with %zu plan%s in place of the default.%s\n", path, job->written,
           plural(job->written), job->written ? " Set COLLSHIM_TUNING to it." : "");
    return true;
}

static bool tune(tuner *job) {
    collshim_group_info group = {.struct_size = sizeof group};
    require(collshim_query_group(job->world, &group));
    int ranks = collshim_group_size(job->world);
    if (ranks == 1 || group.backend == COLLSHIM_BACKEND_MOCK) {
        complain("this rank has no peer, so there is nothing to time. Launch tune as the job is "
                 "launched, as in `mpirun -n 8 collshim tune -o job.tuning`%s.",
                 ranks > 1 ? ", and not on the mock backend" : "");
        return false;
    }
    if (!all_learn(job, job->speaks && can_replace(job->asked.path))) {
        return false;
    }
    require(collshim_all_reduce(job->world, &group.threads, &job->threads, 1, COLLSHIM_INT32,
                                COLLSHIM_MAX, NULL));
    if (job->speaks) {
        fprintf(stderr,
                "Timing %d ranks of %d thread%s on %d node%s, over %s. Each mark is a size, and + "
                "a faster plan.\n",
                ranks, group.threads, plural((size_t)group.threads), group.nodes,
                plural((size_t)group.nodes), group.name);
    }
    char *text;
    size_t length;
    if (!(job->out = open_memstream(&text, &length))) {
        complain("out of memory");
        return false;
    }
    print_heading(job, &group);
    tune_all(job);
    fputs("\nend\n", job->out);
    fclose(job->out);
    require(collshim_group_set_tuning(job->world, text)); /* a job has to accept it */
    bool saved = all_learn(job, job->speaks && save(job, text));
    free(text);
    return saved;
}

int tune_command(int argc, char **argv) {
    tuner job = {.asked.largest = USUAL_LARGEST};
    if (!read_request(argc, argv, &job.asked)) {
        return EXIT_USAGE;
    }
    /* The job's script may set these already, and name the file that is yet to be written. */
    const char *forced = getenv("COLLSHIM_ALGORITHM");
    bool was_forced = forced && *forced;
    unsetenv("COLLSHIM_ALGORITHM");
    unsetenv("COLLSHIM_TUNING");
    require(collshim_init(NULL, &job.world));
    job.speaks = collshim_group_rank(job.world) == 0;
    if (was_forced && job.speaks) {
        complain("tune ignores COLLSHIM_ALGORITHM, but in a job it wins over the tuning");
    }
    bool saved = tune(&job);
    fflush(stdout);
    require(collshim_group_destroy(job.world));
    return saved ? EXIT_SUCCESS : EXIT_FAILURE;
}
