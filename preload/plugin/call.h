/* The record of one of the program's calls. */
#ifndef PRELOAD_CALL_H
#define PRELOAD_CALL_H

#include "preload/plugin/datatypes.h"
#include "preload/routines.h"

/* Where a side's arguments stand in a routine's list, counted from 1; 0 for none. */
typedef struct side_form {
    uint8_t buffer;
    uint8_t count;
    uint8_t counts; /* one for each rank, in place of `count` */
    uint8_t offsets;
    uint8_t type;
    bool has_parts; /* one for each rank */
} side_form;

typedef enum flow { AMONG_ALL, FROM_ROOT, TO_ROOT, ALONG_RANKS } flow;

typedef struct routine_form {
    flow flow;
    collshim_operation operation; /* that serves it */
    bool is_never_served;
    bool sizes_differ; /* by rank, and no rank knows them all */
    side_form send;
    side_form recv;
    uint8_t op;
    uint8_t root;
} routine_form;

/* What a rank sends or receives. One that it does not use has no parts. */
typedef struct mpi_side {
    int parts;
    char *buffer;
    int64_t count; /* in each part, if `counts` is NULL */
    const void *counts;
    const void *offsets; /* NULL if the parts lie back to back */
    bool large_counts;
    datatype type;
    size_t bytes;  /* in all parts */
    bool is_dense; /* see datatypes.h */
} mpi_side;

typedef struct mpi_call {
    routine_id id;
    bool large_counts;
    void **words;
    bool *inside; /* see preload_plugin */
    const routine_form *form;
    const char *name;
    MPI_Comm comm;
    /* Set by read_call(). A side that is MPI_IN_PLACE is the part of the other that it means. */
    int rank;
    int root; /* or -1 */
    bool in_place;
    mpi_side send;
    mpi_side recv;
    mpi_reduction reduction;
    size_t bytes; /* the same on all ranks: of a part, or of all if they differ; or else SIZE_MAX */
} mpi_call;

extern const char *const routine_names[ROUTINES];
extern const uint8_t routine_words[ROUTINES];

void begin_call(mpi_call *call, routine_id id, bool large_counts, void **words);

/* Reads the other arguments, for that rank of an intracommunicator. False if MPI will refuse them.
 */
bool read_call(mpi_call *call, int rank, int size);

static inline int64_t entry_of(const void *list, bool large, int index) {
    return large ? ((const int64_t *)list)[index] : ((const int *)list)[index];
}

static inline int64_t count_of(const mpi_side *side, int part) {
    return side->counts ? entry_of(side->counts, side->large_counts, part) : side->count;
}

static inline size_t part_bytes(const mpi_side *side, int part) {
    return (size_t)count_of(side, part) * side->type.size;
}

#endif
