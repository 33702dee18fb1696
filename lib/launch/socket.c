#include "lib/launch/socket.h"

#include "base/interruption.h"

#include <arpa/inet.h>
#include <errno.h>
#include <math.h>
#include <netinet/tcp.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

static int open_socket(int family) {
    int opened = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened >= 0) {
        set_option(opened, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(opened, IPPROTO_TCP, TCP_NODELAY, 1); /* accepted sockets inherit it */
    }
    return opened;
}

static int listen_at(const void *address, socklen_t length) {
    int family = ((const struct sockaddr *)address)->sa_family;
    int listener = open_socket(family);
    if (listener < 0) {
        return -1;
    }
    if (family == AF_INET6) {
        set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (bind(listener, (const struct sockaddr *)address, length) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        cs_socket_close(&listener);
    }
    return listener;
}

bool cs_socket_leads_away(const char *host) {
    struct addrinfo *addresses;
    if (getaddrinfo(host, NULL, NULL, &addresses) != 0) {
        return false;
    }
    char numeric[NI_MAXHOST] = "";
    getnameinfo(addresses->ai_addr, addresses->ai_addrlen, numeric, sizeof numeric, NULL, 0,
                NI_NUMERICHOST);
    freeaddrinfo(addresses);
    return strncmp(numeric, "127.", strlen("127.")) != 0 && strcmp(numeric, "::1") != 0;
}

int cs_socket_listen(const char *host, int port) {
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
    const char *numeric = strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    if (inet_pton(AF_INET, numeric, &four.sin_addr) == 1 &&
        ntohl(four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
        return listen_at(&four, sizeof four);
    }
    six.sin6_addr = strcmp(host, "::1") == 0 ? in6addr_loopback : in6addr_any;
    int listener = listen_at(&six, sizeof six);
    four.sin_addr.s_addr = htonl(INADDR_ANY);
    return listener >= 0 || errno == EADDRINUSE ? listener : listen_at(&four, sizeof four);
}

int cs_socket_accept(int listener) {
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool cs_socket_wait(struct pollfd *sockets, size_t count, double seconds) {
    return poll(sockets, count, (int)ceil(1e3 * fmin(fmax(seconds, 0), CS_LONGEST_SLEEP))) > 0;
}

static bool wait_until_writable(int socket, cs_deadline *deadline) {
    struct pollfd watched = {socket, POLLOUT, 0};
    while (!cs_socket_wait(&watched, 1, cs_deadline_left(deadline))) {
        if (cs_deadline_left(deadline) <= 0 || cs_interrupted(deadline->watch.seconds)) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    return true;
}

/* Retrying a local port that nobody listens on ends, now and then, in a socket that is its own
 * peer. */
static bool is_connected_to_itself(int socket) {
    struct sockaddr_storage own = {0};
    struct sockaddr_storage peer = {0};
    socklen_t own_length = sizeof own;
    socklen_t peer_length = sizeof peer;
    return getsockname(socket, (struct sockaddr *)&own, &own_length) == 0 &&
           getpeername(socket, (struct sockaddr *)&peer, &peer_length) == 0 &&
           memcmp(&own, &peer, own_length) == 0;
}

/* Returns 0 or an errno value. */
static int finish_connecting(int socket, cs_deadline *deadline) {
    int error = 0;
    socklen_t length = sizeof error;
    if (!wait_until_writable(socket, deadline) ||
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &length) != 0) {
        return errno;
    }
    return error == 0 && is_connected_to_itself(socket) ? ECONNREFUSED : error;
}

int cs_socket_connect(const struct addrinfo *address, cs_deadline *deadline) {
    int connection = open_socket(address->ai_family);
    if (connection < 0) {
        return -1;
    }
    if (connect(connection, address->ai_addr, address->ai_addrlen) == 0 || errno == EINPROGRESS) {
        errno = finish_connecting(connection, deadline);
    }
    if (errno != 0) {
        cs_socket_close(&connection);
    }
    return connection;
}

bool cs_socket_send(int socket, const void *data, size_t bytes, cs_deadline *deadline) {
    for (size_t done = 0; done < bytes;) {
        ssize_t sent = send(socket, (const char *)data + done, bytes - done, MSG_NOSIGNAL);
        if (sent >= 0) {
            done += (size_t)sent;
        } else if ((errno != EAGAIN && errno != EINTR) || !wait_until_writable(socket, deadline)) {
            return false;
        }
    }
    return true;
}

bool cs_socket_receive(int socket, void *data, size_t bytes, size_t *filled) {
    while (*filled < bytes) {
        ssize_t received = recv(socket, (char *)data + *filled, bytes - *filled, 0);
        if (received == 0) {
            errno = ECONNRESET;
        }
        if (received <= 0) {
            return errno == EAGAIN || errno == EINTR;
        }
        *filled += (size_t)received;
    }
    return true;
}

void cs_socket_close(int *socket) {
    if (*socket >= 0) {
        int error = errno;
        close(*socket);
        *socket = -1;
        errno = error;
    }
}
