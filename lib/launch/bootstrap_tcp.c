/* The bootstrap over TCP. Rank 0 listens only until its first round is complete, so that the next
 * bootstrap can have the port. Until then anything may connect, and may hang up without harm. */
#include "lib/launch/bootstrap.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/try.h"
#include "lib/launch/socket.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_SEATS = 64, NO_RANK = -1 };

/* One of rank 0's connections. */
typedef struct seat {
    int socket;
    int rank; /* known once a whole request has come */
    double since;
    cs_bootstrap_request request;
    size_t request_filled;
    char *bytes; /* kept apart until they are whole, so that a slow caller holds up no rank */
    size_t bytes_filled;
} seat;

typedef struct tcp_bootstrap {
    cs_bootstrap common;
    char host[NI_MAXHOST];
    char port[8];
    int socket; /* rank 0's listener, or another rank's connection */
    bool met;   /* the first round is over */
    int seat_count;
    seat *seats;
    struct pollfd *watched;
} tcp_bootstrap;

/* ---- Rank 0 ---------------------------------------------------------------------------------- */

static void vacate(seat *vacated) {
    cs_socket_close(&vacated->socket);
    free(vacated->bytes);
    *vacated = (seat){.socket = -1, .rank = NO_RANK};
}

/* An empty seat, or else that of the stranger who has been here longest. */
static seat *free_seat(tcp_bootstrap *tcp) {
    seat *oldest = &tcp->seats[0];
    for (seat *each = tcp->seats; each < tcp->seats + tcp->seat_count; each++) {
        if (oldest->rank != NO_RANK || (each->rank == NO_RANK && each->since < oldest->since)) {
            oldest = each;
        }
    }
    vacate(oldest);
    return oldest;
}

static collshim_status accept_caller(tcp_bootstrap *tcp) {
    int accepted = cs_socket_accept(tcp->socket);
    if (accepted >= 0) {
        *free_seat(tcp) = (seat){.socket = accepted, .rank = NO_RANK, .since = cs_now()};
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        return cs_error(COLLSHIM_ERROR_SYSTEM,
                        "rank 0 cannot accept %d ranks %s: %m. Raise `ulimit -n`.",
                        tcp->common.size, tcp->common.place);
    }
    return COLLSHIM_OK;
}

static bool admit(tcp_bootstrap *tcp, cs_bootstrap_round *round, const seat *caller) {
    cs_bootstrap_reply refusal;
    if (cs_bootstrap_admits(&tcp->common, round, &caller->request, &refusal)) {
        return caller->rank == NO_RANK || caller->rank == caller->request.rank;
    }
    cs_socket_send(caller->socket, &refusal, sizeof refusal, 0);
    return false;
}

/* Returns false if the caller has hung up, or has no business here. */
static bool hear(tcp_bootstrap *tcp, cs_bootstrap_round *round, seat *caller) {
    cs_bootstrap_request *request = &caller->request;
    if ((caller->rank != NO_RANK && round->arrived[caller->rank]) ||
        !cs_socket_receive(caller->socket, request, sizeof *request, &caller->request_filled)) {
        return false;
    }
    if (caller->request_filled < sizeof *request) {
        return true;
    }
    if (request->magic != CS_BOOTSTRAP_MAGIC || !admit(tcp, round, caller)) {
        return false;
    }
    caller->bytes = caller->bytes ? caller->bytes : malloc(round->bytes + 1);
    if (!caller->bytes ||
        !cs_socket_receive(caller->socket, caller->bytes, round->bytes, &caller->bytes_filled)) {
        return false;
    }
    if (caller->bytes_filled == round->bytes) {
        memcpy(round->all + (size_t)request->rank * round->bytes, caller->bytes, round->bytes);
        cs_bootstrap_arrive(round, request);
        free(caller->bytes);
        *caller = (seat){.socket = caller->socket, .rank = request->rank, .since = caller->since};
    }
    return true;
}

static collshim_status dismiss(tcp_bootstrap *tcp, cs_bootstrap_round *round, seat *caller) {
    int rank = caller->rank;
    vacate(caller);
    if (tcp->met) {
        return cs_error(COLLSHIM_ERROR_PEER_LOST, "rank %d was lost during start-up", rank);
    }
    if (rank != NO_RANK) {
        round->arrived[rank] = false;
        round->absent++;
        snprintf(round->trouble, sizeof round->trouble, "rank %d came and hung up", rank);
    }
    return COLLSHIM_OK;
}

static collshim_status serve(tcp_bootstrap *tcp, cs_bootstrap_round *round, double seconds) {
    size_t count = 0;
    tcp->watched[count++] = (struct pollfd){tcp->socket, POLLIN, 0};
    for (int i = 0; i < tcp->seat_count; i++) {
        if (tcp->seats[i].socket >= 0) {
            tcp->watched[count++] = (struct pollfd){tcp->seats[i].socket, POLLIN, 0};
        }
    }
    if (!cs_socket_wait(tcp->watched, count, seconds)) {
        return COLLSHIM_OK;
    }
    const struct pollfd *next = tcp->watched + 1;
    for (seat *caller = tcp->seats; caller < tcp->seats + tcp->seat_count; caller++) {
        if (caller->socket >= 0 && (next++)->revents && !hear(tcp, round, caller)) {
            CS_TRY(dismiss(tcp, round, caller));
        }
    }
    return tcp->watched[0].revents ? accept_caller(tcp) : COLLSHIM_OK;
}

static collshim_status collect(cs_bootstrap *bootstrap, cs_bootstrap_round *round) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    while (round->absent > 0) {
        double seconds;
        CS_TRY(cs_bootstrap_check_time(bootstrap, round, &seconds));
        CS_TRY(serve(tcp, round, seconds));
    }
    tcp->met = true;
    cs_socket_close(&tcp->socket);
    for (int i = 0; i < tcp->seat_count; i++) {
        if (tcp->seats[i].rank == NO_RANK) {
            vacate(&tcp->seats[i]);
        }
    }
    return COLLSHIM_OK;
}

static collshim_status answer(cs_bootstrap *bootstrap, const cs_bootstrap_round *round, int rank,
                              const cs_bootstrap_reply *reply) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    size_t bytes = reply->status == COLLSHIM_OK ? (size_t)bootstrap->size * round->bytes : 0;
    for (seat *each = tcp->seats; each < tcp->seats + tcp->seat_count; each++) {
        if (each->rank == rank &&
            !(cs_socket_send(each->socket, reply, sizeof *reply, round->deadline) &&
              cs_socket_send(each->socket, round->all, bytes, round->deadline))) {
            return cs_error(COLLSHIM_ERROR_PEER_LOST, "rank %d was lost during start-up: %m", rank);
        }
    }
    return COLLSHIM_OK;
}

static collshim_status start_listening(tcp_bootstrap *tcp, int port) {
    tcp->seats = calloc((size_t)tcp->common.size + SPARE_SEATS, sizeof *tcp->seats);
    tcp->watched = calloc((size_t)tcp->common.size + SPARE_SEATS + 1, sizeof *tcp->watched);
    if (!tcp->seats || !tcp->watched || tcp->common.size > INT_MAX - SPARE_SEATS) {
        return cs_no_memory();
    }
    while (tcp->seat_count < tcp->common.size + SPARE_SEATS) {
        tcp->seats[tcp->seat_count++] = (seat){.socket = -1, .rank = NO_RANK};
    }
    tcp->socket = cs_socket_listen(tcp->host, port);
    if (tcp->socket < 0) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "rank 0 cannot listen %s: %m. Set MASTER_PORT to a free port, and give "
                        "RANK=0 to one process only.",
                        tcp->common.place);
    }
    return COLLSHIM_OK;
}

/* ---- Other ranks ----------------------------------------------------------------------------- */

static void dial(tcp_bootstrap *tcp, cs_bootstrap_round *round, double seconds) {
    cs_text trouble = cs_text_in(round->trouble, sizeof round->trouble);
    struct addrinfo *addresses;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(tcp->host, tcp->port, &hints, &addresses);
    if (error) {
        /* The name of a container may resolve only once it runs. It may also be a typo. */
        cs_text_add(&trouble, "MASTER_ADDR does not resolve: %s", gai_strerror(error));
        round->warn_at = isinf(round->warn_at) ? round->warn_at : 0;
        return;
    }
    for (struct addrinfo *each = addresses; each && tcp->socket < 0; each = each->ai_next) {
        char numeric[NI_MAXHOST] = "?";
        getnameinfo(each->ai_addr, each->ai_addrlen, numeric, sizeof numeric, NULL, 0,
                    NI_NUMERICHOST);
        tcp->socket = cs_socket_connect(each, fmin(seconds, 5));
        cs_text_add(&trouble, "%stried %s: %m", trouble.length ? "; " : "", numeric);
    }
    freeaddrinfo(addresses);
}

static collshim_status receive(tcp_bootstrap *tcp, cs_bootstrap_round *round, void *data,
                               size_t bytes) {
    struct pollfd watched = {tcp->socket, POLLIN, 0};
    for (size_t filled = 0; cs_socket_receive(tcp->socket, data, bytes, &filled);) {
        if (filled == bytes) {
            return COLLSHIM_OK;
        }
        double seconds;
        CS_TRY(cs_bootstrap_check_time(&tcp->common, round, &seconds));
        cs_socket_wait(&watched, 1, seconds);
    }
    return COLLSHIM_ERROR_PEER_LOST;
}

/* Sets no message for COLLSHIM_ERROR_PEER_LOST. */
static collshim_status converse(tcp_bootstrap *tcp, cs_bootstrap_round *round,
                                cs_bootstrap_reply *reply) {
    cs_bootstrap_request request = cs_bootstrap_request_for(&tcp->common, round);
    round->arrived[0] = true;
    round->trouble[0] = '\0';
    /* Rank 0 may have replied with an error and gone, so read even if sending fails. */
    if (cs_socket_send(tcp->socket, &request, sizeof request, round->deadline)) {
        cs_socket_send(tcp->socket, round->mine, round->bytes, round->deadline);
    }
    CS_TRY(receive(tcp, round, reply, sizeof *reply));
    if (!cs_bootstrap_reply_is_valid(reply)) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    size_t bytes = reply->status == COLLSHIM_OK ? (size_t)tcp->common.size * round->bytes : 0;
    return receive(tcp, round, round->all, bytes);
}

static collshim_status join(tcp_bootstrap *tcp, cs_bootstrap_round *round,
                            cs_bootstrap_reply *reply) {
    for (int attempt = 0;; attempt++) {
        double seconds;
        CS_TRY(cs_bootstrap_check_time(&tcp->common, round, &seconds));
        cs_sleep(fmin(seconds, cs_bootstrap_pause(attempt)));
        dial(tcp, round, seconds);
        if (tcp->socket >= 0) {
            collshim_status status = converse(tcp, round, reply);
            if (status != COLLSHIM_ERROR_PEER_LOST) {
                return status;
            }
            cs_socket_close(&tcp->socket);
            round->arrived[0] = false;
            snprintf(round->trouble, sizeof round->trouble,
                     "what listens there hung up, or is not collshim");
        }
    }
}

static collshim_status ask(cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                           cs_bootstrap_reply *reply) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    collshim_status status = tcp->met ? converse(tcp, round, reply) : join(tcp, round, reply);
    tcp->met = true;
    return status == COLLSHIM_ERROR_PEER_LOST ? cs_error(status, "rank 0 was lost during start-up")
                                              : status;
}

/* ---- Both ------------------------------------------------------------------------------------ */

static void close_bootstrap(cs_bootstrap *bootstrap) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    cs_socket_close(&tcp->socket);
    for (int i = 0; i < tcp->seat_count; i++) {
        vacate(&tcp->seats[i]);
    }
    free(tcp->seats);
    free(tcp->watched);
    free(tcp);
}

collshim_status cs_bootstrap_over_tcp(const cs_bootstrap *common, const char *host, int port,
                                      cs_bootstrap **bootstrap) {
    static const cs_bootstrap_medium medium = {collect, answer, ask, close_bootstrap};
    tcp_bootstrap *tcp = malloc(sizeof *tcp);
    if (!tcp) {
        return cs_no_memory();
    }
    *tcp = (tcp_bootstrap){.common = *common, .socket = -1};
    tcp->common.medium = &medium;
    snprintf(tcp->common.place, sizeof tcp->common.place, "at %s:%d", host, port);
    snprintf(tcp->host, sizeof tcp->host, "%s", host);
    snprintf(tcp->port, sizeof tcp->port, "%d", port);
    collshim_status status = common->rank == 0 ? start_listening(tcp, port) : COLLSHIM_OK;
    if (status != COLLSHIM_OK) {
        close_bootstrap(&tcp->common);
        return status;
    }
    *bootstrap = &tcp->common;
    return COLLSHIM_OK;
}
