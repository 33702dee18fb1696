/* The first byte picks a medium and a rank of two. The rest is what the other rank seems to send.
 *
 * `run` renames four of the C library's functions to the stand-ins here, so that time flies, the
 * nonce can be guessed, and the other rank needs no thread. */
#include "lib/launch/bootstrap.h"
#include "lib/launch/socket.h"
#include "tests/fuzz/target.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { AS_RANK_1 = 1, IN_FOLDER = 2 };

static const uint8_t *input;
static size_t input_size;
static int listener = -1; /* of the rank 0 that this file plays */

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    static time_t seconds;
    (void)clock_id;
    *tp = (struct timespec){seconds++, 0};
    return 0;
}

int nanosleep(const struct timespec *requested_time, struct timespec *remaining) {
    (void)requested_time, (void)remaining;
    return 0;
}

ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
    (void)flags;
    memset(buffer, 'a', length);
    return (ssize_t)length;
}

/* A reset, so that no port lingers in TIME_WAIT. What was sent can still be read. */
static void hang_up(int *connection) {
    struct linger none = {1, 0};
    setsockopt(*connection, SOL_SOCKET, SO_LINGER, &none, sizeof none);
    cs_socket_close(connection);
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout) {
    (void)timeout;
    int caller = listener >= 0 && fds->events == POLLIN ? cs_socket_accept(listener) : -1;
    if (caller >= 0) {
        cs_socket_send(caller, input, input_size, &(cs_deadline){0});
        hang_up(&caller);
    }
    return ppoll(fds, nfds, &(struct timespec){0}, NULL);
}

static void exchange(cs_bootstrap *bootstrap) {
    uint64_t mine = 1;
    uint64_t all[2];
    collshim_status status = COLLSHIM_OK;
    for (int round = 0; round < 2 && status == COLLSHIM_OK; round++) {
        status = cs_bootstrap_exchange(bootstrap, &mine, all, sizeof mine, 3);
        assert(collshim_last_error() && (unsigned)status <= COLLSHIM_ERROR_SYSTEM);
        assert(bootstrap->rank == 1 || all[0] == mine);
    }
    bootstrap->medium->close(bootstrap);
}

static void meet_in_folder(const cs_bootstrap *common) {
    char name[64];
    snprintf(name, sizeof name, "collshim-%jx-1.%s", (uintmax_t)cs_identity_hash(&common->job),
             common->rank ? "reply" : "request");
    FILE *letter = fopen(name, "w");
    assert(letter);
    fwrite(input, 1, input_size, letter);
    fclose(letter);
    cs_bootstrap *bootstrap;
    if (cs_bootstrap_in_folder(common, ".", &bootstrap) == COLLSHIM_OK) {
        exchange(bootstrap);
    }
}

static void meet_over_tcp(const cs_bootstrap *common) {
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    listener = cs_socket_listen("127.0.0.1", 0);
    if (getsockname(listener, (struct sockaddr *)&address, &length) != 0) {
        abort();
    }
    if (common->rank == 0) {
        cs_socket_close(&listener); /* it has served to find a free port */
    }
    cs_bootstrap *bootstrap;
    if (cs_bootstrap_over_tcp(common, strdup("127.0.0.1"), ntohs(address.sin_port), &bootstrap) ==
        COLLSHIM_OK) {
        struct addrinfo rank_0 = {
            .ai_family = AF_INET, .ai_addr = (struct sockaddr *)&address, .ai_addrlen = length};
        int connection =
            common->rank == 0 ? cs_socket_connect(&rank_0, &(cs_deadline){.at = 100}) : -1;
        if (connection >= 0) {
            cs_socket_send(connection, input, input_size, &(cs_deadline){0});
        }
        exchange(bootstrap);
        hang_up(&connection);
    }
    cs_socket_close(&listener);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0) {
        input = data + 1;
        input_size = size - 1;
        cs_bootstrap common = {.rank = data[0] & AS_RANK_1, .size = 2, .warn_after = 1e9};
        (data[0] & IN_FOLDER ? meet_in_folder : meet_over_tcp)(&common);
    }
    return 0;
}
