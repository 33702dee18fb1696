/* Non-blocking TCP sockets. A function that fails returns -1 or false, and sets errno. */
#ifndef CS_LAUNCH_SOCKET_H
#define CS_LAUNCH_SOCKET_H

#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

/* Listens on loopback alone if `host` spells out a loopback address, and else on all interfaces:
 * a host's own name may resolve differently there than on its peers. */
int cs_socket_listen(const char *host, int port);

int cs_socket_accept(int listener);
int cs_socket_connect(const struct addrinfo *address, double seconds);

/* Sends everything, unless the clock reaches `deadline` first. */
bool cs_socket_send(int socket, const void *data, size_t bytes, double deadline);

/* Adds what has arrived to the `*filled` bytes in `data`. Fails if the peer has hung up. */
bool cs_socket_receive(int socket, void *data, size_t bytes, size_t *filled);

/* poll(), for seconds. May return early. */
bool cs_socket_wait(struct pollfd *sockets, size_t count, double seconds);

/* Ignores -1, and leaves it behind. Keeps errno. */
void cs_socket_close(int *socket);

#endif
