#include "base/recorder.h"

#include "base/tables.h"

#include <inttypes.h>
#include <string.h>

static uint64_t timestamp(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

static void put(_Atomic uint64_t *word, uint64_t value) {
    atomic_store_explicit(word, value, memory_order_release);
}

static uint64_t get(const _Atomic uint64_t *word) {
    return atomic_load_explicit(word, memory_order_acquire);
}

/* The entry's number changes first, so a reader that finds it unchanged afterwards has read one
 * call whole. */
void cs_recorder_begin(cs_recorder *recorder, uint64_t number, const cs_summary *summary) {
    cs_entry *entry = &recorder->entries[number % CS_RECORDS];
    put(&entry->number, number);
    put(&entry->start, timestamp(recorder->clock));
    put(&entry->end, 0);
    size_t words = summary->detailed ? CS_SUMMARY_WORDS : CS_BRIEF_WORDS;
    for (size_t i = 0; i < words; i++) {
        uint64_t word;
        memcpy(&word, (const char *)summary + i * sizeof word, sizeof word);
        put(&entry->summary[i], word);
    }
}

void cs_recorder_end(cs_recorder *recorder, uint64_t number, collshim_status status) {
    cs_entry *entry = &recorder->entries[number % CS_RECORDS];
    if (get(&entry->number) == number) {
        put(&entry->status, status);
        put(&entry->end, timestamp(recorder->clock));
    }
}

bool cs_recorder_read(const cs_recorder *recorder, uint64_t number, cs_record *record) {
    const cs_entry *entry = &recorder->entries[number % CS_RECORDS];
    record->start = get(&entry->start);
    record->end = get(&entry->end);
    record->status = (collshim_status)get(&entry->status);
    uint64_t words[CS_SUMMARY_WORDS];
    for (size_t i = 0; i < CS_SUMMARY_WORDS; i++) {
        words[i] = get(&entry->summary[i]);
    }
    memcpy(&record->summary, words, sizeof words);
    return number && get(&entry->number) == number;
}

static void add_counts(cs_text *text, const cs_summary *summary) {
    if (!summary->detailed || !summary->list_length) {
        cs_text_add(text, "%" PRIu64, summary->count);
        return;
    }
    for (uint32_t i = 0; i < summary->list_length && i < CS_LISTED_COUNTS; i++) {
        cs_text_add(text, "%s%" PRIu64, i ? ", " : "[", summary->list[i]);
    }
    if (summary->list_length > CS_LISTED_COUNTS) {
        cs_text_add(text, ", and %" PRIu32 " more; checksum %04x",
                    summary->list_length - CS_LISTED_COUNTS, (unsigned)(summary->signature >> 48));
    }
    cs_text_add(text, "]");
}

/* MPI's ranks may describe the same data by different types, so they compare only its size. */
static void add_data(cs_text *text, const cs_summary *summary, bool reduces) {
    bool in_bytes = summary->routine && !reduces && summary->dtype == COLLSHIM_UINT8;
    if (!in_bytes) {
        cs_text_add(text, "%s, ", collshim_dtype_name(summary->dtype));
    }
    add_counts(text, summary);
    cs_text_add(text, in_bytes ? " bytes" : "");
}

static void add_outside_arguments(cs_text *text, const cs_summary *summary) {
    const char *comma = "";
    if (summary->count != SIZE_MAX) {
        add_data(text, summary, false);
        comma = ", ";
    }
    if (summary->reduction) {
        cs_text_add(text, "%s%s", comma, summary->reduction);
        comma = ", ";
    }
    if (summary->peer >= 0) {
        cs_text_add(text, "%sroot %d", comma, summary->peer);
    }
}

void cs_text_add_call(cs_text *text, const cs_summary *summary) {
    const cs_operation *operation = &cs_operations[summary->operation];
    cs_text_add(text, "%s(", summary->routine ? summary->routine : operation->name);
    if (summary->operation == CS_OP_CHECK_CALL) {
        add_outside_arguments(text, summary);
    } else if (operation->pattern != COLLSHIM_OP_BARRIER) {
        add_data(text, summary, operation->reduces);
    }
    if (operation->reduces) {
        cs_text_add(text, ", %s", collshim_redop_name(summary->redop));
        if (summary->redop == COLLSHIM_PREMUL_SUM) {
            cs_text_add(text, " by %.17g", summary->factor);
        }
    }
    if (operation->rooted) {
        cs_text_add(text, ", root %d", summary->peer);
    } else if (summary->operation == COLLSHIM_OP_SEND) {
        cs_text_add(text, ", to rank %d, tag %d", summary->peer, summary->tag);
    } else if (summary->operation == COLLSHIM_OP_RECV && summary->peer == COLLSHIM_ANY_SOURCE) {
        cs_text_add(text, ", from any rank, tag %d", summary->tag);
    } else if (summary->operation == COLLSHIM_OP_RECV) {
        cs_text_add(text, ", from rank %d, tag %d", summary->peer, summary->tag);
    }
    cs_text_add(text, ")");
}

double cs_seconds_since(uint64_t nanoseconds) {
    uint64_t now = timestamp(CLOCK_REALTIME);
    return now > nanoseconds ? 1e-9 * (double)(now - nanoseconds) : 0;
}
