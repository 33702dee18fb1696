#include "lib/shm/segment.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/try.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_KIND = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC };

/* One byte, with room for one file beside it. */
typedef struct letter {
    struct msghdr message;
    struct iovec content;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} letter;

static void address_letter(letter *blank) {
    *blank = (letter){.message = {.msg_iov = &blank->content,
                                  .msg_iovlen = 1,
                                  .msg_control = blank->control,
                                  .msg_controllen = sizeof blank->control},
                      .content = {&blank->byte, 1}};
}

static collshim_status cannot(const char *action) {
    return cs_error(errno == ENOMEM ? COLLSHIM_ERROR_NO_MEMORY : COLLSHIM_ERROR_SYSTEM,
                    "cannot %s shared memory: %m.%s", action, cs_limit_advice(errno));
}

static collshim_status leader_is_gone(void) {
    return cs_error(COLLSHIM_ERROR_PEER_LOST, "the node's first rank did not hand over its memory");
}

static struct sockaddr_un address_of(uint64_t name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "collshim-%016" PRIx64, name);
    return address;
}

static bool same_user(int connection) {
    struct ucred peer;
    socklen_t length = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
           peer.uid == geteuid();
}

collshim_status cs_shm_bootstrap_open(cs_shm_bootstrap *bootstrap) {
    *bootstrap = (cs_shm_bootstrap){cs_random() | 1, socket(AF_UNIX, SOCKET_KIND, 0)};
    struct sockaddr_un address = address_of(bootstrap->name);
    if (bootstrap->socket < 0 ||
        bind(bootstrap->socket, (struct sockaddr *)&address, sizeof address) ||
        listen(bootstrap->socket, SOMAXCONN)) {
        collshim_status status = cannot("offer");
        cs_shm_bootstrap_close(bootstrap);
        return status;
    }
    return COLLSHIM_OK;
}

void cs_shm_bootstrap_close(cs_shm_bootstrap *bootstrap) {
    if (bootstrap->name && bootstrap->socket >= 0) {
        close(bootstrap->socket);
    }
    bootstrap->name = 0;
}

int cs_shm_bootstrap_connect(uint64_t name) {
    int connection = socket(AF_UNIX, SOCKET_KIND, 0);
    struct sockaddr_un address = address_of(name);
    if (connection >= 0 && (connect(connection, (struct sockaddr *)&address, sizeof address) ||
                            !same_user(connection))) {
        close(connection);
        return -1;
    }
    return connection;
}

static collshim_status map(size_t bytes, cs_segment *segment) {
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (base == MAP_FAILED) {
        return cannot("map");
    }
    segment->base = base;
    segment->bytes = bytes;
    return COLLSHIM_OK;
}

static void send_file(int connection, int file) {
    letter out;
    address_letter(&out);
    struct cmsghdr *header = CMSG_FIRSTHDR(&out.message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof file);
    memcpy(CMSG_DATA(header), &file, sizeof file);
    sendmsg(connection, &out.message, MSG_NOSIGNAL); /* a guest that misses it says so itself */
}

static collshim_status create(size_t bytes, cs_segment *segment) {
    CS_SURVIVE_FILE_SIZE_LIMIT();
    segment->file = memfd_create("collshim", MFD_CLOEXEC);
    if (segment->file < 0 || fchmod(segment->file, S_IRUSR | S_IWUSR) ||
        ftruncate(segment->file, (off_t)bytes)) {
        return cannot("create");
    }
    return map(bytes, segment);
}

collshim_status cs_segment_give(const cs_shm_bootstrap *bootstrap, int guests, size_t bytes,
                                cs_patience patience, cs_segment *segment) {
    CS_TRY(create(bytes, segment));
    for (cs_wait wait = {0}; guests > 0;) {
        int connection = accept4(bootstrap->socket, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            return cannot("hand over");
        }
        if (connection < 0) {
            CS_TRY(patience.pause(patience.context, &wait));
            continue;
        }
        if (same_user(connection)) {
            send_file(connection, segment->file);
            guests--;
        }
        close(connection);
    }
    return COLLSHIM_OK;
}

static collshim_status receive_file(int connection, cs_patience patience, int *file) {
    letter in;
    address_letter(&in);
    ssize_t received;
    cs_wait wait = {0};
    while ((received = recvmsg(connection, &in.message, MSG_CMSG_CLOEXEC)) < 0 &&
           (errno == EAGAIN || errno == EINTR)) {
        CS_TRY(patience.pause(patience.context, &wait));
    }
    struct cmsghdr *header = received > 0 ? CMSG_FIRSTHDR(&in.message) : NULL;
    if (received > 0 && in.message.msg_flags & MSG_CTRUNC) { /* the kernel had no place for it */
        errno = EMFILE;
        return cannot("receive");
    }
    if (!header || header->cmsg_type != SCM_RIGHTS) {
        return leader_is_gone();
    }
    memcpy(file, CMSG_DATA(header), sizeof *file);
    return COLLSHIM_OK;
}

collshim_status cs_segment_take(int connection, size_t bytes, cs_patience patience,
                                cs_segment *segment) {
    if (connection < 0) {
        return errno == ECONNREFUSED ? leader_is_gone() : cannot("reach the node's");
    }
    collshim_status status = receive_file(connection, patience, &segment->file);
    close(connection);
    return status == COLLSHIM_OK ? map(bytes, segment) : status;
}

collshim_status cs_segment_share(const cs_shm_bootstrap *bootstrap, uint64_t leaders, int ranks,
                                 size_t bytes, cs_patience patience, cs_segment *segment) {
    collshim_status status =
        bootstrap->name
            ? cs_segment_give(bootstrap, ranks - 1, bytes, patience, segment)
            : cs_segment_take(cs_shm_bootstrap_connect(leaders), bytes, patience, segment);
    if (segment->file >= 0) {
        close(segment->file);
        segment->file = -1;
    }
    return status;
}

void cs_segment_close(cs_segment *segment) {
    if (segment->base) {
        munmap(segment->base, segment->bytes);
    }
    if (segment->file >= 0) {
        close(segment->file);
    }
    *segment = CS_NO_SEGMENT;
}

size_t cs_whole_pages(size_t bytes) {
    return cs_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}
