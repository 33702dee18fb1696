/* Memory that the ranks of a node share. It is a memfd, handed from the node's leader over an
 * abstract Unix socket to processes of the same user: it has no name, and leaves nothing behind. */
#ifndef CS_SHM_SEGMENT_H
#define CS_SHM_SEGMENT_H

#include "base/backoff.h"
#include "base/sizes.h"

#include <collshim.h>

typedef struct cs_segment {
    char *base;
    size_t bytes;
    int file;
} cs_segment;

#define CS_NO_SEGMENT ((cs_segment){.file = -1})

/* Where a leader hands out a segment. */
typedef struct cs_shm_bootstrap {
    uint64_t name; /* 0 if there is none */
    int socket;
} cs_shm_bootstrap;

/* Decides how long a hand-over may take. */
typedef struct cs_patience {
    collshim_status (*pause)(void *context, cs_wait *wait);
    void *context;
} cs_patience;

collshim_status cs_shm_bootstrap_open(cs_shm_bootstrap *bootstrap);
void cs_shm_bootstrap_close(cs_shm_bootstrap *bootstrap);

/* A connection to the bootstrap, or -1 if this process cannot reach it. */
int cs_shm_bootstrap_connect(uint64_t name);

/* Makes a zeroed segment, and gives it to `guests` ranks. */
collshim_status cs_segment_give(const cs_shm_bootstrap *bootstrap, int guests, size_t bytes,
                                cs_patience patience, cs_segment *segment);

/* Takes the segment from a `connection`, which it closes. */
collshim_status cs_segment_take(int connection, size_t bytes, cs_patience patience,
                                cs_segment *segment);

/* Gives at `bootstrap` if it is open, and otherwise takes at the `leaders` bootstrap. Keeps no file
 * open. */
collshim_status cs_segment_share(const cs_shm_bootstrap *bootstrap, uint64_t leaders, int ranks,
                                 size_t bytes, cs_patience patience, cs_segment *segment);

void cs_segment_close(cs_segment *segment);

size_t cs_whole_pages(size_t bytes);

#endif
