/* Compares the records of one group: where its ranks part, and which of them was slowest. */
#include "tools/trace/record.h"

#include "tools/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MESSAGES_SHOWN = 10 };

typedef struct group {
    const trace_record *records;
    size_t count;
    uint64_t first;  /* the oldest call in any record */
    uint64_t common; /* the oldest call in every record */
    uint64_t last;   /* the newest call that every rank has made */
} group;

static uint64_t first_call(const trace_record *record) {
    return record->calls.items ? record->calls.items[0].number : 1;
}

static uint64_t last_call(const trace_record *record) {
    return first_call(record) + record->calls.count - 1;
}

/* NULL if the rank has not made the call, or its record no longer holds it. */
static const trace_event *find_call(const trace_record *record, uint64_t number) {
    uint64_t index = number - first_call(record); /* wraps if the call is older */
    return index < record->calls.count ? &record->calls.items[index] : NULL;
}

/* What a record is compared by. */
typedef struct trait {
    int kind;
    uint64_t number;
    const char *text;
    size_t index;
} trait;

static int by_value(const trait *a, const trait *b) {
    int order = a->kind - b->kind;
    order = order ? order : (a->number > b->number) - (a->number < b->number);
    return order ? order : strcmp(a->text, b->text);
}

static int by_value_and_index(const void *left, const void *right) {
    const trait *a = left;
    const trait *b = right;
    int order = by_value(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static trait call_of(const trace_record *record, uint64_t number) {
    const trace_event *call = find_call(record, number);
    return (trait){.kind = call ? 2 : number > last_call(record),
                   .number = call ? call->signature : 0,
                   .text = ""};
}

static trait error_of(const trace_record *record, uint64_t number) {
    (void)number;
    return (trait){.kind = record->error != NULL, .text = record->error ? record->error : ""};
}

/* For each record, the ranks that are like it, or none unless it is the first of them. Free it. */
static ranges *ranks_alike(const group *all, trait (*trait_of)(const trace_record *, uint64_t),
                           uint64_t number) {
    trait *traits = resized(NULL, all->count, sizeof *traits);
    ranges *sets = resized(NULL, all->count, sizeof *sets);
    memset(sets, 0, all->count * sizeof *sets);
    for (size_t i = 0; i < all->count; i++) {
        traits[i] = trait_of(&all->records[i], number);
        traits[i].index = i;
    }
    qsort(traits, all->count, sizeof *traits, by_value_and_index);
    for (size_t i = 0, first = 0; i < all->count; i++) {
        first = by_value(&traits[first], &traits[i]) ? i : first;
        ranges_add(&sets[traits[first].index], all->records[traits[i].index].rank);
    }
    free(traits);
    return sets;
}

/* The first call up to `last` that two records have with different signatures, or 0. It goes by
 * record and not by number, since one record may reach back much further than the rest. */
static uint64_t find_difference(const group *all) {
    const trace_record *oldest = all->records;
    while (first_call(oldest) != all->first) {
        oldest++;
    }
    uint64_t found = 0;
    for (const trace_record *each = all->records; each < all->records + all->count; each++) {
        for (uint64_t number = first_call(each); number <= (found ? found - 1 : all->last);
             number++) {
            if (find_call(each, number)->signature != find_call(oldest, number)->signature) {
                found = number;
            }
        }
    }
    return found;
}

/* The first call that differs between ranks or that only some have made, or 0. */
static uint64_t find_parting(const group *all) {
    uint64_t difference = find_difference(all);
    if (difference) {
        return difference;
    }
    for (size_t i = 0; i < all->count; i++) {
        if (last_call(&all->records[i]) > all->last) {
            return all->last + 1;
        }
    }
    return 0;
}

static void print_parting(FILE *out, const group *all, uint64_t number) {
    fprintf(out, "  The ranks part at collective #%" PRIu64 ":\n", number);
    ranges *sets = ranks_alike(all, call_of, number);
    for (size_t i = 0; i < all->count; i++) {
        const trace_record *record = &all->records[i];
        const trace_event *call = find_call(record, number);
        ranges ranks = sets[i];
        if (ranks.count > 0 && call) {
            fprintf(out, "    " RANKS_FORMAT " called %s\n", RANKS_OF(ranks), call->description);
        } else if (ranks.count > 0) {
            fprintf(out, "    " RANKS_FORMAT " %s\n", RANKS_OF(ranks),
                    number > last_call(record) ? "had not called it"
                                               : "called it too long ago to be on record");
        }
    }
    free(sets);
}

static void print_agreement(FILE *out, const group *all) {
    const trace_event *call = find_call(&all->records[0], all->last);
    if (call) {
        fprintf(out, "  The records agree up to the last collective, #%" PRIu64 ", %s: %s\n",
                all->last, call->description, call->status);
    } else {
        fprintf(out, "  No collective was called.\n");
    }
}

/* A collective synchronises, so the rank that spent least time in it came last. Unlike starting
 * times, this does not depend on the hosts' clocks agreeing. Returns false if the call did not
 * succeed on all ranks. */
static bool find_latecomer(const group *all, uint64_t number, size_t *latecomer, double *seconds) {
    uint64_t shortest = UINT64_MAX;
    uint64_t longest = 0;
    for (size_t i = 0; i < all->count; i++) {
        const trace_event *call = find_call(&all->records[i], number);
        if (!call || call->end_ns == 0 || strcmp(call->status, "ok") != 0) {
            return false;
        }
        uint64_t spent = call->end_ns - call->start_ns;
        *latecomer = spent < shortest ? i : *latecomer;
        shortest = spent < shortest ? spent : shortest;
        longest = spent > longest ? spent : longest;
    }
    *seconds = 1e-9 * (double)(longest - shortest);
    return true;
}

static void print_slowest(FILE *out, const group *all) {
    struct lateness {
        size_t calls;
        double seconds;
        double worst_seconds;
        uint64_t worst_call;
    } *ranks = resized(NULL, all->count, sizeof *ranks);
    memset(ranks, 0, all->count * sizeof *ranks);
    size_t compared = 0;
    size_t slowest = 0;
    for (uint64_t number = all->common; number <= all->last; number++) {
        size_t late = 0;
        double seconds;
        if (find_latecomer(all, number, &late, &seconds)) {
            compared++;
            ranks[late].calls += seconds > 0;
            ranks[late].seconds += seconds;
            if (seconds > ranks[late].worst_seconds) {
                ranks[late].worst_seconds = seconds;
                ranks[late].worst_call = number;
            }
            slowest = ranks[late].seconds > ranks[slowest].seconds ? late : slowest;
        }
    }
    const struct lateness *worst = &ranks[slowest];
    if (worst->calls > 0) {
        fprintf(out,
                "  Slowest: rank %d on %s came last to %zu of %zu collective%s, by %.3g s in all "
                "and by %.3g s to #%" PRIu64 ".\n",
                all->records[slowest].rank, all->records[slowest].host, worst->calls, compared,
                plural(compared), worst->seconds, worst->worst_seconds, worst->worst_call);
    }
    free(ranks);
}

static void print_unfinished_messages(FILE *out, const group *all) {
    size_t found = 0;
    for (const trace_record *record = all->records; record < all->records + all->count; record++) {
        for (size_t i = 0; i < record->messages.count; i++) {
            const trace_event *message = &record->messages.items[i];
            if (strcmp(message->status, "ok") != 0 && found++ < MOST_MESSAGES_SHOWN) {
                fprintf(out, "  Unfinished on rank %d: %s: %s\n", record->rank,
                        message->description, message->status);
            }
        }
    }
    if (found > MOST_MESSAGES_SHOWN) {
        fprintf(out, "  Unfinished: %zu more\n", found - MOST_MESSAGES_SHOWN);
    }
}

static void print_heading(FILE *out, const group *all) {
    const trace_record *any = &all->records[0];
    ranges missing = {0};
    int next = 0;
    for (size_t i = 0; i < all->count; i++) {
        ranges_add_span(&missing, next, all->records[i].rank - 1);
        next = all->records[i].rank + 1;
    }
    ranges_add_span(&missing, next, any->size - 1);
    fprintf(out, "Group %016" PRIx64 ": %d rank%s on %s\n", any->group, any->size,
            plural((size_t)any->size), any->backend);
    if (missing.count > 0) {
        fprintf(out,
                "  No record from " RANKS_FORMAT
                ". A rank that is killed or stopped writes none.\n",
                RANKS_OF(missing));
    }
}

static void print_errors(FILE *out, const group *all) {
    ranges *sets = ranks_alike(all, error_of, 0);
    for (size_t i = 0; i < all->count; i++) {
        const char *error = all->records[i].error;
        if (error && sets[i].count > 0) {
            fprintf(out, "  Error on " RANKS_FORMAT ": %s\n", RANKS_OF(sets[i]), error);
        }
    }
    free(sets);
}

void print_group_report(FILE *out, const trace_record *records, size_t count) {
    group all = {records, count, UINT64_MAX, 0, UINT64_MAX};
    for (const trace_record *record = records; record < records + count; record++) {
        all.first = first_call(record) < all.first ? first_call(record) : all.first;
        all.common = first_call(record) > all.common ? first_call(record) : all.common;
        all.last = last_call(record) < all.last ? last_call(record) : all.last;
    }
    print_heading(out, &all);
    uint64_t parting = find_parting(&all);
    if (parting) {
        print_parting(out, &all, parting);
    } else {
        print_agreement(out, &all);
    }
    print_slowest(out, &all);
    print_unfinished_messages(out, &all);
    print_errors(out, &all);
}
