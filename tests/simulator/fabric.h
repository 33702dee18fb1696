/* A backend whose ranks are threads of one process, written against collshim/backend.h alone.
 *
 * It is as strict as the contract allows: it buffers nothing, so a send waits for its receive, and
 * it has only the fewest tags. It ends the process if the library breaks the contract. */
#ifndef TESTS_FABRIC_H
#define TESTS_FABRIC_H

#include <collshim/backend.h>

typedef struct fabric fabric;

typedef struct traffic {
    size_t messages;
    size_t bytes;
} traffic;

/* A `blocking` fabric offers wait and interrupt, and any other offers test. */
fabric *fabric_create(int size, bool blocking);
void fabric_destroy(fabric *net);

/* Calls collshim_init() for `rank`. Each rank's nth call joins the same world. */
collshim_status fabric_init(fabric *net, int rank, collshim_config config, collshim_group **group);

/* From now on each send of `rank`, in its newest world, fails as it starts. */
void fabric_refuse_sends(fabric *net, int rank);

/* The same for each of its receives from any source, as on Gloo after a peer has died. */
void fabric_refuse_any_source(fabric *net, int rank);

/* Its next send succeeds, and never arrives. */
void fabric_drop_a_send(fabric *net, int rank);

/* Its sends of `bytes` or more make no headway, as on a slow link, until this is called with 0. */
void fabric_hold_sends(fabric *net, int rank, size_t bytes);

/* Has each of its sends first call `watch`, unless that is NULL. */
void fabric_watch_sends(fabric *net, int rank, void (*watch)(size_t bytes));

/* What `rank` has sent so far in its newest world. */
traffic fabric_sent(fabric *net, int rank);

#endif
