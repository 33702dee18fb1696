#include "fallback/gloo/probe.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

typedef int socket_action(int socket, const struct sockaddr *address, socklen_t length);

static int start_listening(int socket, const struct sockaddr *address, socklen_t length) {
    return bind(socket, address, length) == 0 ? listen(socket, SOMAXCONN) : -1;
}

static int start_connecting(int socket, const struct sockaddr *address, socklen_t length) {
    return connect(socket, address, length) == 0 || errno == EINPROGRESS ? 0 : -1;
}

static int open_socket(const cs_listener *at, socket_action *start) {
    struct sockaddr_storage address;
    socklen_t length = cs_ip_socket_address(&at->address, at->port, &address);
    int opened = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0 || start(opened, (struct sockaddr *)&address, length) == 0) {
        return opened;
    }
    int error = errno;
    close(opened);
    errno = error;
    return -1;
}

int cs_probe_listen(cs_listener *own) {
    own->port = 0;
    int listener = open_socket(own, start_listening);
    struct sockaddr_in6 bound = {0}; /* the port lies at the same place in both families */
    socklen_t length = sizeof bound;
    if (listener >= 0 && getsockname(listener, (struct sockaddr *)&bound, &length) == 0) {
        own->port = ntohs(bound.sin6_port);
    }
    return listener;
}

static int finish_connecting(int socket, cs_stopwatch *watch, double seconds) {
    struct pollfd watched = {socket, POLLOUT, 0};
    while (poll(&watched, 1, 50) <= 0) {
        if (cs_stopwatch_read(watch) >= seconds) {
            return ETIMEDOUT;
        }
    }
    int error = 0;
    socklen_t length = sizeof error;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &length) == 0 ? error : errno;
}

void cs_probe(const cs_listener targets[CS_PROBES], double seconds, int errors[CS_PROBES]) {
    int sockets[CS_PROBES];
    for (int i = 0; i < CS_PROBES; i++) {
        sockets[i] = open_socket(&targets[i], start_connecting);
        errors[i] = sockets[i] < 0 ? errno : 0;
    }
    cs_stopwatch watch = {0};
    cs_stopwatch_read(&watch);
    for (int i = 0; i < CS_PROBES; i++) {
        if (sockets[i] >= 0) {
            errors[i] = finish_connecting(sockets[i], &watch, seconds);
            close(sockets[i]);
        }
    }
}
