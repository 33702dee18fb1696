#include "lib/mail/messages.h"

#include "base/sized.h"
#include "base/tables.h"
#include "base/try.h"
#include "lib/diagnostics/failure.h"
#include "lib/service.h"
#include "lib/shm/distance.h"

#include <stdlib.h>

enum {
    EAGER_LIMIT = 32 << 10,
    /* Bounds the memory that a sender can fill at a receiver that is not receiving. */
    DEBT_LIMIT = 1 << 20,
    CREDIT_STEP = DEBT_LIMIT / 4
};

void cs_messages_init(cs_messages *messages) {
    TAILQ_INIT(&messages->posted);
    TAILQ_INIT(&messages->receiving);
    TAILQ_INIT(&messages->offered);
    TAILQ_INIT(&messages->unexpected);
}

static cs_requests *list_of(collshim_request *request) {
    collshim_group *group = request->group;
    bool matched = request->transit.phase == CS_MATCHED;
    if (request->summary.operation == COLLSHIM_OP_SEND) {
        return matched ? &group->job->streaming : &group->messages.offered;
    }
    return matched ? &group->messages.receiving : &group->messages.posted;
}

static void set_matched(collshim_request *request) {
    TAILQ_REMOVE(list_of(request), request, link);
    request->transit.phase = CS_MATCHED;
    TAILQ_INSERT_TAIL(list_of(request), request, link);
}

void cs_messages_finish(collshim_request *request, collshim_status status) {
    collshim_group *group = request->group;
    cs_transit *transit = &request->transit;
    TAILQ_REMOVE(list_of(request), request, link);
    transit->phase = CS_OVER;
    group->messages.pending--;
    group->job->unattended -= !transit->waiters;
    if (transit->info && status == COLLSHIM_OK) {
        collshim_message_info info = {sizeof info, transit->peer,
                                      transit->bytes / cs_types[request->summary.dtype].size};
        cs_sized_write("collshim_message_info", transit->info, &info, sizeof info);
    }
    cs_recorder_end(&group->transfers, transit->number, status);
    if (transit->waiters) {
        cs_bell_ring(cs_channel_bell(&group->job->channel));
    }
    cs_request_complete(request, status);
}

/* Returns whether it was sent. If not, the group has failed, and the request with it. */
static bool post(const collshim_request *request, cs_packet packet) {
    collshim_group *group = request->group;
    int peer = request->transit.peer;
    packet.group = group->members[peer].handle;
    packet.from = group->rank;
    collshim_status status =
        cs_channel_post(&group->job->channel, group->world_ranks[peer], &packet,
                        &request->call.send.view, request->transit.moved);
    if (status != COLLSHIM_OK) {
        cs_group_failf(group, status, "rank %d has no memory for a message", group->rank);
    }
    return status == COLLSHIM_OK;
}

static bool matches(const collshim_request *receive, const cs_packet *packet) {
    int source = receive->summary.peer;
    return receive->summary.tag == packet->tag &&
           (source == packet->from || source == COLLSHIM_ANY_SOURCE);
}

static void refuse(const collshim_request *receive, const cs_packet *packet) {
    char call[256];
    cs_text text = cs_text_in(call, sizeof call);
    cs_text_add_call(&text, &receive->summary);
    const cs_type *type = &cs_types[packet->dtype];
    cs_group_failf(
        receive->group, COLLSHIM_ERROR_MISMATCH,
        "a message differs from its receive: rank %d called send(%s, %zu, to rank %d, tag "
        "%d), rank %d called %s.",
        packet->from, type->name, (size_t)packet->value / type->size, receive->group->rank,
        packet->tag, receive->group->rank, call);
}

static size_t eager_cost(size_t bytes) {
    return sizeof(cs_parcel) + bytes;
}

static void give_credit(collshim_group *group, int sender, size_t bytes) {
    cs_member *member = &group->members[sender];
    member->credit += eager_cost(bytes);
    if (sender != group->rank && member->credit >= CREDIT_STEP &&
        cs_group_post(group, sender, (cs_packet){CS_CREDIT, .value = member->credit}, NULL) ==
            COLLSHIM_OK) {
        member->credit = 0;
    }
}

static void accept(collshim_request *receive, const cs_packet *packet) {
    size_t room = receive->call.send.bytes;
    if (packet->dtype != receive->summary.dtype || packet->value > room ||
        (packet->value < room && !receive->transit.info)) {
        refuse(receive, packet);
        return;
    }
    receive->transit.peer = packet->from;
    receive->transit.bytes = packet->value;
    receive->transit.id = packet->id;
    if (packet->kind == CS_RTS) {
        set_matched(receive);
        post(receive, (cs_packet){CS_CTS, .id = packet->id});
        return;
    }
    cs_unstage(&receive->call.send.view, 0, cs_payload(packet), packet->value);
    give_credit(receive->group, packet->from, packet->value);
    cs_messages_finish(receive, COLLSHIM_OK);
}

static bool hand_to_receive(collshim_group *group, const cs_packet *packet) {
    collshim_request *receive;
    TAILQ_FOREACH(receive, &group->messages.posted, link) {
        if (matches(receive, packet)) {
            accept(receive, packet);
            return true;
        }
    }
    return false;
}

static cs_parcel *keep(collshim_group *group, const cs_packet *packet, size_t payload) {
    cs_parcel *parcel = cs_parcel_new(packet, payload);
    if (parcel) {
        TAILQ_INSERT_TAIL(&group->messages.unexpected, parcel, link);
    } else {
        cs_group_failf(group, COLLSHIM_ERROR_NO_MEMORY, "rank %d has no memory to keep a message",
                       group->rank);
    }
    return parcel;
}

static collshim_request *find(const cs_requests *requests, const cs_packet *packet) {
    collshim_request *request = TAILQ_FIRST(requests);
    while (request &&
           (request->transit.id != packet->id || request->transit.peer != packet->from)) {
        request = TAILQ_NEXT(request, link);
    }
    return request;
}

static void advance(collshim_request *request, size_t bytes) {
    request->transit.moved += bytes;
    if (request->transit.moved == request->transit.bytes) {
        cs_messages_finish(request, COLLSHIM_OK);
    }
}

void cs_messages_deliver(collshim_group *group, const cs_packet *packet) {
    collshim_request *request;
    cs_parcel *parcel;
    if (cs_group_failure(group) != COLLSHIM_OK) {
        return;
    }
    if (packet->kind == CS_CREDIT) {
        group->members[packet->from].debt -= packet->value;
    } else if (packet->kind == CS_CTS) {
        if ((request = find(&group->messages.offered, packet))) {
            set_matched(request);
        }
    } else if (packet->kind == CS_DATA) {
        if ((request = find(&group->messages.receiving, packet))) {
            cs_unstage(&request->call.send.view, request->transit.moved, cs_payload(packet),
                       packet->bytes);
            advance(request, packet->bytes);
        }
    } else if (!hand_to_receive(group, packet) && (parcel = keep(group, packet, packet->bytes))) {
        memcpy(cs_parcel_payload(parcel), cs_payload(packet), packet->bytes);
    }
}

/* Returns whether it sent a piece, which may have ended any request of that group. */
static bool stream_piece(cs_job *job, collshim_request *send) {
    int peer = send->group->world_ranks[send->transit.peer];
    size_t limit = cs_channel_limit(&job->channel, peer);
    limit = job->settings.chunk ? cs_min(limit, job->settings.chunk) : limit;
    size_t bytes = cs_piece_of(send->transit.bytes, send->transit.moved, limit);
    if (!cs_channel_has_room(&job->channel, peer, bytes)) {
        return false;
    }
    if (post(send, (cs_packet){CS_DATA, .id = send->transit.id, .bytes = (uint32_t)bytes})) {
        advance(send, bytes);
    }
    return true;
}

bool cs_messages_stream(cs_job *job) {
    collshim_request *send;
    TAILQ_FOREACH(send, &job->streaming, link) {
        if (stream_piece(job, send)) {
            return job->channel.moved = true;
        }
    }
    return false;
}

static void send_to_self(collshim_request *send, cs_packet packet) {
    collshim_group *group = send->group;
    packet.from = group->rank;
    cs_parcel *parcel = cs_parcel_new(&packet, packet.value);
    if (!parcel) {
        cs_group_failf(group, COLLSHIM_ERROR_NO_MEMORY,
                       "rank %d has no memory for a message to itself", group->rank);
        return;
    }
    cs_view_read(&send->call.send.view, 0, cs_parcel_payload(parcel), packet.value);
    cs_messages_finish(send, COLLSHIM_OK);
    if (hand_to_receive(group, &parcel->packet)) {
        free(parcel);
    } else {
        TAILQ_INSERT_TAIL(&group->messages.unexpected, parcel, link);
    }
}

static void start_send(collshim_request *send) {
    collshim_group *group = send->group;
    cs_transit *transit = &send->transit;
    cs_member *member = &group->members[transit->peer];
    size_t bytes = transit->bytes = send->call.send.bytes;
    cs_packet packet = {CS_EAGER, send->summary.dtype, .tag = send->summary.tag, .value = bytes};
    if (transit->peer == group->rank) {
        send_to_self(send, packet);
        return;
    }
    size_t limit = cs_channel_limit(&group->job->channel, group->world_ranks[transit->peer]);
    if (bytes <= cs_min(limit, EAGER_LIMIT) && member->debt < DEBT_LIMIT &&
        cs_member_present(member)) {
        member->debt += eager_cost(bytes);
        packet.bytes = (uint32_t)bytes;
        if (post(send, packet)) {
            cs_messages_finish(send, COLLSHIM_OK);
        }
        return;
    }
    packet.kind = CS_RTS;
    packet.id = transit->id = group->job->next_id++;
    post(send, packet);
}

static void start_receive(collshim_request *receive) {
    cs_parcels *unexpected = &receive->group->messages.unexpected;
    cs_parcel *parcel;
    TAILQ_FOREACH(parcel, unexpected, link) {
        if (matches(receive, &parcel->packet)) {
            TAILQ_REMOVE(unexpected, parcel, link);
            accept(receive, &parcel->packet);
            free(parcel);
            return;
        }
    }
}

/* A mock's peers take whatever is sent, and send what the buffer already holds. */
static void pretend(collshim_request *request) {
    const collshim_group *group = request->group;
    if (request->transit.peer == COLLSHIM_ANY_SOURCE) {
        request->transit.peer = (group->rank + 1) % group->size;
    }
    request->transit.bytes = request->call.send.bytes;
    cs_messages_finish(request, COLLSHIM_OK);
}

collshim_status cs_messages_start(collshim_group *group, collshim_request *request, bool blocks) {
    CS_TRY(cs_group_check(group, cs_operations[request->summary.operation].name));
    if (group->stage >= CS_LEAVING) {
        return cs_error(COLLSHIM_ERROR_CANCELLED, "the group is being closed");
    }
    if (group->messages.pending == COLLSHIM_MAX_PENDING) {
        return cs_error(
            COLLSHIM_ERROR_LIMIT,
            "the group already has %d sends and receives pending; wait for some of them",
            COLLSHIM_MAX_PENDING);
    }
    cs_request_open(request, group);
    request->transit.number = cs_recorder_begin(&group->transfers, &request->summary);
    TAILQ_INSERT_TAIL(list_of(request), request, link);
    group->messages.pending++;
    group->job->unattended++;

    bool mocked =
        group->route == CS_ALONE && group->size > 1 && request->transit.peer != group->rank;
    if (request->summary.operation == COLLSHIM_OP_RECV) {
        start_receive(request);
    } else if (!mocked) {
        start_send(request);
    }
    if (mocked && request->transit.phase != CS_OVER) {
        pretend(request);
    }
    if (blocks) {
        cs_messages_await(request, 0);
    }
    cs_service_hand_over(group->job);
    return COLLSHIM_OK;
}

collshim_request *cs_messages_moving(const collshim_group *group) {
    collshim_request *request = TAILQ_FIRST(&group->messages.receiving);
    request = request ? request : TAILQ_FIRST(&group->messages.offered);
    request = request ? request : TAILQ_FIRST(&group->job->streaming);
    while (request && request->group != group) {
        request = TAILQ_NEXT(request, link);
    }
    return request;
}

static void finish_receives(collshim_group *group, collshim_status status) {
    while (!TAILQ_EMPTY(&group->messages.posted)) {
        cs_messages_finish(TAILQ_FIRST(&group->messages.posted), status);
    }
}

void cs_messages_cancel_receives(collshim_group *group) {
    finish_receives(group, COLLSHIM_ERROR_CANCELLED);
}

void cs_messages_fail(collshim_group *group) {
    finish_receives(group, cs_group_failure(group));
    for (collshim_request *request; (request = cs_messages_moving(group));) {
        cs_messages_finish(request, cs_group_failure(group));
    }
}
