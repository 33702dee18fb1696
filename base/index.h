/* Finds the oldest entry with a key, in constant time. Entries are members of what they stand for,
 * so adding one cannot fail: without memory for a larger table, the index only gets slower. */
#ifndef CS_BASE_INDEX_H
#define CS_BASE_INDEX_H

#include <stddef.h>
#include <stdint.h>

typedef struct cs_indexed {
    uint64_t key;
    struct cs_indexed *older, *newer; /* a ring of those with its key */
    struct cs_indexed *next_key;      /* in its bucket; only the oldest of a key is chained */
} cs_indexed;

/* Empty when zeroed. */
typedef struct cs_index {
    cs_indexed **buckets; /* NULL while `only_bucket` does */
    cs_indexed *only_bucket;
    size_t mask;
    size_t keys;
} cs_index;

#define CS_OWNER(entry, type, member) ((type *)((char *)(entry)-offsetof(type, member)))

void cs_index_add(cs_index *index, cs_indexed *entry, uint64_t key);
void cs_index_remove(cs_index *index, cs_indexed *entry);

/* NULL if there is none. */
cs_indexed *cs_index_oldest(cs_index *index, uint64_t key);

void cs_index_free(cs_index *index);

#endif
