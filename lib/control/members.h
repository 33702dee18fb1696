/* A group as the control layer sees it: who is in it, how far they have come, and whether it has
 * failed. Each part has one guard. */
#ifndef CS_CONTROL_MEMBERS_H
#define CS_CONTROL_MEMBERS_H

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "lib/control/control.h"
#include "lib/control/sequence.h"

/* What a member that has begun to destroy the group has said. The first may still have receives. */
typedef enum cs_closing { CS_STARTS_NOTHING = 1, CS_TAKES_NOTHING } cs_closing;

typedef struct cs_member {
    uint32_t handle; /* its own name for the group */
    bool greeted;
    bool left;
    bool left_after_error;
    bool lost;
    cs_closing closing; /* or 0 */
    int exit_status;
    uint64_t collectives; /* that it made before it left */
} cs_member;

/* The latest blocking call of the transport that the watchdog has seen. */
typedef struct cs_watched_call {
    uint64_t call;
    cs_stopwatch watch, since_loss, since_failure;
} cs_watched_call;

/* Under the control lock. */
typedef struct cs_roll {
    LIST_ENTRY(cs_members) link;
    cs_indexed entry;
    enum { CS_FORMING, CS_FORMED, CS_LEAVING, CS_LEFT } stage;
    bool has_formed;
    bool is_doomed;     /* this rank will start no more calls */
    cs_member *members; /* by rank */
    void *messages;     /* for cs_message_hooks */
    cs_members *parent; /* while the group forms */
    double since;       /* when it began to form */
    uint64_t attempt;   /* 0 if it fails with its parent meanwhile; else CS_SALVAGE, or a ballot */
    uint64_t doubt;     /* that came with its failure; see cs_control's doubted_until */
    char *first_error;  /* of the first member that left after one, or NULL */
    cs_parcel *held_news; /* see cs_members_note_failure() */
    cs_stopwatch held_for;
    cs_watched_call watchdog;
    struct cs_consensus *consensus; /* once some member shrinks the group */
    cs_stopwatch consensus_watch;
    bool missed_a_report;
} cs_roll;

#define CS_SALVAGE UINT64_MAX

/* What a running call needs to know. It is atomic, so that a call takes no lock. */
typedef struct cs_health {
    _Atomic collshim_status failure; /* once it is set, `message` never changes */
    _Atomic uint64_t last_possible;  /* later collectives lack a rank that has left */
    _Atomic double timeout;
    _Atomic double native_timeout; /* while a blocking call of the transport runs, else 0 */
    _Atomic uint64_t native_calls;
    _Atomic uint64_t ballot; /* of a shrink, while its group is to form */
    atomic_bool member_lost;
    atomic_bool calls_differ; /* see comparison.h */
    atomic_bool failure_ended_a_request;
    atomic_bool failure_known; /* to the program */
    char message[CS_MESSAGE_BYTES];
} cs_health;

/* Calls of one kind. One thread at a time writes, and any thread may read. */
typedef struct cs_history {
    cs_sequence sequence;
    cs_recorder recorder;
    _Atomic uint64_t unshown; /* the first calls, with which a framework set itself up */
} cs_history;

struct cs_members {
    /* Fixed once the group has formed. */
    cs_control *control;
    int rank;
    int size;
    uint64_t id;         /* the same on all members */
    uint32_t handle;     /* this rank's name for the group, in packets and tags */
    unsigned generation; /* of the process; see cs_process_generation */
    bool is_world;
    bool alone;          /* it has one rank, or is a mock */
    const char *backend; /* as in collshim_group_info */
    int *world_ranks;
    int *tags;                          /* by rank: the first tag that it receives on */
    void (*destroy)(cs_members *group); /* runs when the last reference goes */

    atomic_int references; /* the user's handle, and each request */
    cs_roll roll;
    cs_health health;
    cs_history collectives; /* written by whoever holds the group's queue */
    cs_history transfers;   /* written under the control lock */
};

/* Sets up zeroed memory, with one reference. The caller then fills in `world_ranks` and `rank`.
 * Free it even if this fails. */
collshim_status cs_members_init(cs_members *group, cs_control *control, int size, double timeout);
void cs_members_free(cs_members *group);

static inline void cs_members_retain(cs_members *group) {
    atomic_fetch_add_explicit(&group->references, 1, memory_order_relaxed);
}

void cs_members_release(cs_members *group);

/* Adds the `chosen` members as cs_text_add_ranks() does, and their world ranks if those differ. */
void cs_text_add_members(cs_text *text, const cs_members *group, const bool *chosen);

/* The same for this rank alone. */
void cs_text_add_self(cs_text *text, const cs_members *group);

/* These two need the control lock. */
void cs_members_note_loss(cs_members *group, int world_rank);

/* Sends a packet to a member. `text`, if given, is its payload. */
collshim_status cs_members_post(cs_members *group, int member, cs_packet packet, const char *text);

/* Makes it a packet of this group, for that member. */
static inline void cs_members_address(const cs_members *group, int member, cs_packet *packet) {
    packet->group = group->roll.members[member].handle;
    packet->from = group->rank;
}

/* Whether a member can still answer. */
static inline bool cs_member_present(const cs_member *member) {
    return member->greeted && !member->left && !member->lost;
}

/* Numbers and records a call. Returns its number. */
static inline uint64_t cs_history_begin(cs_history *history, const cs_summary *summary) {
    uint64_t number = cs_sequence_latest(&history->sequence) + 1;
    cs_recorder_begin(&history->recorder, number, summary);
    cs_sequence_advance(&history->sequence, number);
    return number;
}

static inline uint64_t cs_latest_collective(const cs_members *group) {
    return cs_sequence_latest(&group->collectives.sequence);
}

/* The number by which the program knows that collective: 0 for one of the framework's own. */
static inline uint64_t cs_shown_number(const cs_members *group, uint64_t collective) {
    uint64_t unshown = atomic_load(&group->collectives.unshown);
    return collective > unshown ? collective - unshown : 0;
}

static inline collshim_status cs_members_failure(const cs_members *group) {
    return atomic_load_explicit(&group->health.failure, memory_order_acquire);
}

/* Those that have succeeded, or are under way. */
uint64_t cs_completed_collectives(const cs_members *group);

static inline double cs_members_timeout(const cs_members *group) {
    return atomic_load_explicit(&group->health.timeout, memory_order_relaxed);
}

/* Makes the group's failure the thread's last error, for a call that is about to return it. */
static inline void cs_members_tell_failure(cs_members *group) {
    atomic_store(&group->health.failure_known, true);
    cs_error_format("%s", group->health.message);
}

/* Returns the group's failure, if any, as the thread's last error. */
static inline collshim_status cs_members_check(cs_members *group) {
    collshim_status status = cs_members_failure(group);
    if (status != COLLSHIM_OK) {
        cs_members_tell_failure(group);
    }
    return status;
}

/* Refuses a group that belongs to the parent process. */
static inline collshim_status cs_members_check_process(const cs_members *group, const char *call) {
    return group->generation == cs_process_generation
               ? COLLSHIM_OK
               : cs_error(COLLSHIM_ERROR_FORKED,
                          "%s: this process was forked from the one that made the group, and "
                          "cannot use it. Make the call in the parent.",
                          call);
}

#endif
