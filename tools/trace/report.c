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
    uint64_t first; /* the oldest call in any record */
    uint64_t last;  /* the newest call that every rank has made */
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

typedef bool alike_test(const trace_record *a, const trace_record *b, uint64_t number);

static bool same_call(const trace_record *a, const trace_record *b, uint64_t number) {
    const trace_event *call_a = find_call(a, number);
    const trace_event *call_b = find_call(b, number);
    if (call_a && call_b) {
        return call_a->signature == call_b->signature;
    }
    return !call_a && !call_b && (number > last_call(a)) == (number > last_call(b));
}

static bool same_error(const trace_record *a, const trace_record *b, uint64_t number) {
    (void)number;
    return a->error && b->error && strcmp(a->error, b->error) == 0;
}

/* The ranks that are like record `index`, or none unless it is the first of them. */
static ranges ranks_like(const group *all, size_t index, alike_test *alike, uint64_t number) {
    ranges ranks = {0};
    for (size_t i = 0; i < all->count; i++) {
        if (alike(&all->records[index], &all->records[i], number)) {
            if (i < index) {
                break;
            }
            ranges_add(&ranks, all->records[i].rank);
        }
    }
    return ranks;
}

static bool signatures_differ(const group *all, uint64_t number) {
    const trace_event *seen = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const trace_event *call = find_call(&all->records[i], number);
        if (call && seen && call->signature != seen->signature) {
            return true;
        }
        seen = call ? call : seen;
    }
    return false;
}

/* The first call that differs between ranks or that only some have made, or 0. */
static uint64_t find_parting(const group *all) {
    for (uint64_t number = all->first; number <= all->last; number++) {
        if (signatures_differ(all, number)) {
            return number;
        }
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
    for (size_t i = 0; i < all->count; i++) {
        const trace_record *record = &all->records[i];
        const trace_event *call = find_call(record, number);
        ranges ranks = ranks_like(all, i, same_call, number);
        if (ranks.count > 0 && call) {
            fprintf(out, "    " RANKS_FORMAT " called %s\n", RANKS_OF(ranks), call->description);
        } else if (ranks.count > 0) {
            fprintf(out, "    " RANKS_FORMAT " %s\n", RANKS_OF(ranks),
                    number > last_call(record) ? "had not called it"
                                               : "called it too long ago to be on record");
        }
    }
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
    for (uint64_t number = all->first; number <= all->last; number++) {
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

void print_group_report(FILE *out, const trace_record *records, size_t count) {
    group all = {records, count, UINT64_MAX, UINT64_MAX};
    for (const trace_record *record = records; record < records + count; record++) {
        all.first = first_call(record) < all.first ? first_call(record) : all.first;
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
    for (size_t i = 0; i < count; i++) {
        ranges ranks = records[i].error ? ranks_like(&all, i, same_error, 0) : (ranges){0};
        if (ranks.count > 0) {
            fprintf(out, "  Error on " RANKS_FORMAT ": %s\n", RANKS_OF(ranks), records[i].error);
        }
    }
}
