/* Shows a death where the transport does not. MPI is silent about one, and some launchers let the
 * job go on. So each rank holds an idle TCP connection to one other, which the kernel closes when
 * that process ends. */
#ifndef CS_CHANNEL_LIFELINE_H
#define CS_CHANNEL_LIFELINE_H

#include <collshim/backend.h>

enum { CS_LIFELINE_CALLERS = 4 }; /* the watcher, and room for strangers that came before it */

typedef struct cs_lifeline {
    int watched; /* a rank */
    int socket;  /* to it, or -1 */
    int callers[CS_LIFELINE_CALLERS];
    int caller_count;
} cs_lifeline;

#define CS_NO_LIFELINE ((cs_lifeline){.socket = -1})

/* All ranks call it. A rank that cannot connect goes without: only a failed exchange is an error.
 */
collshim_status cs_lifeline_open(cs_lifeline *lifeline, int rank, int size,
                                 const collshim_rendezvous *rendezvous, double timeout);

/* True once, when the watched rank's end has closed with no word. */
bool cs_lifeline_broke(cs_lifeline *lifeline);

/* Tells the watcher that this rank leaves in good order. */
void cs_lifeline_sign_off(const cs_lifeline *lifeline);

/* Safe in the child of a fork, which must not keep its parent's connections alive. */
void cs_lifeline_close(cs_lifeline *lifeline);

#endif
