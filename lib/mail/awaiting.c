/* Waits for sends and receives, and ends those that can no longer finish. */
#include "lib/diagnostics/failure.h"
#include "lib/service.h"

/* A rank that has said goodbye still finishes what was matched, and takes on nothing new. */
static bool hopeless(const collshim_request *request) {
    const collshim_group *group = request->group;
    int peer = request->transit.peer;
    if (peer != COLLSHIM_ANY_SOURCE) {
        const cs_member *member = &group->members[peer];
        bool departed =
            group->job->channel.endpoints[group->world_ranks[peer]].presence != CS_PRESENT;
        return departed || (member->left && request->transit.phase == CS_UNMATCHED);
    }
    if (atomic_load(&group->member_lost)) {
        return true;
    }
    for (int rank = 0; rank < group->size; rank++) {
        if (rank != group->rank && !group->members[rank].left) {
            return false;
        }
    }
    return group->size > 1;
}

static cs_trouble trouble_with(const collshim_request *request, collshim_status status,
                               double waited) {
    return (cs_trouble){.status = status, .transfer = &request->summary, .waited = waited};
}

static void give_up(collshim_request *request) {
    if (request->group->stage == CS_LEAVING && request->transit.phase == CS_UNMATCHED) {
        cs_messages_finish(request, COLLSHIM_ERROR_CANCELLED);
        return;
    }
    cs_trouble trouble = trouble_with(request, COLLSHIM_ERROR_PEER_LOST, 0);
    cs_group_diagnose(request->group, &trouble);
}

static void keep_waiting(collshim_request *request, double timeout) {
    collshim_group *group = request->group;
    const cs_transit *transit = &request->transit;
    double warn_after = group->job->settings.warn_after;

    bool own_deadline = timeout > 0;
    timeout = own_deadline ? timeout : cs_group_timeout(group);
    size_t moved = transit->moved;
    for (cs_wait wait = {0}; transit->phase != CS_OVER;) {
        double waited = cs_service_poll(group->job, &wait);
        if (transit->phase == CS_OVER) {
            return;
        }
        if (hopeless(request)) {
            give_up(request);
        } else if (transit->moved != moved && !own_deadline) {
            moved = transit->moved;
            wait = (cs_wait){0};
        } else if (waited > timeout) {
            cs_trouble trouble = trouble_with(request, COLLSHIM_ERROR_TIMEOUT, timeout);
            cs_group_diagnose(group, &trouble);
        } else if (waited > warn_after) {
            cs_trouble trouble = trouble_with(request, COLLSHIM_ERROR_TIMEOUT, warn_after);
            cs_group_warn(group, &trouble);
            warn_after = timeout;
        }
    }
}

void cs_messages_await(collshim_request *request, double timeout) {
    if (request->transit.phase == CS_OVER) {
        return;
    }
    collshim_group *group = request->group;
    group->job->unattended -= !request->transit.waiters++;
    group->messages.awaited = request;
    keep_waiting(request, timeout);
    if (group->messages.awaited == request) {
        group->messages.awaited = NULL;
    }
    request->transit.waiters--;
    cs_service_hand_over(group->job);
}

void cs_messages_poll(collshim_request *request) {
    if (request->transit.phase != CS_OVER) {
        cs_service_progress(request->group->job);
    }
    if (request->transit.phase != CS_OVER && hopeless(request)) {
        give_up(request);
    }
}

/* Returns whether it gave one up, and so dropped the lock. */
static bool give_up_on_lost_peer(const collshim_group *group, const cs_requests *list) {
    collshim_request *request;
    TAILQ_FOREACH(request, list, link) {
        int peer = request->transit.peer;
        if (request->group == group &&
            (peer == COLLSHIM_ANY_SOURCE ? atomic_load(&group->member_lost)
                                         : group->members[peer].lost)) {
            atomic_fetch_add(&request->references, 1);
            give_up(request);
            collshim_request_destroy(request);
            return true;
        }
    }
    return false;
}

/* Nobody may ever wait for or poll such a request. The peer left in good order, and a program may
 * keep a receive open to the end, so the group does not fail. */
static void cancel_forsaken(const cs_requests *list) {
    for (collshim_request *request = TAILQ_FIRST(list), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (!request->transit.waiters && cs_request_has_callback(request) && hopeless(request)) {
            cs_messages_finish(request, COLLSHIM_ERROR_CANCELLED);
        }
    }
}

bool cs_messages_check_losses(collshim_group *group) {
    bool some_have_left = atomic_load(&group->last_possible) != UINT64_MAX;
    bool some_are_lost = atomic_load(&group->member_lost);
    /* A rank may also die after its goodbye, while it finishes what was matched. */
    if ((some_are_lost || some_have_left) &&
        (give_up_on_lost_peer(group, &group->messages.receiving) ||
         give_up_on_lost_peer(group, &group->job->streaming))) {
        return true;
    }
    if (some_are_lost && (give_up_on_lost_peer(group, &group->messages.posted) ||
                          give_up_on_lost_peer(group, &group->messages.offered))) {
        return true;
    }
    if (some_have_left) {
        cancel_forsaken(&group->messages.posted);
        cancel_forsaken(&group->messages.offered);
    }
    return false;
}

void cs_messages_drain(collshim_group *group) {
    for (collshim_request *request; (request = cs_messages_moving(group));) {
        atomic_fetch_add(&request->references, 1);
        cs_messages_await(request, 0);
        collshim_request_destroy(request);
    }
    const cs_parcel *unread = TAILQ_FIRST(&group->messages.unexpected);
    if (unread && cs_group_failure(group) == COLLSHIM_OK) {
        cs_log(CS_LOG_WARN,
               "rank %d leaves its group without receiving what rank %d sent with tag %d",
               group->rank, unread->packet.from, unread->packet.tag);
    }
    cs_parcels_free(&group->messages.unexpected);
}

const cs_summary *cs_messages_awaited(const collshim_group *group) {
    return group->messages.awaited ? &group->messages.awaited->summary : NULL;
}
