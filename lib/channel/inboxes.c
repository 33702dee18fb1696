#include "lib/channel/inboxes.h"

#include "base/process.h"

#include <stdlib.h>

static bool is_posted(const cs_parcel *inbox) {
    return inbox->peer == COLLSHIM_ANY_SOURCE;
}

static bool post(const cs_channel *channel, int tag, cs_parcel *inbox) {
    const collshim_transport *transport = channel->transport;
    if (transport->recv(transport->context, COLLSHIM_ANY_SOURCE, tag, &inbox->packet,
                        sizeof(cs_packet) + CS_INLINE_PAYLOAD,
                        &inbox->transfers[0]) == COLLSHIM_OK) {
        inbox->peer = COLLSHIM_ANY_SOURCE;
    }
    return is_posted(inbox);
}

static void add(cs_channel *channel, int tag) {
    cs_inboxes *all = &channel->inboxes[tag];
    cs_parcel *inbox = cs_parcel_new(&(cs_packet){0}, CS_INLINE_PAYLOAD);
    if (inbox && post(channel, tag, inbox)) {
        TAILQ_INSERT_TAIL(&all->posted, inbox, link);
        all->count++;
    } else {
        free(inbox);
    }
}

static void drop(cs_channel *channel, int tag, cs_parcel *inbox) {
    const collshim_transport *transport = channel->transport;
    TAILQ_REMOVE(&channel->inboxes[tag].posted, inbox, link);
    channel->inboxes[tag].count--;
    bool safe = !inbox->transfers[0] || transport->release(transport->context, inbox->transfers[0]);
    safe ? free(inbox) : cs_process_park(inbox);
}

/* A receive that fails names no peer, so it is just replaced. */
static bool is_filled(cs_channel *channel, int tag, cs_parcel *inbox) {
    const collshim_transport *transport = channel->transport;
    bool done = false;
    if (!is_posted(inbox) && !post(channel, tag, inbox)) {
        return false;
    }
    if (!inbox->transfers[0]) {
        return true;
    }
    if (transport->test(transport->context, inbox->transfers[0], &done) != COLLSHIM_OK) {
        bool was_newest = !TAILQ_NEXT(inbox, link);
        drop(channel, tag, inbox);
        if (was_newest && channel->inboxes[tag].count) {
            add(channel, tag);
        }
        return false;
    }
    if (done) {
        transport->release(transport->context, inbox->transfers[0]);
        inbox->transfers[0] = NULL;
    }
    return done;
}

static bool take_turn(cs_channel *channel, int tag, cs_packet *packet) {
    cs_endpoint *sender = &channel->endpoints[packet->source];
    if (sender->presence != CS_LOST && packet->cell != sender->turns_in[tag]) {
        if (channel->inboxes[tag].count > 1) {
            return false;
        }
        /* A receive that failed has taken one. A later message must not pass for it. */
        cs_channel_lose(channel, packet->source);
    }
    sender->turns_in[tag] = (packet->cell + 1) % CS_TURNS;
    sender->is_silent = false;
    packet->cell = 0;
    return true;
}

const cs_packet *cs_inboxes_peek(cs_channel *channel, int tag) {
    cs_inboxes *all = &channel->inboxes[tag];
    if (!all->count) {
        TAILQ_INIT(&all->posted);
        add(channel, tag);
    }
    for (cs_parcel *inbox = TAILQ_FIRST(&all->posted), *next; inbox && !all->open; inbox = next) {
        next = TAILQ_NEXT(inbox, link);
        if (is_filled(channel, tag, inbox) && take_turn(channel, tag, &inbox->packet)) {
            all->open = inbox;
        }
    }
    return all->open ? &all->open->packet : NULL;
}

void cs_inboxes_consume(cs_channel *channel, int tag) {
    cs_inboxes *all = &channel->inboxes[tag];
    if (TAILQ_NEXT(all->open, link)) {
        drop(channel, tag, all->open);
    } else {
        all->open->peer = channel->rank; /* no longer posted */
    }
    all->open = NULL;
    all->quiet = (cs_stopwatch){0};
}

void cs_inboxes_unblock(cs_channel *channel, int tag, double seconds) {
    cs_inboxes *all = &channel->inboxes[tag];
    if (all->count && all->count < CS_TURNS && cs_stopwatch_read(&all->quiet) > seconds) {
        all->quiet = (cs_stopwatch){0};
        add(channel, tag);
    }
}

void cs_inboxes_close(cs_channel *channel, int tag) {
    for (cs_parcel *inbox = TAILQ_FIRST(&channel->inboxes[tag].posted), *next; inbox;
         inbox = next) {
        next = TAILQ_NEXT(inbox, link);
        drop(channel, tag, inbox);
    }
}
