/* Non-blocking TCP sockets. A function that fails returns -1 or false, and sets errno. */
#ifndef CS_LAUNCH_SOCKET_H
#define CS_LAUNCH_SOCKET_H

#include "base/clock.h"

#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

/* A time on a stopwatch, so that a suspension does not bring it nearer. */
typedef struct cs_deadline {
    cs_stopwatch watch;
    double at;
} cs_deadline;

static inline double cs_deadline_left(cs_deadline *deadline) {
    return deadline->at - cs_stopwatch_read(&deadline->watch);
}

/* Whether the name resolves, and not to loopback. */
bool cs_socket_leads_away(const char *host);

/* Listens on loopback alone if `host` spells out a loopback address, and else on all interfaces:
 * a host's own name may resolve differently there than on its peers. */
int cs_socket_listen(const char *host, int port);

int cs_socket_accept(int listener);
int cs_socket_connect(const struct addrinfo *address, cs_deadline *deadline);

/* Sends everything, unless the deadline comes first. */
bool cs_socket_send(int socket, const void *data, size_t bytes, cs_deadline *deadline);

/* Adds what has arrived to the `*filled` bytes in `data`. Fails if the peer has hung up. */
bool cs_socket_receive(int socket, void *data, size_t bytes, size_t *filled);

/* poll(), for seconds. Returns after CS_LONGEST_SLEEP at the latest. */
bool cs_socket_wait(struct pollfd *sockets, size_t count, double seconds);

/* Ignores -1, and leaves it behind. Keeps errno. */
void cs_socket_close(int *socket);

#endif
