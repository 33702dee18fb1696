/* The ranks of a job that is starting, which can only talk through their rendezvous. */
#ifndef CS_FALLBACK_PEERS_H
#define CS_FALLBACK_PEERS_H

#include <collshim/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cs_peers {
    int size;
    const collshim_rendezvous *rendezvous;
    double timeout;
} cs_peers;

static inline collshim_status cs_peers_exchange(const cs_peers *peers, const void *mine, void *all,
                                                size_t bytes) {
    return peers->rendezvous->exchange(peers->rendezvous->context, mine, all, bytes,
                                       peers->timeout);
}

/* Called by all ranks after a step, with its status. If that failed anywhere it fails on all, with
 * the cause. A rank that is lost or late counts as the cause before any other, and a failure of a
 * rank's own before COLLSHIM_ERROR_LAUNCH, which may only follow from those. */
collshim_status cs_peers_agree(const cs_peers *peers, collshim_status mine);

#ifdef __cplusplus
}
#endif

#endif
