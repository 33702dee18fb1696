#include "lib/control/inquiries.h"

#include "base/descriptors.h"
#include "lib/control/account.h"
#include "lib/launch/socket.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, MOST_AT_ONCE = 4, MOST_PER_PASS = 64 };
static const double PATIENCE = 1;
static const double TIME_TO_READ = 1;

typedef struct cs_inquiry {
    LIST_ENTRY(cs_inquiry) link;
    uint64_t id;
    int connection;
    double began;
    FILE *lines; /* NULL once they are complete */
    char *text;
    size_t length, sent;
    bool answered[]; /* by rank */
} cs_inquiry;

void cs_inquiries_open(const cs_members *world) {
    cs_control *control = world->control;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1,
                          "collshim-status-%016" PRIx64 "-%d", world->id, world->rank);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 ||
        bind(listener, (const struct sockaddr *)&name,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) ||
        listen(listener, SOMAXCONN)) {
        cs_log(CS_LOG_INFO, "rank %d cannot listen for `collshim status`: %m", control->rank);
        cs_socket_close(&listener);
    }
    cs_control_lock(control);
    control->status_socket = listener;
    control->backend = world->backend;
    cs_control_unlock(control);
}

static void keep_line(void *context, const char *line, bool is_last) {
    (void)is_last;
    fprintf(((cs_inquiry *)context)->lines, "%s\n", line);
}

static bool begin(cs_control *control, int connection) {
    cs_inquiry *inquiry = calloc(1, sizeof *inquiry + (size_t)control->size);
    if (!inquiry || !(inquiry->lines = open_memstream(&inquiry->text, &inquiry->length))) {
        free(inquiry);
        return false;
    }
    inquiry->id = control->next_id++;
    inquiry->connection = connection;
    inquiry->began = cs_now();
    LIST_INSERT_HEAD(&control->inquiries, inquiry, link);
    fprintf(inquiry->lines, "collshim-status\t%d\t%d\t%s\n", FORMAT_VERSION, control->size,
            control->backend);
    cs_account_give(control, (cs_listener){keep_line, inquiry});
    inquiry->answered[control->rank] = true;
    cs_packet question = {CS_INQUIRY, .is_urgent = true, .id = inquiry->id};
    for (int peer = 0; peer < control->size; peer++) {
        /* Questions to a stopped rank would pile up in the transport. */
        if (peer != control->rank && cs_channel_takes_repeats(&control->channel, peer)) {
            cs_channel_post(&control->channel, peer, &question, NULL, 0);
        }
    }
    return true;
}

/* One that has hung up only wanted to know this process's id. */
static bool is_welcome(int connection) {
    struct ucred peer;
    socklen_t length = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
           peer.uid == geteuid() &&
           !cs_socket_wait(&(struct pollfd){connection, POLLRDHUP, 0}, 1, 0);
}

void cs_inquiries_accept(cs_control *control) {
    int open = 0;
    const cs_inquiry *each;
    LIST_FOREACH (each, &control->inquiries, link) {
        open++;
    }
    struct pollfd listener = {control->status_socket, POLLIN, 0};
    for (int taken = 0;
         taken < MOST_PER_PASS && open < MOST_AT_ONCE && cs_socket_wait(&listener, 1, 0); taken++) {
        CS_RESERVE_STANDARD_DESCRIPTORS();
        int connection = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (connection >= 0 && is_welcome(connection) && begin(control, connection)) {
            open++;
        } else {
            cs_socket_close(&connection);
        }
    }
}

static void complete_lines(const cs_control *control, cs_inquiry *inquiry) {
    bool is_late = cs_now() - inquiry->began > PATIENCE;
    const cs_endpoint *endpoints = control->channel.endpoints;
    for (int rank = 0; !is_late && rank < control->size; rank++) {
        if (!inquiry->answered[rank] && endpoints[rank].presence == CS_PRESENT) {
            return;
        }
    }
    for (int rank = 0; rank < control->size; rank++) {
        if (endpoints[rank].presence != CS_PRESENT) {
            fprintf(inquiry->lines, "%s\t%d\n",
                    endpoints[rank].presence == CS_LOST ? "lost" : "left", rank);
        }
    }
    fputs("end\n", inquiry->lines);
    fclose(inquiry->lines);
    inquiry->lines = NULL;
}

static void end(cs_inquiry *inquiry) {
    LIST_REMOVE(inquiry, link);
    if (inquiry->lines) {
        fclose(inquiry->lines);
    }
    close(inquiry->connection);
    free(inquiry->text);
    free(inquiry);
}

/* Returns whether there is more to send. */
static bool send_lines(cs_inquiry *inquiry) {
    if (!inquiry->text) {
        return false;
    }
    ssize_t sent = send(inquiry->connection, inquiry->text + inquiry->sent,
                        inquiry->length - inquiry->sent, MSG_NOSIGNAL);
    inquiry->sent += sent > 0 ? (size_t)sent : 0;
    return (sent >= 0 || errno == EAGAIN) && (inquiry->lines || inquiry->sent < inquiry->length) &&
           cs_now() - inquiry->began < PATIENCE + TIME_TO_READ;
}

void cs_inquiries_advance(cs_control *control) {
    for (cs_inquiry *inquiry = LIST_FIRST(&control->inquiries), *next; inquiry; inquiry = next) {
        next = LIST_NEXT(inquiry, link);
        if (inquiry->lines) {
            fflush(inquiry->lines);
            complete_lines(control, inquiry);
        }
        if (!send_lines(inquiry)) {
            end(inquiry);
        }
    }
}

typedef struct reply {
    cs_control *control;
    int asker;
    uint64_t id;
} reply;

static void post_line(void *context, const char *line, bool is_last) {
    const reply *to = context;
    cs_view payload = cs_view_of(line);
    cs_packet packet = {CS_ACCOUNT, .is_urgent = true, .tag = is_last,
                        .bytes = (uint32_t)strlen(line) + 1, .id = to->id};
    cs_channel_post(&to->control->channel, to->asker, &packet, &payload, 0);
}

void cs_inquiries_deliver(cs_control *control, const cs_packet *packet) {
    if (packet->kind == CS_INQUIRY) {
        cs_account_give(control,
                        (cs_listener){post_line, &(reply){control, packet->source, packet->id}});
        return;
    }
    cs_inquiry *inquiry;
    LIST_FOREACH (inquiry, &control->inquiries, link) {
        if (inquiry->id == packet->id && inquiry->lines) {
            keep_line(inquiry, cs_payload(packet), packet->tag);
            inquiry->answered[packet->source] = packet->tag;
        }
    }
}

void cs_inquiries_drop(cs_control *control) {
    for (cs_inquiry *inquiry = LIST_FIRST(&control->inquiries), *next; inquiry; inquiry = next) {
        next = LIST_NEXT(inquiry, link);
        end(inquiry);
    }
}
