#include "lib/service.h"

#include "base/clock.h"
#include "base/thread.h"
#include "base/try.h"
#include "lib/diagnostics/failure.h"
#include "lib/diagnostics/roll_call.h"
#include "lib/diagnostics/watchdog.h"
#include "lib/group.h"

#include <math.h>
#include <stdlib.h>

/* With nothing under way, the thread only has to answer queries and notice deaths. */
static const double DOZE = 20e-3;
static const double CHECK_EVERY = 0.1;
enum { CHECKS_PER_PING = 10 };
/* Control packets come in bursts, so it stays alert for this long after one. */
static const double ALERT_FOR = 10e-3;

static void deliver_to_job(cs_job *job, const cs_packet *packet) {
    if (packet->kind == CS_HELLO) {
        cs_parcel *kept = cs_parcel_new(packet, 0);
        if (kept) { /* otherwise its sender is reported as absent */
            TAILQ_INSERT_TAIL(&job->hellos, kept, link);
        }
    } else if (packet->kind == CS_FAREWELL) {
        job->tainted |= packet->value;
        job->channel.endpoints[packet->source].presence = CS_DEPARTED;
        cs_packet reply = {.kind = CS_FAREWELL, .value = job->tainted};
        cs_channel_post(&job->channel, packet->source, &reply, NULL, 0);
    }
}

static void deliver(void *context, const cs_packet *packet) {
    cs_job *job = context;
    if (packet->kind == CS_HELLO || packet->kind >= CS_PING) {
        deliver_to_job(job, packet);
        return;
    }
    collshim_group *group = LIST_FIRST(&job->groups);
    while (group && group->handle != packet->group) {
        group = LIST_NEXT(group, link);
    }
    if (!group) {
        return; /* this rank has said goodbye */
    }
    switch (packet->kind) {
    case CS_GOODBYE:
        cs_group_note_goodbye(group, packet);
        break;
    case CS_FAILURE:
        cs_group_note_failure(group, packet);
        break;
    case CS_QUERY:
        cs_roll_call_answer(group, packet);
        break;
    case CS_ANSWER:
        cs_roll_call_note(job, packet);
        break;
    default:
        cs_messages_deliver(group, packet);
    }
}

static void lose(void *context, int peer) {
    cs_job *job = context;
    job->tainted = true;
    job->doubted_until = CS_FOR_GOOD;
    collshim_group *group;
    LIST_FOREACH(group, &job->groups, link) {
        cs_group_note_loss(group, peer);
    }
}

bool cs_service_progress(cs_job *job) {
    bool moved = cs_channel_progress(&job->channel);
    return cs_messages_stream(job) || moved;
}

static bool has_work(const cs_job *job) {
    return job->unattended || cs_channel_busy(&job->channel);
}

void cs_service_hand_over(cs_job *job) {
    if (job->dozing && has_work(job)) {
        job->dozing = false;
        cs_bell_wake(&job->wake_call);
    }
}

double cs_service_poll(cs_job *job, cs_wait *wait) {
    if (cs_service_progress(job)) {
        return wait->started > 0 ? cs_now() - wait->started : 0;
    }
    cs_bell *bell = cs_channel_bell(&job->channel);
    cs_job_unlock(job);
    cs_pause pause = cs_back_off(wait, cs_spins(job));
    cs_job_lock(job);
    if (pause.nap > 0 && job->state != CS_CLOSED) {
        cs_bell_arm(bell);
        if (!cs_service_progress(job)) {
            cs_job_unlock(job);
            cs_bell_sleep(bell, pause.nap);
            cs_job_lock(job);
        }
    }
    return pause.waited;
}

static void doze(cs_job *job, double seconds) {
    job->dozing = true;
    cs_bell_arm(&job->wake_call);
    cs_job_unlock(job);
    cs_bell_sleep(&job->wake_call, seconds);
    cs_job_lock(job);
    job->dozing = false;
}

/* A transport only notices a peer's death in a transfer with it, and some waits have none. */
static void ping(collshim_group *group) {
    for (int rank = 0; rank < group->size; rank++) {
        const cs_endpoint *endpoint = &group->job->channel.endpoints[group->world_ranks[rank]];
        if (endpoint->place < 0 && !endpoint->in_flight && endpoint->presence == CS_PRESENT) {
            cs_group_post(group, rank, (cs_packet){.kind = CS_PING}, NULL);
        }
    }
}

static void check_peers(cs_job *job, bool may_ping) {
    cs_channel_check_node(&job->channel);
    collshim_group *group;
    LIST_FOREACH(group, &job->groups, link) {
        if (may_ping && (group->messages.pending || group->stage == CS_FORMING)) {
            ping(group);
        }
        if (cs_messages_check_losses(group)) {
            return; /* the lock was dropped, so the list may have changed */
        }
    }
}

static void serve(void *argument) {
    cs_job *job = argument;
    double checked = 0;
    unsigned checks = 0;
    double last_mail = cs_now();
    cs_job_lock(job);
    for (cs_wait wait = {0}; job->serving;) {
        double now = cs_now();
        if (now - checked > CHECK_EVERY) {
            checked = now;
            /* In an MPI job it is the launcher that deals with a death. */
            check_peers(job, ++checks % CHECKS_PER_PING == 0 && !job->over_mpi);
            cs_watchdog_check(job, now);
        }
        if (cs_service_progress(job)) {
            last_mail = now;
            wait = (cs_wait){0};
            cs_job_unlock(job); /* lets a caller in between passes */
            cs_job_lock(job);
        } else if (has_work(job)) {
            cs_service_poll(job, &wait);
        } else {
            wait = (cs_wait){0};
            doze(job, now - last_mail < ALERT_FOR ? fmax(now - last_mail, 100e-6) : DOZE);
        }
    }
    cs_job_unlock(job);
}

collshim_status cs_service_start(cs_job *job) {
    job->channel = (cs_channel){.rank = job->rank,
                                .size = job->size,
                                .node = &job->node,
                                .transport = job->connected ? &job->transport : NULL,
                                .deliver = deliver,
                                .lose = lose,
                                .context = job};
    CS_TRY(cs_channel_open(&job->channel));
    if (!cs_has_peers(job)) {
        return COLLSHIM_OK;
    }
    job->serving = true;
    collshim_status status = cs_thread_start(&job->service, "collshim-serve", serve, job);
    if (status != COLLSHIM_OK) {
        job->serving = false;
    }
    return status;
}

void cs_service_stop(cs_job *job) {
    cs_job_lock(job);
    bool serving = job->serving;
    job->serving = false;
    cs_job_unlock(job);
    if (serving) {
        cs_bell_wake(&job->wake_call);
        pthread_join(job->service, NULL);
    }
}
