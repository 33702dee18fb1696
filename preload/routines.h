/* The routines of MPI that the preloaded library takes, and how it hands them to its plug-in.
 *
 * Every argument of theirs fills one register or stack slot, in each MPI's ABI and on each
 * processor that collshim runs on. So they can be passed on as words, without knowing their types.
 */
#ifndef PRELOAD_ROUTINES_H
#define PRELOAD_ROUTINES_H

#include <stdbool.h>

/* X(name, its nonblocking form, arguments). Each also has a form for large counts, ending in _c. */
#define FOR_EACH_COLLECTIVE_WITH_DATA(X)                                                           \
    X(Bcast, Ibcast, 5)                                                                            \
    X(Reduce, Ireduce, 7)                                                                          \
    X(Allreduce, Iallreduce, 6)                                                                    \
    X(Gather, Igather, 8)                                                                          \
    X(Gatherv, Igatherv, 9)                                                                        \
    X(Scatter, Iscatter, 8)                                                                        \
    X(Scatterv, Iscatterv, 9)                                                                      \
    X(Allgather, Iallgather, 7)                                                                    \
    X(Allgatherv, Iallgatherv, 8)                                                                  \
    X(Alltoall, Ialltoall, 7)                                                                      \
    X(Alltoallv, Ialltoallv, 9)                                                                    \
    X(Alltoallw, Ialltoallw, 9)                                                                    \
    X(Reduce_scatter, Ireduce_scatter, 6)                                                          \
    X(Reduce_scatter_block, Ireduce_scatter_block, 6)                                              \
    X(Scan, Iscan, 6)                                                                              \
    X(Exscan, Iexscan, 6)

#define FOR_EACH_COLLECTIVE(X) X(Barrier, Ibarrier, 1) FOR_EACH_COLLECTIVE_WITH_DATA(X)

#define AS_ENUMERATOR(name, nonblocking, count) R_##name,
typedef enum routine_id { FOR_EACH_COLLECTIVE(AS_ENUMERATOR) ROUTINES } routine_id;

/* The longest list, with a request after it. A routine ignores those past its own. */
enum { MOST_WORDS = 10 };
typedef int (*mpi_routine)(void *, void *, void *, void *, void *, void *, void *, void *, void *,
                           void *);

static inline int call_with_words(mpi_routine routine, void *const *w) {
    return routine(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9]);
}

/* Where calls go on to, by whether their counts are large. NULL for what the MPI lacks. */
typedef struct next_routines {
    void *library; /* a handle for dlsym */
    mpi_routine blocking[2][ROUTINES];
    mpi_routine nonblocking[2][ROUTINES];
} next_routines;

typedef struct preload_plugin {
    /* Once MPI has started. Returns an error code of MPI, as `run` does. */
    int (*start)(const next_routines *next);
    /* `words` has room for MOST_WORDS. While `*inside` is set, this thread's calls go straight on.
     */
    int (*run)(routine_id routine, bool large_counts, void **words, bool *inside);
    /* Calls MPI's routine that frees the communicator which `words` begins with. */
    int (*release)(mpi_routine routine, void **words);
} preload_plugin;

#define PRELOAD_PLUGIN_SYMBOL "collshim_preload_plugin"

#endif
