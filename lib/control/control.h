/* What a job's ranks share outside collectives: the control channel, the groups that use it, and
 * the one lock that guards both. */
#ifndef CS_CONTROL_CONTROL_H
#define CS_CONTROL_CONTROL_H

#include "base/index.h"
#include "base/recorder.h"
#include "lib/channel/channel.h"
#include "lib/channel/lifeline.h"

#include <pthread.h>

typedef struct cs_members cs_members;

/* How this layer calls point-to-point, which is above it. `group` is cs_roll's `messages`. */
typedef struct cs_message_hooks {
    void (*deliver)(void *group, const cs_packet *packet);
    /* Completes everything with the group's failure. */
    void (*fail)(void *group);
    /* Ends what waits for a rank that is gone. Returns whether it dropped the lock. */
    bool (*check_losses)(void *group);
    bool (*any_pending)(const void *group);
    /* What a thread is waiting for, or NULL. `number` is its place in the flight record. */
    const cs_summary *(*awaited)(const void *group, uint64_t *number);
    /* Copies pieces of large messages, without the lock. Returns whether there was one. */
    bool (*stream)(void *streams);
    void *streams;
} cs_message_hooks;

typedef struct cs_control {
    /* Fixed before cs_service_start(). */
    int rank;
    int size;
    bool has_peers;      /* false for one rank, and for a mock */
    bool pings;          /* nobody else would notice a death on another node */
    bool funneled;       /* on some rank, the transport moves only during the program's calls */
    bool has_urgent_tag; /* the transport takes two receives from any source */
    unsigned spins;      /* polls before a wait first yields */
    const cs_settings *settings;
    const cs_node *node;
    const collshim_transport *transport; /* NULL if every peer is on this node */
    cs_message_hooks messages;

    atomic_int native_comms; /* that groups hold, or that failed groups could not give back */
    _Atomic(struct cs_lost_scratch *) lost_scratch; /* of failed groups */

    pthread_mutex_t lock; /* guards the rest, each group's cs_roll, and all of point-to-point */
    cs_channel channel;
    LIST_HEAD(, cs_members) groups; /* those not yet left */
    cs_members *world;              /* NULL once it is left */
    cs_index groups_by_handle;      /* keyed by the handle's first tag, which no two may share */
    int group_count;
    uint32_t next_handle;
    uint64_t next_id;   /* of a packet */
    cs_parcels hellos;  /* for groups that this rank has yet to join */
    cs_parcels spurned; /* stand for hellos that are yet to come, and that nothing waits for */
    LIST_HEAD(, cs_roll_call) roll_calls;
    int unattended; /* sends and receives that nobody waits for */
    bool tainted;   /* a group has failed, so stray messages may be about */
    /* A peer that may be dead or hung is not waited for at exit. The doubt lasts until the world's
     * collective of this number has succeeded. */
    uint64_t doubted_until;
    uint64_t world_calls; /* that succeeded; set when the world is left */
    struct {
        uint64_t world_call; /* the latest that had begun; a later one that succeeds outdates it */
        char message[CS_MESSAGE_BYTES];
    } first_error;
    double delivery_timeout; /* how long ranks that are owed messages may take to confirm them */
    uint64_t pings_sent;
    cs_lifeline lifeline;
    struct {
        uint64_t ping; /* to the watched rank, once its lifeline has broken; else 0 */
        cs_stopwatch watch;
    } suspicion;
    struct {
        uint64_t ping; /* of the latest check, or 0 */
        int peer;
    } hearing;
    int status_socket;   /* or -1 */
    const char *backend; /* the world's, for those who ask there */
    LIST_HEAD(, cs_inquiry) inquiries;
    enum { CS_OPEN, CS_CLOSING, CS_CLOSED } state;

    pthread_t service;
    bool connected; /* the channel is open, and has peers */
    bool serving;
    bool dozing;       /* the service thread is in a long sleep */
    cs_bell wake_call; /* ends that sleep */
} cs_control;

#define CS_FOR_GOOD UINT64_MAX

static inline void cs_control_lock(cs_control *control) {
    pthread_mutex_lock(&control->lock);
}

static inline void cs_control_unlock(cs_control *control) {
    pthread_mutex_unlock(&control->lock);
}

/* The rest need the lock. */

/* One pass over the channel, which may drop the lock. Returns whether anything moved. */
bool cs_control_progress(cs_control *control);

/* Whether something is under way that no caller drives. */
bool cs_control_has_work(const cs_control *control);

/* Has the service thread take over what the caller leaves under way. */
void cs_control_hand_over(cs_control *control);

/* One turn of a loop that waits for packets: makes progress or, if there is none, drops the lock
 * for a pause. Returns the seconds since the wait began. */
double cs_control_poll(cs_control *control, cs_wait *wait);

/* The same, and quicker to see a packet from that rank of the world. */
double cs_control_poll_for(cs_control *control, cs_wait *wait, int peer);

#endif
