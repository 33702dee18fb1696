#include "bench/options/parse.h"

#include "bench/contenders/contenders.h"
#include "bench/mpi/loader.h"
#include "bench/operations.h"
#include "bench/options/inert.h"
#include "bench/options/names.h"
#include "bench/options/rivals.h"
#include "bench/options/values.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: [mpirun -n RANKS] collshim-bench [OPTION...] [OPERATION...]\n"
    "\n"
    "Times collshim and its rivals in turns, and verifies their results. The default operation is\n"
    "all_reduce. Operations, types and reductions can be lists with commas, or 'all'.\n"
    "\n"
    "  -b, --minbytes SIZE    smallest size of the larger buffer, as 4096, 4K, 8MB or 1.5G (16)\n"
    "  -e, --maxbytes SIZE    largest size (64M)\n"
    "  -f, --stepfactor N     multiply the size by N (4)\n"
    "  -i, --stepbytes SIZE   add to the size instead (1M with -f 1)\n"
    "  -d, --datatype TYPE    (float32)\n"
    "  -o, --op REDUCTION     (sum)\n"
    "  -r, --root RANK|all    a fixed root, or a sweep for each (it rotates with each call)\n"
    "  -n, --iters N          timed calls in one turn (as many as fill 2 ms)\n"
    "  -w, --warmup_iters N   untimed calls before the first turn (2)\n"
    "  -N, --run_cycles N     turns for each contender; the median is shown (9)\n"
    "  -c, --check N          calls whose results are verified (2)\n"
    "  -a, --average N        show the time of 0: rank 0, 1: the mean, 2: the fastest rank,\n"
    "                         3: the slowest (3)\n"
    "  -J, --json FILE        also write the results as JSON\n"
    "      --threads N        the most that a rank uses for a large call (COLLSHIM_THREADS)\n"
    "      --out-of-place     give all_reduce two buffers\n"
    "      --shared           take the buffers from collshim_buffer_create()\n"
    "      --eager            make the group eager, so that small senders need not wait\n"
    "      --against LIST     the rivals, or 'none' (mpi, in an MPI job):\n"
    "                           mpi        MPI's own call\n"
    "                           floor      a local a += b or memcpy of the same bytes\n"
    "                           link       the first and the last rank swap the same bytes\n"
    "                           float32    collshim on the same bytes as float32\n"
    "                           single     collshim on one thread\n"
    "                           ./NAME.so  a plug-in\n"
    "  -h, --help\n"
    "\n"
    "nccl-tests' names work too, such as all_reduce_perf, and its -z, -T, -u, -S and -M.\n"
    "Its other flags take the values that hold on a CPU, such as -g 1 and -G 0.\n";

enum { OUT_OF_PLACE = 256, SHARED, EAGER, AGAINST, THREADS };
enum { DEFAULT_FACTOR = 4, DEFAULT_STEP_BYTES = 1 << 20, MAX_STEPS = 1 << 16 };
static const size_t not_given = SIZE_MAX;

static const struct option own_flags[] = {
    {"minbytes", required_argument, NULL, 'b'},
    {"maxbytes", required_argument, NULL, 'e'},
    {"stepfactor", required_argument, NULL, 'f'},
    {"stepbytes", required_argument, NULL, 'i'},
    {"datatype", required_argument, NULL, 'd'},
    {"op", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, 'r'},
    {"iters", required_argument, NULL, 'n'},
    {"warmup_iters", required_argument, NULL, 'w'},
    {"run_cycles", required_argument, NULL, 'N'},
    {"check", required_argument, NULL, 'c'},
    {"average", required_argument, NULL, 'a'},
    {"blocking", required_argument, NULL, 'z'},
    {"timeout", required_argument, NULL, 'T'},
    {"unalign", required_argument, NULL, 'u'},
    {"report_timestamps", required_argument, NULL, 'S'},
    {"memory", required_argument, NULL, 'M'},
    {"memory_report", required_argument, NULL, 'M'},
    {"json", required_argument, NULL, 'J'},
    {"output_file", required_argument, NULL, 'J'},
    {"threads", required_argument, NULL, THREADS},
    {"out-of-place", no_argument, NULL, OUT_OF_PLACE},
    {"shared", no_argument, NULL, SHARED},
    {"eager", no_argument, NULL, EAGER},
    {"against", required_argument, NULL, AGAINST},
    {"help", no_argument, NULL, 'h'},
};

enum { FLAGS = LENGTH(own_flags) + INERT_FLAGS };

/* The two arguments of getopt_long(). */
typedef struct syntax {
    struct option flags[FLAGS + 1];
    char letters[2 * FLAGS + 2];
} syntax;

static syntax make_syntax(void) {
    syntax s = {.letters = ":"};
    memcpy(s.flags, own_flags, sizeof own_flags);
    for (size_t i = 0; i < INERT_FLAGS; i++) {
        s.flags[LENGTH(own_flags) + i] =
            (struct option){inert_flags[i].name, required_argument, NULL, inert_flags[i].letter};
    }
    for (size_t i = 0, length = 1; i < FLAGS; i++) {
        if (s.flags[i].val <= CHAR_MAX) {
            length += (size_t)sprintf(s.letters + length, "%c%s", s.flags[i].val,
                                      s.flags[i].has_arg ? ":" : "");
        }
    }
    return s;
}

/* nccl-tests documents "all", and takes -1 for it. */
static int parse_root(const char *flag, const char *value, const bench_job *job) {
    return strcasecmp(value, "all") == 0 || strcmp(value, "-1") == 0
               ? EVERY_ROOT
               : (int)parse_number(flag, value, 0, (size_t)job->size - 1);
}

static void apply_number(options *o, int letter, const char *flag, const char *value) {
    const struct {
        int letter;
        size_t *field, least, most;
    } numbers[] = {
        {'f', &o->step_factor, 0, 1 << 20},     {'n', &o->calls, 1, INT_MAX},
        {'w', &o->warmup_calls, 0, INT_MAX},    {'c', &o->checked_calls, 0, INT_MAX},
        {'N', &o->turns, 1, MAX_TURNS},         {'T', &o->timeout, 0, INT_MAX},
        {'u', &o->offset_elements, 0, 1 << 20}, {THREADS, &o->threads, 1, 1024},
    };
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        if (letter == numbers[i].letter) {
            *numbers[i].field = parse_number(flag, value, numbers[i].least, numbers[i].most);
        }
    }
}

static void apply_option(options *o, int letter, const char *flag, char *value,
                         const bench_job *job) {
    check_inert_flag(letter, flag, value);
    apply_number(o, letter, flag, value);
    o->out_of_place |= letter == OUT_OF_PLACE;
    o->shared |= letter == SHARED;
    o->eager |= letter == EAGER;
    if (letter == 'b') {
        o->min_bytes = parse_size(flag, value);
    } else if (letter == 'e') {
        o->max_bytes = parse_size(flag, value);
    } else if (letter == 'i') {
        o->step_bytes = parse_size(flag, value);
    } else if (letter == 'd') {
        o->dtypes = parse_dtypes(value);
    } else if (letter == 'o') {
        o->redops = parse_redops(value);
    } else if (letter == 'r') {
        o->root = parse_root(flag, value, job);
    } else if (letter == 'a') {
        o->average = (average)parse_number(flag, value, OF_RANK_0, OF_SLOWEST_RANK);
    } else if (letter == 'z') {
        /* Every call waits for its result, as 2 asks; 1 and 3 add the barrier. */
        o->timed_barrier = parse_number(flag, value, 0, 3) % 2;
    } else if (letter == 'S') {
        o->shows_timestamps = parse_number(flag, value, 0, 1);
    } else if (letter == 'M') {
        o->shows_memory = parse_number(flag, value, 0, 1);
    } else if (letter == 'J') {
        o->json_path = value;
    } else if (letter == AGAINST) {
        parse_rivals(o, value, job);
    }
}

/* Leaves a step that reaches -e, and soon. */
static void settle_steps(options *o) {
    if (o->min_bytes > o->max_bytes) {
        refuse("-b, %zu bytes, is above -e, %zu bytes", o->min_bytes, o->max_bytes);
    }
    const bool has_factor = o->step_factor != not_given && o->step_factor > 1;
    if (o->step_bytes == not_given) {
        o->step_bytes = o->step_factor <= 1 ? DEFAULT_STEP_BYTES : 0;
    } else if (o->step_bytes == 0 && !has_factor && o->min_bytes < o->max_bytes) {
        refuse("-i 0 never reaches -e. Give a larger step, or -f 2.");
    } else if (o->step_bytes && has_factor && speaks) {
        fputs("collshim-bench: with both -i and -f, the sizes go by -i. For those of nccl-tests, "
              "leave -i out.\n",
              stderr);
    }
    o->step_factor = has_factor ? o->step_factor : DEFAULT_FACTOR;
    const size_t steps = o->step_bytes ? (o->max_bytes - o->min_bytes) / o->step_bytes : 0;
    if (steps > MAX_STEPS) {
        refuse("from -b to -e there are %zu steps of %zu B, and the most is %d. Raise -i, or "
               "multiply with -f 2 instead.",
               steps, o->step_bytes, MAX_STEPS);
    }
}

static void print_help(void) {
    fputs(usage, stdout);
    fputs("\nOperations:", stdout);
    for (int i = 0; operation_at(i); i++) {
        printf("%s%s", i % 5 ? " " : "\n  ", operation_at(i)->name);
    }
    putchar('\n');
}

static void parse_flags(options *o, int argc, char **argv, const bench_job *job) {
    const syntax s = make_syntax();
    int letter;
    for (int index = -1; (letter = getopt_long(argc, argv, s.letters, s.flags, &index)) >= 0;
         index = -1) {
        if (letter == 'h') {
            if (speaks) {
                print_help();
            }
            exit(EXIT_SUCCESS);
        }
        if (letter == '?' && isgraph((unsigned char)optopt)) {
            refuse("unknown option '-%c'", optopt);
        }
        if (letter == '?' || letter == ':') {
            refuse(letter == ':' ? "%s needs a value" : "unknown option '%s'", argv[optind - 1]);
        }
        char flag[32] = {'-', (char)letter};
        if (index >= 0) {
            snprintf(flag, sizeof flag, "--%s", s.flags[index].name);
        }
        apply_option(o, letter, flag, optarg, job);
    }
}

options parse_options(int argc, char **argv, const bench_job *job) {
    options o = {
        .dtypes = 1U << COLLSHIM_FLOAT32,
        .redops = 1U << COLLSHIM_SUM,
        .min_bytes = 16,
        .max_bytes = 64 << 20,
        .step_bytes = not_given,
        .step_factor = not_given,
        .warmup_calls = 2,
        .checked_calls = 2,
        .turns = 9,
        .root = ROTATING_ROOT,
        .average = OF_SLOWEST_RANK,
        .contenders = {&collshim_contender, job->has_mpi ? job_mpi()->native : NULL},
        .contender_count = job->has_mpi ? 2 : 1,
    };
    speaks = job->rank == 0;
    parse_flags(&o, argc, argv, job);
    for (int i = optind; i < argc; i++) {
        o.operations |= parse_operations(argv[i]);
    }
    if (!o.operations) {
        o.operations = parse_operations((char[]){"all_reduce"});
    }
    settle_steps(&o);
    return o;
}
