#include "tools/capabilities.h"

#include "tools/output.h"

#include <collshim.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = 32, LINE_WIDTH = 100, NAME_WIDTH = 24, SUPPORT_WIDTH = 13 };

static const char *const support_names[] = {"unsupported", "fallback", "native"};

/* Entries of one operation: for each type, a bit for each reduction. An operation that does not
 * reduce has bit 0 alone. */
typedef struct entries {
    uint32_t redops[MOST_NAMES];
} entries;

static collshim_capability query(int backend, int operation, int dtype, int redop) {
    collshim_capability answer = {.struct_size = sizeof answer};
    if (collshim_query_capability(backend, operation, dtype, redop, &answer) != COLLSHIM_OK) {
        complain("%s", collshim_last_error());
        exit(EXIT_FAILURE);
    }
    return answer;
}

static bool same_answer(const collshim_capability *a, const collshim_capability *b) {
    return a->support == b->support && strcmp(a->detail, b->detail) == 0;
}

static bool has_redop(int operation, int redop) {
    return collshim_operation_reduces(operation) ? collshim_redop_name(redop) != NULL : redop == 0;
}

static entries all_entries(int operation) {
    entries all = {0};
    for (int dtype = 0; collshim_dtype_name(dtype); dtype++) {
        for (int redop = 0; has_redop(operation, redop); redop++) {
            all.redops[dtype] |= 1U << redop;
        }
    }
    return all;
}

static int count_of(const entries *set) {
    int count = 0;
    for (int dtype = 0; dtype < MOST_NAMES; dtype++) {
        count += __builtin_popcount(set->redops[dtype]);
    }
    return count;
}

/* Moves the first entry of `left`, and all with the same answer, into `taken`. */
static bool take_alike(int backend, int operation, entries *left, entries *taken,
                       collshim_capability *answer) {
    bool found = false;
    *taken = (entries){0};
    for (int dtype = 0; dtype < MOST_NAMES; dtype++) {
        for (uint32_t rest = left->redops[dtype]; rest; rest &= rest - 1) {
            int redop = __builtin_ctz(rest);
            collshim_capability each = query(backend, operation, dtype, redop);
            *answer = found ? *answer : each;
            found = true;
            if (same_answer(&each, answer)) {
                taken->redops[dtype] |= 1U << redop;
            }
        }
        left->redops[dtype] &= ~taken->redops[dtype];
    }
    return found;
}

/* Whether the pair is refused by every backend in every operation that reduces. */
static bool is_meaningless(int dtype, int redop) {
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        for (int operation = 0; collshim_operation_name(operation); operation++) {
            if (collshim_operation_reduces(operation) &&
                query(backend, operation, dtype, redop).support != COLLSHIM_SUPPORT_NONE) {
                return false;
            }
        }
    }
    return true;
}

static entries reductions_where(bool meaningless) {
    entries set = {0};
    for (int dtype = 0; collshim_dtype_name(dtype); dtype++) {
        for (int redop = 0; collshim_redop_name(redop); redop++) {
            set.redops[dtype] |= (uint32_t)(is_meaningless(dtype, redop) == meaningless) << redop;
        }
    }
    return set;
}

static entries meaningful_entries(int operation) {
    return collshim_operation_reduces(operation) ? reductions_where(false) : all_entries(operation);
}

/* Prints words, and goes on at `indent` where the line is full. */
static void print_wrapped(const char *text, const char *suffix, int indent, int *column) {
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        int length = (int)strcspn(text, " ");
        if (*column > indent && *column + length + 2 > LINE_WIDTH) {
            *column = printf("\n%*s", indent, "") - 1;
        }
        *column += printf("%s%.*s", *column > indent ? " " : "", length, text);
        text += length;
    }
    *column += printf("%s", suffix);
}

/* One line for each set of types that have the same reductions. */
static void print_entries(entries set, bool reduces, int indent) {
    for (int first = 0; first < MOST_NAMES; first++) {
        uint32_t redops = set.redops[first];
        if (!redops) {
            continue;
        }
        int column = printf("%*s", indent, "");
        for (uint32_t rest = reduces ? redops : 0; rest; rest &= rest - 1) {
            print_wrapped(collshim_redop_name(__builtin_ctz(rest)), rest & (rest - 1) ? "," : " of",
                          indent, &column);
        }
        for (int dtype = first; dtype < MOST_NAMES; dtype++) {
            if (set.redops[dtype] == redops) {
                column += printf("%s", dtype > first ? "," : "");
                print_wrapped(collshim_dtype_name(dtype), "", indent, &column);
                set.redops[dtype] = 0;
            }
        }
        putchar('\n');
    }
}

static void print_answer(const char *label, const collshim_capability *answer) {
    int column =
        printf("  %-*s%-*s", NAME_WIDTH, label, SUPPORT_WIDTH, support_names[answer->support]);
    print_wrapped(answer->detail, "\n", column, &column);
}

/* The commonest answer comes first, and stands for every entry that is not listed after it. */
static void print_operation(int backend, int operation) {
    entries left = meaningful_entries(operation);
    entries exceptions = left;
    entries alike;
    collshim_capability answer;
    int most = 0;
    collshim_capability commonest = {0};
    const entries all = left;
    while (take_alike(backend, operation, &left, &alike, &answer)) {
        if (count_of(&alike) > most) {
            most = count_of(&alike);
            commonest = answer;
            for (int dtype = 0; dtype < MOST_NAMES; dtype++) {
                exceptions.redops[dtype] = all.redops[dtype] & ~alike.redops[dtype];
            }
        }
    }
    print_answer(collshim_operation_name(operation), &commonest);
    while (take_alike(backend, operation, &exceptions, &alike, &answer)) {
        print_answer("  except", &answer);
        print_entries(alike, collshim_operation_reduces(operation), 4 + NAME_WIDTH + SUPPORT_WIDTH);
    }
}

/* Whether the backend gives one answer, which is stored, for everything that has a meaning. */
static bool is_uniform(int backend, collshim_capability *answer) {
    *answer = query(backend, COLLSHIM_OP_BARRIER, COLLSHIM_UINT8, COLLSHIM_SUM);
    for (int operation = 0; collshim_operation_name(operation); operation++) {
        entries left = meaningful_entries(operation);
        entries alike;
        collshim_capability each;
        while (take_alike(backend, operation, &left, &alike, &each)) {
            if (!same_answer(&each, answer)) {
                return false;
            }
        }
    }
    return true;
}

static void print_backend(int backend) {
    collshim_capability answer;
    printf("\nBackend %s\n", collshim_backend_name(backend));
    if (is_uniform(backend, &answer)) {
        print_answer("every operation", &answer);
        return;
    }
    for (int operation = 0; collshim_operation_name(operation); operation++) {
        print_operation(backend, operation);
    }
}

static const char *summary(int backend, int operation) {
    entries left = meaningful_entries(operation);
    entries alike;
    collshim_capability answer;
    const char *word = NULL;
    while (take_alike(backend, operation, &left, &alike, &answer)) {
        word = !word || word == support_names[answer.support] ? support_names[answer.support]
                                                              : "mixed";
    }
    return word ? word : support_names[COLLSHIM_SUPPORT_NONE];
}

static void print_summary(void) {
    printf("%-*s", 2 + NAME_WIDTH, "Capabilities");
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        printf("%-*s", collshim_backend_name(backend + 1) ? SUPPORT_WIDTH : 0,
               collshim_backend_name(backend));
    }
    for (int operation = 0; collshim_operation_name(operation); operation++) {
        printf("\n  %-*s", NAME_WIDTH, collshim_operation_name(operation));
        for (int backend = 0; collshim_backend_name(backend); backend++) {
            printf("%-*s", collshim_backend_name(backend + 1) ? SUPPORT_WIDTH : 0,
                   summary(backend, operation));
        }
    }
    putchar('\n');
}

void print_capabilities(void) {
    print_summary();
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        print_backend(backend);
    }
    printf("\nUnsupported on every backend\n");
    entries left = reductions_where(true);
    entries alike;
    collshim_capability answer;
    while (take_alike(COLLSHIM_BACKEND_AUTO, COLLSHIM_OP_ALL_REDUCE, &left, &alike, &answer)) {
        printf("  %s\n", answer.detail);
        print_entries(alike, true, 4);
    }
}

static void print_entry_as_json(int backend, int operation, int dtype, int redop) {
    collshim_capability answer = query(backend, operation, dtype, redop);
    printf("    {\"backend\": \"%s\", \"operation\": \"%s\", \"dtype\": \"%s\", \"redop\": ",
           collshim_backend_name(backend), collshim_operation_name(operation),
           collshim_dtype_name(dtype));
    if (collshim_operation_reduces(operation)) {
        print_json_string(stdout, collshim_redop_name(redop));
    } else {
        printf("null");
    }
    printf(", \"support\": \"%s\", \"detail\": ", support_names[answer.support]);
    print_json_string(stdout, answer.detail);
    putchar('}');
}

void print_capabilities_as_json(void) {
    const char *separator = "[\n";
    for (int backend = 0; collshim_backend_name(backend); backend++) {
        for (int operation = 0; collshim_operation_name(operation); operation++) {
            for (int dtype = 0; collshim_dtype_name(dtype); dtype++) {
                for (int redop = 0; has_redop(operation, redop); redop++) {
                    fputs(separator, stdout);
                    print_entry_as_json(backend, operation, dtype, redop);
                    separator = ",\n";
                }
            }
        }
    }
    printf("\n  ]");
}
