/* The bootstrap over TCP. Rank 0 listens only until its first round is complete, so that the next
 * bootstrap can have the port. Until then anything may connect, and may hang up without harm. */
#include "lib/launch/bootstrap.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/try.h"
#include "lib/launch/values.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SPARE_SEATS = 64, NO_RANK = -1, OTHER_HOSTS_AT_ONCE = 16 };

static const double connect_seconds = 5;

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
    char *hosts;
    cs_value untried; /* the rest of `hosts`, in this pass over them */
    char port[8];
    int socket; /* rank 0's listener, or another rank's connection */
    bool met;   /* the first round is over */
    int lost;   /* a rank that could not be told the last round's result */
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
        return cs_error(COLLSHIM_ERROR_SYSTEM, "rank 0 cannot accept %d ranks %s: %m.%s",
                        tcp->common.size, tcp->common.place, cs_limit_advice(errno));
    }
    return COLLSHIM_OK;
}

static bool admit(tcp_bootstrap *tcp, cs_bootstrap_round *round, const seat *caller) {
    cs_bootstrap_reply refusal;
    if (cs_bootstrap_admits(&tcp->common, round, &caller->request, &refusal)) {
        return caller->rank == NO_RANK || caller->rank == caller->request.rank;
    }
    cs_socket_send(caller->socket, &refusal, sizeof refusal, &(cs_deadline){0});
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
        return cs_bootstrap_lose(rank);
    }
    if (rank != NO_RANK) {
        round->arrived[rank] = false;
        round->absent++;
        snprintf(round->trouble, sizeof round->trouble, "rank %d came and hung up", rank);
        cs_bootstrap_warn_by(round, 0); /* it may yet be started again */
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
    if (tcp->lost != NO_RANK) {
        return cs_bootstrap_lose(tcp->lost);
    }
    while (round->absent > 0) {
        double seconds;
        CS_TRY(cs_bootstrap_check_time(bootstrap, round, &seconds));
        CS_TRY(serve(tcp, round, seconds));
        if (round->disputed >= 0) {
            return cs_bootstrap_dispute(bootstrap, round->disputed);
        }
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

static collshim_status answer(cs_bootstrap *bootstrap, cs_bootstrap_round *round, int rank,
                              const cs_bootstrap_reply *reply) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    size_t bytes = reply->status == COLLSHIM_OK ? (size_t)bootstrap->size * round->bytes : 0;
    for (seat *each = tcp->seats; each < tcp->seats + tcp->seat_count; each++) {
        if (each->rank == rank &&
            !(cs_socket_send(each->socket, reply, sizeof *reply, &round->deadline) &&
              cs_socket_send(each->socket, round->all, bytes, &round->deadline))) {
            vacate(each);
            tcp->lost = rank;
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
    tcp->socket = cs_socket_listen(tcp->hosts, port);
    if (tcp->socket < 0 && *cs_limit_advice(errno)) {
        return cs_error(COLLSHIM_ERROR_SYSTEM, "rank 0 cannot listen %s: %m.%s", tcp->common.place,
                        cs_limit_advice(errno));
    }
    if (tcp->socket < 0) {
        return cs_error(COLLSHIM_ERROR_LAUNCH,
                        "rank 0 cannot listen %s: %m. Set MASTER_PORT to a free port, and give "
                        "RANK=0 to one process only.",
                        tcp->common.place);
    }
    return COLLSHIM_OK;
}

/* ---- Other ranks ----------------------------------------------------------------------------- */

static collshim_status connect_to(tcp_bootstrap *tcp, cs_bootstrap_round *round,
                                  const struct addrinfo *address, cs_text *trouble) {
    char numeric[NI_MAXHOST] = "?";
    getnameinfo(address->ai_addr, address->ai_addrlen, numeric, sizeof numeric, NULL, 0,
                NI_NUMERICHOST);
    cs_deadline soon = round->deadline;
    soon.at = fmin(soon.at, soon.watch.seconds + connect_seconds);
    tcp->socket = cs_socket_connect(address, &soon);
    round->deadline.watch = soon.watch;
    if (tcp->socket < 0 && *cs_limit_advice(errno)) {
        return cs_error(COLLSHIM_ERROR_SYSTEM, "rank %d cannot connect to rank 0: %m.%s",
                        tcp->common.rank, cs_limit_advice(errno));
    }
    cs_text_add(trouble, "%stried %s: %m", trouble->length ? "; " : "", numeric);
    return COLLSHIM_OK;
}

static collshim_status dial(tcp_bootstrap *tcp, cs_bootstrap_round *round, cs_value host,
                            cs_text *trouble) {
    char name[NI_MAXHOST] = "";
    cs_value_text(host, name, sizeof name);
    struct addrinfo *addresses;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    cs_stopwatch *watch = &round->deadline.watch;
    cs_stopwatch_read(watch);
    int error = getaddrinfo(name, tcp->port, &hints, &addresses);
    if (error) {
        /* A name server that does not answer would otherwise pass for a suspension. */
        *watch = (cs_stopwatch){cs_now(), watch->seconds + cs_now() - watch->read_at};
        /* The name of a container may resolve only once it runs. It may also be a typo. */
        cs_text_add(trouble, "%s%s does not resolve: %s", trouble->length ? "; " : "", name,
                    gai_strerror(error));
        cs_bootstrap_warn_by(round, 0);
        return COLLSHIM_OK;
    }
    collshim_status status = COLLSHIM_OK;
    for (struct addrinfo *each = addresses; each && tcp->socket < 0 && status == COLLSHIM_OK;
         each = each->ai_next) {
        status = connect_to(tcp, round, each, trouble);
    }
    freeaddrinfo(addresses);
    return status;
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
    /* Rank 0 may have replied with an error and gone, so read even if sending fails. */
    if (cs_socket_send(tcp->socket, &request, sizeof request, &round->deadline)) {
        cs_socket_send(tcp->socket, round->mine, round->bytes, &round->deadline);
    }
    CS_TRY(receive(tcp, round, reply, sizeof *reply));
    if (!cs_bootstrap_reply_is_valid(reply)) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    size_t bytes = reply->status == COLLSHIM_OK ? (size_t)tcp->common.size * round->bytes : 0;
    return receive(tcp, round, round->all, bytes);
}

/* Returns COLLSHIM_ERROR_PEER_LOST, with no message, if rank 0 is not there. */
static collshim_status visit(tcp_bootstrap *tcp, cs_bootstrap_round *round, cs_value host,
                             cs_text *trouble, cs_bootstrap_reply *reply) {
    CS_TRY(dial(tcp, round, host, trouble));
    if (tcp->socket < 0) {
        return COLLSHIM_ERROR_PEER_LOST;
    }
    *trouble = cs_text_in(round->trouble, sizeof round->trouble);
    collshim_status status = converse(tcp, round, reply);
    /* Another job may have the port on one of the nodes that are only searched. */
    if (status == COLLSHIM_OK && reply->to_stranger && strchr(tcp->hosts, ',')) {
        cs_text_add(trouble, "%s", reply->message);
    } else if (status == COLLSHIM_ERROR_PEER_LOST) {
        cs_text_add(trouble, "what listens there hung up, or is not collshim");
    } else {
        return status;
    }
    cs_socket_close(&tcp->socket);
    round->arrived[0] = false;
    return COLLSHIM_ERROR_PEER_LOST;
}

/* Rank 0 is nearly always on the first host. So each attempt tries that, and a few of the rest. */
static collshim_status join(tcp_bootstrap *tcp, cs_bootstrap_round *round,
                            cs_bootstrap_reply *reply) {
    cs_value others = cs_value_of(tcp->hosts);
    cs_value first = cs_value_take(&others, ',');
    collshim_status status = COLLSHIM_ERROR_PEER_LOST;
    for (int attempt = 0; status == COLLSHIM_ERROR_PEER_LOST; attempt++) {
        double seconds;
        CS_TRY(cs_bootstrap_check_time(&tcp->common, round, &seconds));
        cs_sleep(fmin(seconds, cs_bootstrap_pause(attempt)));
        cs_text trouble = cs_text_in(round->trouble, sizeof round->trouble);
        status = visit(tcp, round, first, &trouble, reply);
        tcp->untried = tcp->untried.length ? tcp->untried : others;
        for (int i = 0;
             i < OTHER_HOSTS_AT_ONCE && tcp->untried.length && status == COLLSHIM_ERROR_PEER_LOST;
             i++) {
            status = visit(tcp, round, cs_value_take(&tcp->untried, ','), &trouble, reply);
        }
    }
    return status;
}

static collshim_status ask(cs_bootstrap *bootstrap, cs_bootstrap_round *round,
                           cs_bootstrap_reply *reply) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    collshim_status status = tcp->met ? converse(tcp, round, reply) : join(tcp, round, reply);
    tcp->met = true;
    return status == COLLSHIM_ERROR_PEER_LOST ? cs_bootstrap_lose(0) : status;
}

/* ---- Both ------------------------------------------------------------------------------------ */

static void close_bootstrap(cs_bootstrap *bootstrap) {
    tcp_bootstrap *tcp = (tcp_bootstrap *)bootstrap;
    cs_socket_close(&tcp->socket);
    for (int i = 0; i < tcp->seat_count; i++) {
        vacate(&tcp->seats[i]);
    }
    free(tcp->hosts);
    free(tcp->seats);
    free(tcp->watched);
    free(tcp);
}

collshim_status cs_bootstrap_over_tcp(const cs_bootstrap *common, char *hosts, int port,
                                      cs_bootstrap **bootstrap) {
    static const cs_bootstrap_medium medium = {collect, answer, ask, close_bootstrap};
    tcp_bootstrap *tcp = malloc(sizeof *tcp);
    if (!tcp) {
        free(hosts);
        return cs_no_memory();
    }
    *tcp = (tcp_bootstrap){.common = *common, .hosts = hosts, .socket = -1, .lost = NO_RANK};
    tcp->common.medium = &medium;
    snprintf(tcp->common.place, sizeof tcp->common.place, "at %.*s:%d%s", (int)strcspn(hosts, ","),
             hosts, port, strchr(hosts, ',') ? " or on the step's other nodes" : "");
    snprintf(tcp->port, sizeof tcp->port, "%d", port);
    collshim_status status = common->rank == 0 ? start_listening(tcp, port) : COLLSHIM_OK;
    if (status != COLLSHIM_OK) {
        close_bootstrap(&tcp->common);
        return status;
    }
    *bootstrap = &tcp->common;
    return COLLSHIM_OK;
}
