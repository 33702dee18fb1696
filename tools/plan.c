/* `collshim plan`: how a collective would run in a job that need not be running. */
#include "tools/commands.h"
#include "tools/output.h"

#include <collshim.h>
#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char plan_options[] =
    "BYTES is the size of a rank's larger buffer, as 4096, 4K, 4M or 4G.\n\n"
    "  --ranks N      ranks in the job (2, or one for each node)\n"
    "  --nodes M      nodes that they are spread over (1)\n"
    "  --dtype T      the type of the elements (float32)\n"
    "  --redop R      the reduction (sum)\n"
    "  --backend B    as COLLSHIM_BACKEND, which is the default\n"
    "  --json         print JSON\n\n"
    "COLLSHIM_ALGORITHM=OPERATION=NAME forces an algorithm, here as in a job.\n";

typedef struct question {
    collshim_plan_query query;
    size_t bytes; /* of the larger buffer */
    bool json;
} question;

static const char *operation_name(int value) {
    return value < COLLSHIM_OP_SEND ? collshim_operation_name(value) : NULL;
}

static const char *dtype_name(int value) {
    return collshim_dtype_name(value);
}

static const char *redop_name(int value) {
    return collshim_redop_name(value);
}

static const char *backend_name(int value) {
    return collshim_backend_name(value);
}

/* Each reader complains and returns -1 for text that is not of its kind. */
static int read_name(const char *kind, const char *text, const char *(*name_of)(int)) {
    char names[512] = "";
    for (int value = 0; name_of(value); value++) {
        if (!strcasecmp(text, name_of(value))) {
            return value;
        }
        size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", value ? ", " : "", name_of(value));
    }
    complain("\"%s\" is no %s. The choices are %s.", text, kind, names);
    return -1;
}

static int read_count(const char *option, const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > INT_MAX) {
        complain("--%s is \"%s\", but must be a whole number above zero", option, text);
        return -1;
    }
    return (int)count;
}

static double read_bytes(const char *text) {
    static const char prefixes[] = "kmgt";
    char *unit;
    double bytes = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (double)((size_t)1 << 10 * (prefix - prefixes + 1));
        unit += 1 + (tolower((unsigned char)unit[1]) == 'i');
    }
    if (!isdigit((unsigned char)*text) || (*unit && strcasecmp(unit, "b") != 0) || bytes > 0x1p62) {
        complain("\"%s\" is no size. Give bytes, as 4096, 4K, 1.5M or 4G.", text);
        return -1;
    }
    return bytes;
}

static bool read_options(int argc, char **argv, question *asked) {
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"nodes", required_argument, NULL, 'n'},
                                            {"dtype", required_argument, NULL, 'd'},
                                            {"redop", required_argument, NULL, 'o'},
                                            {"backend", required_argument, NULL, 'b'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    collshim_plan_query *query = &asked->query;
    int value = 0;
    for (int flag; value >= 0 && (flag = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        switch (flag) {
        case 'r':
            query->ranks = value = read_count("ranks", optarg);
            break;
        case 'n':
            query->nodes = value = read_count("nodes", optarg);
            break;
        case 'd':
            query->dtype = value = read_name("type", optarg, dtype_name);
            break;
        case 'o':
            query->redop = value = read_name("reduction", optarg, redop_name);
            break;
        case 'b':
            query->backend = value = read_name("backend", optarg, backend_name);
            break;
        case 'j':
            asked->json = true;
            break;
        case ':':
            complain("%s needs a value", argv[optind - 1]);
            return false;
        default:
            refuse_argument(argv[0], optopt ? (char[]){'-', (char)optopt, '\0'} : argv[optind - 1]);
            return false;
        }
    }
    if (!query->ranks) {
        query->ranks = query->nodes > 1                           ? query->nodes
                       : query->backend == COLLSHIM_BACKEND_LOCAL ? 1
                                                                  : 2;
    }
    return value >= 0;
}

static bool has_parts(collshim_operation operation) {
    return operation != COLLSHIM_OP_ALL_REDUCE && operation != COLLSHIM_OP_REDUCE &&
           operation != COLLSHIM_OP_BROADCAST;
}

/* A size is rounded down to whole elements in each part, as collshim-bench does. */
static bool read_call(int count, char **words, question *asked) {
    collshim_plan_query *query = &asked->query;
    int operation = count ? read_name("collective", words[0], operation_name) : 0;
    if (operation < 0) {
        return false;
    }
    bool barrier = operation == COLLSHIM_OP_BARRIER;
    if (count != 2 && !(barrier && count == 1)) {
        complain("plan needs an operation and a size, as in `collshim plan all_reduce 1M`%s",
                 count > 2 ? ", and no more words" : "");
        return false;
    }
    double bytes = count == 2 ? read_bytes(words[1]) : 0;
    if (bytes < 0) {
        return false;
    }
    query->operation = operation;
    size_t parts = has_parts(operation) ? (size_t)query->ranks : 1;
    size_t element = collshim_dtype_size(query->dtype);
    query->bytes = barrier ? 0 : (size_t)bytes / parts / element * element;
    asked->bytes = query->bytes * parts;
    if (bytes > 0 && !query->bytes && !barrier) {
        complain("this call needs %zu bytes for its smallest size, one %s%s", parts * element,
                 collshim_dtype_name(query->dtype), parts > 1 ? " for each rank" : "");
        return false;
    }
    return true;
}

static void print_heading(const question *asked) {
    const collshim_plan_query *query = &asked->query;
    const char *operation = collshim_operation_name(query->operation);
    const char *dtype = collshim_dtype_name(query->dtype);
    if (asked->json) {
        printf("{\n  \"operation\": \"%s\", \"bytes\": %zu, \"dtype\": \"%s\", \"ranks\": %d, "
               "\"nodes\": %d,\n  \"phases\": [",
               operation, asked->bytes, dtype, query->ranks, query->nodes);
        return;
    }
    printf("%s", operation);
    if (query->operation != COLLSHIM_OP_BARRIER) {
        printf(" of %zu bytes of %s", asked->bytes, dtype);
    }
    printf(", %d rank%s on %d node%s\n\n", query->ranks, plural((size_t)query->ranks), query->nodes,
           plural((size_t)query->nodes));
}

static void print_json_phase(const collshim_plan_phase *phase, int index) {
    printf("%s\n    {\"level\": \"%s\", \"medium\": \"%s\", \"members\": %d, \"runs\": \"%s\", "
           "\"bytes\": %zu, \"algorithm\": \"%s\", \"piece\": %zu, \"steps\": %zu, \"moved\": %zu, "
           "\"routine\": ",
           index ? "," : "", phase->level, phase->medium, phase->members,
           collshim_operation_name(phase->pattern), phase->bytes, phase->algorithm, phase->piece,
           phase->steps, phase->moved);
    if (phase->routine) {
        print_json_string(stdout, phase->routine);
    }
    fputs(phase->routine ? "}" : "null}", stdout);
}

static void print_phase(const collshim_plan_phase *phase, int index) {
    if (index == 0) {
        printf("%-7s %7s  %-5s %-14s %-16s %11s  %s\n", "level", "members", "over", "runs",
               "algorithm", "piece limit", "cost to a rank, at most");
    }
    printf("%-7s %7d  %-5s %-14s %-16s %9zu B  ", phase->level, phase->members, phase->medium,
           collshim_operation_name(phase->pattern), phase->algorithm, phase->piece);
    if (phase->routine) {
        printf("%zu message%s, and %s\n", phase->steps, plural(phase->steps), phase->routine);
    } else if (!strcmp(phase->level, "node")) {
        printf("%zu step%s, %zu B copied in\n", phase->steps, plural(phase->steps), phase->moved);
    } else {
        printf("%zu message%s, %zu B sent\n", phase->steps, plural(phase->steps), phase->moved);
    }
}

int plan_command(int argc, char **argv) {
    question asked = {.query = {sizeof asked.query, .nodes = 1, .dtype = COLLSHIM_FLOAT32}};
    if (!read_options(argc, argv, &asked) || !read_call(argc - optind, argv + optind, &asked)) {
        return EXIT_USAGE;
    }
    collshim_plan_phase phase = {.struct_size = sizeof phase};
    collshim_status status = collshim_query_plan(&asked.query, 0, &phase);
    if (status != COLLSHIM_OK) {
        complain("%s", collshim_last_error());
        return status == COLLSHIM_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    }
    print_heading(&asked);
    int count = 0;
    for (; phase.algorithm && status == COLLSHIM_OK;
         status = collshim_query_plan(&asked.query, ++count, &phase)) {
        (asked.json ? print_json_phase : print_phase)(&phase, count);
    }
    if (asked.json) {
        printf("\n  ]\n}\n");
    } else if (count == 0) {
        printf("No rank talks to another, so the call is a copy within the process.\n");
    } else if (count == 2 && strstr(collshim_operation_name(asked.query.operation), "all_to_all")) {
        printf("\nA count exchange comes first: an all-gather of 24 bytes for each rank.\n");
    } else if (count == 3 && asked.query.bytes) {
        printf("\nEach piece of the network's row goes through all three rows.\nThe network's cost "
               "is for the whole call, and a node's for one such piece.\n");
    }
    return EXIT_SUCCESS;
}
