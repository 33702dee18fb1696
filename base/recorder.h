/* The flight recorder: a ring of a rank's last calls. One thread at a time writes, with no lock,
 * and any thread may read. */
#ifndef CS_BASE_RECORDER_H
#define CS_BASE_RECORDER_H

#include "base/text.h"

#include <collshim.h>
#include <stdatomic.h>
#include <time.h>

enum { CS_RECORDS = 256, CS_LISTED_COUNTS = 8 };

/* A call, in the caller's terms. */
typedef struct cs_summary {
    uint64_t signature;
    uint64_t count;
    const char *routine; /* that it stands in for, or NULL */
    uint8_t operation;
    uint8_t dtype;
    uint8_t redop;
    bool detailed; /* the fields from `tag` on are set */
    int32_t peer;  /* or root */
    int32_t tag;
    uint32_t list_length; /* of uneven counts, of which the first few are kept */
    union {
        double factor;
        const char *reduction; /* of an outside call */
    };
    uint64_t list[CS_LISTED_COUNTS];
} cs_summary;

enum {
    CS_BRIEF_WORDS = offsetof(cs_summary, tag) / sizeof(uint64_t),
    CS_SUMMARY_WORDS = sizeof(cs_summary) / sizeof(uint64_t)
};

typedef struct cs_entry {
    _Atomic uint64_t number;
    _Atomic uint64_t start;
    _Atomic uint64_t end;
    _Atomic uint64_t status;
    _Atomic uint64_t summary[CS_SUMMARY_WORDS];
} cs_entry;

typedef struct cs_recorder {
    clockid_t clock;
    cs_entry *entries; /* CS_RECORDS of them, zeroed at first */
} cs_recorder;

typedef struct cs_record {
    uint64_t start; /* nanoseconds since 1970 */
    uint64_t end;   /* 0 until it has finished */
    collshim_status status;
    cs_summary summary;
} cs_record;

void cs_recorder_begin(cs_recorder *recorder, uint64_t number, const cs_summary *summary);
void cs_recorder_end(cs_recorder *recorder, uint64_t number, collshim_status status);

/* For a call whose beginning this thread has seen. False if the ring no longer holds it. */
bool cs_recorder_read(const cs_recorder *recorder, uint64_t number, cs_record *record);

/* Since a record's start or end. */
double cs_seconds_since(uint64_t nanoseconds);

/* Adds, for example, "all_reduce(float32, 6145, sum)". */
void cs_text_add_call(cs_text *text, const cs_summary *summary);

#endif
