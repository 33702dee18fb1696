#include "bench/options/names.h"

#include "bench/operations.h"
#include "bench/options/values.h"

#include <stdio.h>
#include <string.h>

/* A name of nccl-tests, with collshim's name for the same thing or the reason that it has none. */
typedef struct foreign_name {
    const char *name, *meaning, *refusal;
} foreign_name;

typedef struct vocabulary {
    const char *kind;
    const char *(*name_of)(int index);
    const foreign_name *foreign; /* ends with an empty one */
    const char *ending;          /* that any name may have */
} vocabulary;

/* NCCL's calls take one buffer, so its names stand for the dense forms. */
static const foreign_name foreign_operations[] = {
    {"allreduce", .meaning = "all_reduce"},
    {"allgather", .meaning = "all_gather_into_tensor"},
    {"all_gather_perf", .meaning = "all_gather_into_tensor"},
    {"reducescatter", .meaning = "reduce_scatter_tensor"},
    {"reduce_scatter_perf", .meaning = "reduce_scatter_tensor"},
    {"alltoall", .meaning = "all_to_all_single"},
    {"alltoallv", .refusal = "all parts have one size here. Use alltoall."},
    {"hypercube", .refusal = "it is an all_gather made of sends. Use allgather or sendrecv."},
    {0},
};

static const foreign_name foreign_dtypes[] = {
    {"half", .meaning = "float16"},       {"float", .meaning = "float32"},
    {"double", .meaning = "float64"},     {"f8e4m3", .meaning = "float8_e4m3"},
    {"f8e5m2", .meaning = "float8_e5m2"}, {0},
};

static const foreign_name foreign_redops[] = {
    {"prod", .meaning = "product"},
    {"mulsum", .refusal = "collshim's dense calls take no factor. Use avg, which runs the kernel "
                          "of its premul_sum."},
    {0},
};

static const char *operation_name(int index) {
    return operation_at(index) ? operation_at(index)->name : NULL;
}

static const char *dtype_name(int index) {
    return collshim_dtype_name((collshim_dtype)index);
}

static const char *redop_name(int index) {
    return index == COLLSHIM_PREMUL_SUM ? NULL : collshim_redop_name((collshim_redop)index);
}

static bool spells(const vocabulary *words, const char *text, const char *name) {
    const size_t length = strlen(name);
    return strncasecmp(text, name, length) == 0 &&
           (!text[length] || strcasecmp(text + length, words->ending) == 0);
}

static const char *translate(const vocabulary *words, const char *text) {
    for (const foreign_name *foreign = words->foreign; foreign->name; foreign++) {
        if (!spells(words, text, foreign->name)) {
            continue;
        }
        if (foreign->refusal) {
            refuse("cannot time the %s '%s': %s", words->kind, text, foreign->refusal);
        }
        return foreign->meaning;
    }
    return text;
}

static unsigned parse_name(const vocabulary *words, const char *text) {
    const char *meant = translate(words, text);
    char choices[512] = "all";
    unsigned set = 0;
    for (int i = 0; words->name_of(i); i++) {
        if (spells(words, meant, words->name_of(i)) || strcasecmp(meant, "all") == 0) {
            set |= 1U << i;
        }
        const size_t length = strlen(choices);
        snprintf(choices + length, sizeof choices - length, ", %s", words->name_of(i));
    }
    if (!set) {
        refuse("unknown %s '%s'. The choices are: %s.", words->kind, text, choices);
    }
    return set;
}

static unsigned parse_names(vocabulary words, char *list) {
    unsigned set = 0;
    while (list) {
        set |= parse_name(&words, strsep(&list, ","));
    }
    return set;
}

/* An operation may be the path of one of nccl-tests' programs. */
unsigned parse_operations(char *list) {
    char *slash = strrchr(list, '/');
    return parse_names((vocabulary){"operation", operation_name, foreign_operations, "_perf"},
                       slash && !strchr(list, ',') ? slash + 1 : list);
}

unsigned parse_dtypes(char *list) {
    return parse_names((vocabulary){"type", dtype_name, foreign_dtypes, ""}, list);
}

unsigned parse_redops(char *list) {
    return parse_names((vocabulary){"reduction", redop_name, foreign_redops, ""}, list);
}
