#include "fallback/peers.h"

#include "base/error.h"
#include "base/text.h"

#include <stdlib.h>

typedef struct outcome {
    int status;
    char message[508];
} outcome;

static int weight(const outcome *one) {
    return one->status == COLLSHIM_OK ? 0 : one->status == COLLSHIM_ERROR_LAUNCH ? 1 : 2;
}

static collshim_status gravest(const outcome *all, int size) {
    int worst = 0;
    for (int rank = 1; rank < size; rank++) {
        worst = weight(&all[rank]) > weight(&all[worst]) ? rank : worst;
    }
    collshim_status status = (collshim_status)all[worst].status;
    return status == COLLSHIM_OK ? status
                                 : cs_error(status, "on rank %d, %s", worst, all[worst].message);
}

collshim_status cs_peers_agree(const cs_peers *peers, collshim_status mine) {
    outcome own = {.status = (int)mine};
    cs_text message = cs_text_in(own.message, sizeof own.message);
    cs_text_add(&message, "%s", mine == COLLSHIM_OK ? "" : collshim_last_error());
    outcome *all = calloc((size_t)peers->size, sizeof *all);
    if (!all) {
        return cs_no_memory();
    }
    collshim_status status = cs_peers_exchange(peers, &own, all, sizeof own);
    if (status == COLLSHIM_OK) {
        status = gravest(all, peers->size);
    }
    free(all);
    return status;
}
