#include "lib/channel/lifeline.h"

#include "base/error.h"
#include "base/log.h"
#include "base/try.h"
#include "lib/launch/socket.h"

#include <stdlib.h>
#include <string.h>

/* All ranks are listening by then, so a longer wait means a firewall. */
static const double PATIENCE = 1;

typedef struct card {
    char address[COLLSHIM_ADDRESS_BYTES];
    char port[8]; /* empty if it does not listen */
    int rank;
} card;

static int listen_at(card *mine) {
    int listener = cs_socket_listen(mine->address, 0);
    struct sockaddr_storage bound;
    socklen_t length = sizeof bound;
    if (listener >= 0 && getsockname(listener, (struct sockaddr *)&bound, &length) == 0) {
        getnameinfo((struct sockaddr *)&bound, length, NULL, 0, mine->port, sizeof mine->port,
                    NI_NUMERICSERV);
    }
    return listener;
}

static int by_address(const void *first, const void *second) {
    const card *a = first;
    const card *b = second;
    int order = strcmp(a->address, b->address);
    return order ? order : a->rank - b->rank;
}

/* Half-way round the hosts, so that a watcher outlives the ranks of a host that end together. */
static const card *choose_watched(card *all, int size, int rank) {
    qsort(all, (size_t)size, sizeof *all, by_address);
    int place = 0;
    while (all[place].rank != rank) {
        place++;
    }
    return &all[(place + size / 2) % size];
}

static int connect_to(const card *theirs) {
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                                   .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *address;
    if (!theirs->port[0] || getaddrinfo(theirs->address, theirs->port, &hints, &address) != 0) {
        return -1;
    }
    int connection = cs_socket_connect(address, &(cs_deadline){.at = PATIENCE});
    freeaddrinfo(address);
    return connection;
}

static collshim_status connect_ranks(cs_lifeline *lifeline, const card *mine, card *all, int size,
                                     const collshim_rendezvous *rendezvous, double timeout) {
    CS_TRY(rendezvous->exchange(rendezvous->context, mine, all, sizeof *mine, timeout));
    const card *theirs = choose_watched(all, size, mine->rank);
    lifeline->watched = theirs->rank;
    lifeline->socket = connect_to(theirs);
    if (lifeline->socket < 0) {
        cs_log(CS_LOG_INFO, "rank %d cannot connect to rank %d at %s, and will not see it die",
               mine->rank, theirs->rank, theirs->address);
    }
    return rendezvous->exchange(rendezvous->context, "", all, 1, timeout); /* all have called */
}

collshim_status cs_lifeline_open(cs_lifeline *lifeline, int rank, int size,
                                 const collshim_rendezvous *rendezvous, double timeout) {
    card mine = {.rank = rank};
    collshim_status status =
        collshim_choose_address(size, rendezvous, timeout, NULL, mine.address, sizeof mine.address);
    if (status == COLLSHIM_ERROR_LAUNCH) { /* on all ranks */
        cs_log(CS_LOG_INFO, "rank %d will not see a death on another host: %s", rank,
               collshim_last_error());
        return COLLSHIM_OK;
    }
    CS_TRY(status);
    card *all = calloc((size_t)size, sizeof *all);
    if (!all) {
        return cs_no_memory();
    }
    int listener = listen_at(&mine);
    status = connect_ranks(lifeline, &mine, all, size, rendezvous, timeout);
    for (int caller; lifeline->caller_count < CS_LIFELINE_CALLERS &&
                     (caller = cs_socket_accept(listener)) >= 0;) {
        lifeline->callers[lifeline->caller_count++] = caller;
    }
    cs_socket_close(&listener);
    free(all);
    return status;
}

bool cs_lifeline_broke(cs_lifeline *lifeline) {
    char word;
    size_t heard = 0;
    if (lifeline->socket < 0 || (cs_socket_receive(lifeline->socket, &word, 1, &heard) && !heard)) {
        return false;
    }
    cs_socket_close(&lifeline->socket);
    return !heard;
}

void cs_lifeline_sign_off(const cs_lifeline *lifeline) {
    for (int i = 0; i < lifeline->caller_count; i++) {
        cs_socket_send(lifeline->callers[i], "", 1, &(cs_deadline){0});
    }
}

void cs_lifeline_close(cs_lifeline *lifeline) {
    cs_socket_close(&lifeline->socket);
    while (lifeline->caller_count) {
        cs_socket_close(&lifeline->callers[--lifeline->caller_count]);
    }
}
