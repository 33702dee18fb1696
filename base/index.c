#include "base/index.h"

#include "base/hash.h"

#include <stdlib.h>

enum { KEYS_PER_BUCKET = 2, GROWTH = 4 };

static cs_indexed **buckets_of(cs_index *index) {
    return index->buckets ? index->buckets : &index->only_bucket;
}

/* The pointer to the key's oldest entry, or the NULL at the end of its bucket. */
static cs_indexed **place_of(cs_index *index, uint64_t key) {
    cs_indexed **place =
        buckets_of(index) + (index->mask ? cs_hash(cs_hash(0, key), 0) & index->mask : 0);
    while (*place && (*place)->key != key) {
        place = &(*place)->next_key;
    }
    return place;
}

static void grow(cs_index *index) {
    size_t count = (index->mask + 1) * GROWTH;
    cs_index larger = {calloc(count, sizeof(cs_indexed *)), .mask = count - 1, .keys = index->keys};
    if (!larger.buckets) {
        return;
    }
    for (size_t bucket = 0; bucket <= index->mask; bucket++) {
        for (cs_indexed *entry = buckets_of(index)[bucket], *next; entry; entry = next) {
            next = entry->next_key;
            entry->next_key = NULL;
            *place_of(&larger, entry->key) = entry;
        }
    }
    free(index->buckets);
    *index = larger;
}

void cs_index_add(cs_index *index, cs_indexed *entry, uint64_t key) {
    cs_indexed **place = place_of(index, key);
    cs_indexed *oldest = *place;
    if (oldest) {
        *entry = (cs_indexed){key, .older = oldest->older, .newer = oldest};
        entry->older->newer = oldest->older = entry;
        return;
    }
    *entry = (cs_indexed){key, .older = entry, .newer = entry};
    *place = entry;
    if (++index->keys > (index->mask + 1) * KEYS_PER_BUCKET) {
        grow(index);
    }
}

void cs_index_remove(cs_index *index, cs_indexed *entry) {
    cs_indexed **place = place_of(index, entry->key);
    entry->older->newer = entry->newer;
    entry->newer->older = entry->older;
    if (entry->newer == entry) {
        *place = entry->next_key;
        index->keys--;
    } else if (*place == entry) {
        entry->newer->next_key = entry->next_key;
        *place = entry->newer;
    }
}

cs_indexed *cs_index_oldest(cs_index *index, uint64_t key) {
    return *place_of(index, key);
}

void cs_index_free(cs_index *index) {
    free(index->buckets);
    *index = (cs_index){0};
}
