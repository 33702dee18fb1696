/* All that a plan depends on besides the call. It can describe a job that is not running. */
#ifndef CS_COLL_SHAPE_H
#define CS_COLL_SHAPE_H

#include <collshim/backend.h>

/* Only this many of a rank's groups get a communicator, and the rest compose their collectives from
 * messages. MPICH has about 2,048 for a whole process, Intel MPI aborts once it has run collectives
 * on about 450 within a node, and the program needs some. */
enum { CS_MOST_NATIVE_COMMS = 128 };

typedef struct cs_shape {
    int ranks;
    int nodes;
    int widest;           /* ranks in the largest node */
    int node_size;        /* ranks in this rank's node */
    int narrowest;        /* ranks in the smallest node */
    int threads;          /* that every rank of this node has */
    int caches;           /* last-level caches that this node's ranks are bound to */
    bool out_of_order;    /* rank order goes back and forth between those */
    bool crowded;         /* the machine has more ranks than they have cores */
    bool any_order;       /* the user allows sums in another fixed order than rank order */
    _Atomic bool eager;   /* see collshim_group_make_eager() */
    size_t chunk;         /* bytes in a rank slot */
    size_t message_bytes; /* what one message between nodes should carry */
    bool named_backend;   /* the user did not leave the choice to `auto` */
    /* The transport's `offers`, if its own collectives can run; else NULL. */
    const char *(*offers)(collshim_operation operation, collshim_dtype dtype, collshim_redop redop);
    bool out_of_comms;              /* `offers` is NULL because of CS_MOST_NATIVE_COMMS */
    const struct cs_forced *forced; /* NULL if nothing is */
    const struct cs_tuning *tuning; /* NULL without a tuning file */

    /* Set by cs_shape_complete(). */
    size_t pair_slot_bytes;
    size_t flight_bytes;
} cs_shape;

/* `forced_chunk` is COLLSHIM_CHUNK, or 0. The first is for this machine. */
size_t cs_chunk_bytes(size_t forced_chunk);
size_t cs_message_bytes(size_t forced_chunk, bool transport_polls);

/* For a rank of that many threads, or of 0 for one. */
int cs_lanes_at_most(int threads);

void cs_shape_complete(cs_shape *shape);

#endif
